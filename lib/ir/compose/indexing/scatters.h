/* Writes or reduces updates at indices. Constant indices become slices or a gather where they can,
 * and all others a reduction over segments. `code` is the elementwise op that joins two values,
 * such as QP_IR_ADD. An update with a negative index is dropped. */
#ifndef QP_IR_COMPOSE_INDEXING_SCATTERS_H
#define QP_IR_COMPOSE_INDEXING_SCATTERS_H

#include "lib/ir/compose/parts.h"
#include "lib/ir/compose/view.h"

/* Joins the parts of x that have the same id. The ids have the shape of x's first axes. */
qp_ir_value *qp_ir_reduce_segments(qp_ir *ir, qp_ir_code code, qp_ir_value *x, qp_ir_value *ids,
                                   int64_t count);

/* The last axis of `tuples` indexes the first axes of x. With QP_IR_NONE an update replaces what is
 * there, and of several for one place the last counts. */
qp_view qp_ir_scatter(qp_ir *ir, qp_ir_code code, qp_view x, qp_ir_value *tuples, qp_view updates);

/* The same with QP_IR_ADD, into zeros. */
qp_ir_value *qp_ir_scatter_sums(qp_ir *ir, const qp_shape *shape, qp_ir_value *tuples,
                                qp_ir_value *updates);

/* x after x[s] = update, which is broadcast to the slice. */
qp_ir_value *qp_ir_assign_to_slice(qp_ir *ir, qp_ir_value *x, qp_ir_strides s, qp_ir_value *update);

/* Each update has its own index along one axis, and keeps its place along the others. */
qp_ir_value *qp_ir_scatter_elements(qp_ir *ir, qp_ir_code code, qp_ir_value *x,
                                    qp_ir_value *indices, qp_ir_value *updates, int axis);

/* A reduction over segments from ops that every device has. It compares each id with each segment,
 * so it returns NULL if they are too many. */
qp_ir_value *qp_ir_segments_by_masks(qp_ir *ir, qp_ir_op *op);

#endif
