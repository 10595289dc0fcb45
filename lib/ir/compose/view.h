/* A tensor in its source's axes, together with the order in which it lies in the IR.
 *
 * A source with its channels first keeps its own axes, while each convolution gets its channels
 * last. Transposing or reshaping a view adds no op. Ops that work in any order renumber their axes
 * and permute their constants, and elements move only where an op needs another order than the one
 * that they lie in.
 *
 * After a reshape, one axis of a view may consist of several parts that do not lie together, as the
 * channels do after a shuffle, and as an image does once it is flattened. */
#ifndef QP_IR_COMPOSE_VIEW_H
#define QP_IR_COMPOSE_VIEW_H

#include "lib/ir/build.h"

/* It stands for reshape(transpose(value, order), shape). */
typedef struct qp_view {
    qp_ir_value *value;
    int32_t order[QP_MAX_RANK];
    qp_shape shape;
} qp_view;

typedef QP_VEC(qp_view) qp_views;

/* A value in its own axes, and one whose last axis is axis 1 of the view. */
qp_view qp_view_of(qp_ir_value *value);
qp_view qp_view_of_image(qp_ir_value *value);

/* The view that a transpose, or a reshape of one, stands for. Any other value is its own view. */
qp_view qp_view_behind(qp_ir_value *value);

/* The inverses of the first two, which move the elements if they lie otherwise. */
qp_ir_value *qp_view_value(qp_ir *ir, qp_view x);
qp_ir_value *qp_view_image(qp_ir *ir, qp_view x);

/* The same tensor with each axis in one part, so that order[axis] is the value's axis for it. The
 * second also makes one axis the value's last. */
qp_view qp_view_join_parts(qp_ir *ir, qp_view x);
qp_view qp_view_with_last(qp_ir *ir, qp_view x, int last);

/* For an op on the value of such a view that keeps its axes: the view of the result. */
qp_view qp_view_like(qp_view x, qp_ir_value *result);

qp_view qp_view_reshape(qp_ir *ir, qp_view x, const qp_shape *shape);
qp_view qp_view_transpose(qp_ir *ir, qp_view x, const int32_t *order);
qp_view qp_view_swap_axes(qp_ir *ir, qp_view x, int a, int b);
qp_view qp_view_insert_axis(qp_ir *ir, qp_view x, int axis);
qp_view qp_view_remove_axes(qp_ir *ir, qp_view x, uint32_t axes);

/* Lays the operands of an elementwise op out alike, into `values`. Returns the view of its result,
 * whose value the caller sets. */
qp_view qp_view_lay_alike(qp_ir *ir, const qp_view *operands, size_t count, qp_ir_value **values);

/* These are the ops of build.h. */
qp_view qp_view_unary(qp_ir *ir, qp_ir_code code, qp_view x);
qp_view qp_view_binary(qp_ir *ir, qp_ir_code code, qp_view a, qp_view b);
qp_view qp_view_with_number(qp_ir *ir, qp_ir_code code, qp_view a, double b);
qp_view qp_view_select(qp_ir *ir, qp_view condition, qp_view a, qp_view b);
qp_view qp_view_reduce(qp_ir *ir, qp_ir_code code, qp_view x, uint32_t axes);
qp_view qp_view_slice(qp_ir *ir, qp_view x, int axis, int64_t start, int64_t size, int64_t stride);
qp_view qp_view_concat(qp_ir *ir, qp_views parts, int axis);

/* To the shape that the view's own and this one broadcast to. */
qp_view qp_view_expand(qp_ir *ir, qp_view x, const qp_shape *shape);

/* Permutes an axis so that its parts come in the order in which they lie, and the inputs of a
 * layer's weights with it. That folds a flatten's or a shuffle's permutation into the layer. */
qp_view qp_view_fold_into_weights(qp_ir *ir, qp_view x, int axis, qp_ir_value **weights);

/* A dense layer along one axis. */
qp_view qp_view_dense(qp_ir *ir, qp_view x, int axis, qp_ir_value *weights);

/* As qp_ir_multiply. */
qp_view qp_view_multiply(qp_ir *ir, qp_view a, qp_view b);

#endif
