/* An op's parameters as the file gives them: in a table of options, and as constant operands. */
#ifndef QP_TFLITE_WRITE_SETTINGS_H
#define QP_TFLITE_WRITE_SETTINGS_H

#include "lib/ir/ir.h"
#include "lib/tflite/schema.h"
#include "lib/tflite/write/flatbuffer.h"

/* A constant of int32 that the IR holds as a parameter. */
typedef struct qp_setting_tensor {
    qp_shape shape;
    int32_t values[2 * QP_MAX_RANK];
} qp_setting_tensor;

typedef struct qp_settings {
    qp_flat_table options;
    qp_setting_tensor tensors[3];
    size_t tensor_count;
} qp_settings;

qp_settings qp_settings_of(const qp_ir_op *op);

#endif
