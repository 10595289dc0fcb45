/* Reads an operator's constant operands as numbers. These fail with unsupported_graph for its node.
 */
#ifndef QP_TFLITE_READ_OPERANDS_H
#define QP_TFLITE_READ_OPERANDS_H

#include "lib/tflite/read/translate.h"

qp_shape qp_lite_list_at(qp_lite_call *c, size_t slot);
int64_t qp_lite_integer_at(qp_lite_call *c, size_t slot);

/* An axis of a tensor of this rank, from an operand and from the options. */
int qp_lite_axis_at(qp_lite_call *c, size_t slot, int rank);
int qp_lite_axis_option(qp_lite_call *c, int rank);

qp_dtype qp_lite_result_type(qp_lite_call *c, size_t index);

#endif
