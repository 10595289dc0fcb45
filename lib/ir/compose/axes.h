/* Ops along the axes of a tensor, built from those of the IR. */
#ifndef QP_IR_COMPOSE_AXES_H
#define QP_IR_COMPOSE_AXES_H

#include "lib/ir/build.h"

/* Checks an axis that may count from the end, and counts it from the start. */
int qp_ir_resolve_axis(qp_ir *ir, int64_t axis, int rank);

/* Transposes that move an axis to the end, and the last axis back to `axis`. */
qp_ir_value *qp_ir_move_to_end(qp_ir *ir, qp_ir_value *x, int axis);
qp_ir_value *qp_ir_move_from_end(qp_ir *ir, qp_ir_value *x, int axis);

/* Works out the one size of a reshape that may be -1. */
void qp_ir_complete_shape(qp_shape *shape, size_t count);

/* Reads the bounds of a slice as Python does. Returns its length, and settles `first`. */
int64_t qp_ir_slice_length(qp_ir *ir, int64_t size, int64_t *first, int64_t stop, int64_t stride);

qp_ir_value *qp_ir_reverse(qp_ir *ir, qp_ir_value *x, int axis);
qp_ir_value *qp_ir_gather(qp_ir *ir, qp_ir_value *x, qp_ir_value *indices, int axis,
                          int batch_axes);

/* Repeats the whole of each axis so many times. */
qp_ir_value *qp_ir_tile(qp_ir *ir, qp_ir_value *x, qp_shape times);

qp_ir_value *qp_ir_mirror_pad(qp_ir *ir, qp_ir_value *x, const int32_t *before,
                              const int32_t *after, bool repeats_edge);

/* With `factor` - 1 zeros between each element of an axis and the next. */
qp_ir_value *qp_ir_spread(qp_ir *ir, qp_ir_value *x, int axis, int32_t factor);

/* Indices as one-hot truth values along a new axis. */
qp_ir_value *qp_ir_mark_indices(qp_ir *ir, qp_ir_value *indices, int axis, double depth);

qp_ir_value *qp_ir_cumsum(qp_ir *ir, qp_ir_value *x, int axis, bool goes_back, bool is_exclusive);

/* The largest elements along the last axis. The next result has their int32 indices. */
qp_ir_value *qp_ir_top_k(qp_ir *ir, qp_ir_value *x, int64_t count);

/* The value that x is a reshape, a slice or another rearrangement of; or else x. */
qp_ir_value *qp_ir_before_moves(qp_ir *ir, qp_ir_value *x);

/* Rearranges x as `moved` was rearranged. It has the shape of the value before those moves. */
qp_ir_value *qp_ir_move_alike(qp_ir *ir, qp_ir_value *x, const qp_ir_value *moved);

#endif
