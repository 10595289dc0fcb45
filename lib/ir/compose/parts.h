/* Takes tensors apart and rearranges them, as the ops do that TensorFlow and TensorFlow Lite have
 * in common. An axis that is called `along` may count from the end. */
#ifndef QP_IR_COMPOSE_PARTS_H
#define QP_IR_COMPOSE_PARTS_H

#include "lib/ir/build.h"

/* A size of -1 takes the rest of its axis. Here and below, the place may depend on the inputs. */
qp_ir_value *qp_ir_slice_box(qp_ir *ir, qp_ir_value *x, qp_ir_value *starts, qp_shape size);

/* An index expression of NumPy's. The masks have a bit for each of its items. */
typedef struct qp_ir_strides {
    qp_ir_value *begin, *end;
    qp_shape strides;
    int64_t from_start, to_end, ellipsis, new_axes, shrinks;
} qp_ir_strides;

qp_ir_value *qp_ir_strided_slice(qp_ir *ir, qp_ir_value *x, qp_ir_strides s);
qp_ir_value *qp_ir_update_slice(qp_ir *ir, qp_ir_value *x, qp_ir_value *update,
                                qp_ir_value *starts);

/* Into equal parts, and into parts of which one may have the size -1, for the rest. */
qp_ir_values qp_ir_split(qp_ir *ir, qp_ir_value *x, int64_t along, int64_t parts);
qp_ir_values qp_ir_split_by_sizes(qp_ir *ir, qp_ir_value *x, int64_t along, qp_ir_value *sizes);

qp_ir_values qp_ir_unstack(qp_ir *ir, qp_ir_value *x, int64_t along, int64_t count);
qp_ir_value *qp_ir_stack(qp_ir *ir, qp_ir_values parts, int64_t along);

/* A gather, or a slice if the index is one constant. */
qp_ir_value *qp_ir_look_up(qp_ir *ir, qp_ir_value *table, qp_ir_value *indices, int axis,
                           int64_t batch_axes);

/* A transpose by a list of axes that has not been checked. */
qp_ir_value *qp_ir_permute(qp_ir *ir, qp_ir_value *x, qp_shape list);

/* From space to batch or back, over up to three axes. The margins are the paddings or the crops. */
qp_ir_value *qp_ir_move_blocks(qp_ir *ir, qp_ir_code code, qp_ir_value *x, qp_shape sizes,
                               qp_ir_value *margins);

/* From the channels to square blocks of `b` pixels a side, or back. */
qp_ir_value *qp_ir_shuffle_pixels(qp_ir *ir, qp_ir_value *x, int64_t b, bool to_space);

/* Reverses the axes that a constant lists. */
qp_ir_value *qp_ir_reverse_axes(qp_ir *ir, qp_ir_value *x, qp_ir_value *listed);

#endif
