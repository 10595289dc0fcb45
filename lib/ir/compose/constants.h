/* Constants that front ends make. */
#ifndef QP_IR_COMPOSE_CONSTANTS_H
#define QP_IR_COMPOSE_CONSTANTS_H

#include "lib/ir/build.h"

/* From little-endian elements at any alignment, of which the caller has checked the size. It
 * borrows them where it can. */
qp_ir_value *qp_ir_stored_constant(qp_ir *ir, qp_dtype dtype, const qp_shape *shape, qp_str bytes);

/* Vectors. */
qp_ir_value *qp_ir_list(qp_ir *ir, qp_dtype dtype, const int64_t *integers, size_t count);
qp_ir_value *qp_ir_sequence(qp_ir *ir, qp_dtype dtype, double start, double step, double count);

/* The numbers from `start` up to `limit`, which is left out. */
qp_ir_value *qp_ir_range(qp_ir *ir, qp_dtype dtype, double start, double limit, double step);

/* A matrix that is true where the column less the row lies within `lowest` and `highest`. */
qp_ir_value *qp_ir_band(qp_ir *ir, int64_t rows, int64_t columns, int64_t lowest, int64_t highest);

#endif
