/* Slices whose place depends on the inputs, though their size does not. They become gathers, so a
 * slice that reaches outside its operand is an error in a sample, and in the runtime. */
#ifndef QP_IR_COMPOSE_INDEXING_OFFSETS_H
#define QP_IR_COMPOSE_INDEXING_OFFSETS_H

#include "lib/ir/build.h"

#define QP_SLICE_SIZE_VARIES "the size of its slice depends on the values of the inputs"

/* One element of a list of integers, as a scalar. It is a constant if the list was joined from
 * parts, and that part is one. */
qp_ir_value *qp_ir_list_item(qp_ir *ir, qp_ir_value *list, int index);

/* Counts negative indices from the end. The sizes are along the last axis of the indices. */
qp_ir_value *qp_ir_from_start(qp_ir *ir, qp_ir_value *indices, const int64_t *sizes, size_t count);

/* So many elements of an axis from a scalar on. */
qp_ir_value *qp_ir_slice_from(qp_ir *ir, qp_ir_value *x, int axis, qp_ir_value *start,
                              int64_t count, int64_t stride);

/* start:stop:stride, as Python reads it. The two scalars must differ by a constant, as i and i + 4
 * do; either may be NULL for an open end, which is refused. */
qp_ir_value *qp_ir_slice_between(qp_ir *ir, qp_ir_value *x, int axis, qp_ir_value *start,
                                 qp_ir_value *stop, int64_t stride);

/* Shifts an axis that is not empty by a scalar. What leaves at one end enters at the other. */
qp_ir_value *qp_ir_roll(qp_ir *ir, qp_ir_value *x, int axis, qp_ir_value *shift);

/* Reverses the first lengths[i] steps of entry i of the batch. */
qp_ir_value *qp_ir_reverse_sequences(qp_ir *ir, qp_ir_value *x, qp_ir_value *lengths,
                                     int batch_axis, int step_axis);

#endif
