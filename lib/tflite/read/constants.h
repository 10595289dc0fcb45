/* A .tflite file's constants, however they are stored. */
#ifndef QP_TFLITE_READ_CONSTANTS_H
#define QP_TFLITE_READ_CONSTANTS_H

#include "lib/tflite/read/model.h"

/* Sparse weights become dense, and those in float16, or in integers with scales, become float32. So
 * DENSIFY and DEQUANTIZE have nothing left to do. */
qp_ir_value *qp_lite_constant(qp_ir *ir, const qp_lite_tensor *tensor);

/* Refuses the current node unless the IR has the tensor's type. */
void qp_lite_require_type(qp_ir *ir, const qp_lite_tensor *tensor);

#endif
