/* The bytes of a .tflite file. */
#ifndef QP_TFLITE_WRITE_WRITE_H
#define QP_TFLITE_WRITE_WRITE_H

#include "lib/ir/ir.h"

/* The IR is one that qp_lower made. The file has one signature, serving_default. With
 * `has_plan` it also has an offline memory plan that places nothing, for qp_plan_arena to fill. */
qp_buffer qp_tflite_write(const qp_ir *file, bool has_plan);

#endif
