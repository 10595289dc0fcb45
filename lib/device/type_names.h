/* Short names for sets of qp_kernel_type, in which the devices' tables are written. */
#ifndef QP_DEVICE_TYPE_NAMES_H
#define QP_DEVICE_TYPE_NAMES_H

#include "lib/device/operators.h"

enum {
    F32 = QP_KERNEL_FLOAT,
    I8 = QP_KERNEL_INT8,
    I16 = QP_KERNEL_INT16,
    I32 = QP_KERNEL_INT32,
    I64 = QP_KERNEL_INT64,
    BOOL = QP_KERNEL_BOOL,
    CODES = I8 | I16,
    REALS = F32 | CODES,
    INTEGERS = I32 | I64,
    ALL = REALS | INTEGERS | BOOL,
};

#endif
