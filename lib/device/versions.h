/* Which runtimes are new enough for a file. */
#ifndef QP_DEVICE_VERSIONS_H
#define QP_DEVICE_VERSIONS_H

#include "lib/ir/ir.h"

typedef struct qp_operator_age {
    int version; /* in the file, so that runtimes too old for the op refuse to load it */
    int release; /* the minor number of the TensorFlow Lite 2.x that it needs */
} qp_operator_age;

qp_operator_age qp_operator_age_of(const qp_ir_op *op);

/* The oldest release of TensorFlow Lite that computes a file correctly, such as "2.11.0". */
qp_str qp_min_runtime_version(const qp_ir *file);

#endif
