/* Pools, and the ops that move blocks of pixels to the batch or to the channels. */
#include "lib/tensorflow/import/ops/families.h"

#include "lib/ir/compose/windows.h"
#include "lib/tensorflow/import/ops/image_operands.h"

/* Pools one axis, or two that follow each other. */
static qp_ir_value *pool_axes(qp_translator *t, qp_ir_value *x, const qp_node_window *window,
                              int first, int last)
{
    qp_shape image = qp_ir_image_of_axes(&x->shape, first, last);
    qp_ir_window w = qp_window_of_axes(t, window, first, last > first ? last : -1, &image);
    /* Only a max pool can have explicit padding. */
    return qp_ir_pool(t->ir, t->row->code, x, first, last, w,
                      qp_str_is(qp_attr_string(t->node, "padding"), "EXPLICIT"));
}

/* The variant is the rank. The height and the width are pooled first, then any depth, and last the
 * channels. */
static qp_ir_value *pool(qp_translator *t)
{
    int rank = t->row->variant;
    qp_node_window window = qp_read_node_window(t, rank, "ksize", "");
    qp_ir_value *y = pool_axes(t, qp_in_image(t, 0, rank), &window, rank - 3, rank - 2);
    y = rank == 5 ? pool_axes(t, y, &window, 1, 1) : y;
    return qp_to_node_format(t, pool_axes(t, y, &window, rank - 1, rank - 1));
}

/* The blocks of one axis, or of two that follow each other. The axes before them count as batch. A
 * single axis is an image of one row, as in TensorFlow's own Conv1D. */
static qp_ir_value *blocks_of_axes(qp_translator *t, qp_ir_value *x, int first, int last)
{
    qp_shape shape = x->shape, block = qp_in_list(t, 1);
    int32_t before[QP_MAX_RANK], after[QP_MAX_RANK];
    qp_in_pairs(t, 2, block.rank, before, after);
    int64_t others = (int64_t)qp_shape_product(&shape, 1, first);
    x = qp_ir_reshape(t->ir, x,
                      QP_SHAPE(shape.dims[0] * others, last > first ? shape.dims[first] : 1,
                               shape.dims[last],
                               (int64_t)qp_shape_product(&shape, last + 1, shape.rank)));
    qp_ir_draft draft = { t->row->code, QP_IR_IN(x) };
    qp_ir_window *w = &draft.params.window;
    w->size[0] = 1;
    for (int axis = last, side = 1; axis >= first; axis--, side--) {
        w->size[side] = (int32_t)block.dims[axis - 1];
        w->before[side] = before[axis - 1];
        w->after[side] = after[axis - 1];
    }
    qp_ir_value *y = qp_ir_add(t->ir, &draft);
    shape.dims[0] = y->shape.dims[0] / others;
    shape.dims[first] = y->shape.dims[1];
    shape.dims[last] = y->shape.dims[2];
    return qp_ir_reshape(t->ir, y, &shape);
}

/* The first axis' blocks are the outermost in the batch. */
static qp_ir_value *blocks(qp_translator *t)
{
    qp_ir_value *x = qp_in(t, 0);
    int count = qp_in_list(t, 1).rank;
    qp_ir_require(t->ir, count >= 1 && count <= 3 && count < x->shape.rank && x->count,
                  "its operand is empty, or its blocks do not span one to three of its axes");
    if (count < 3)
        return blocks_of_axes(t, x, 1, count);
    return t->row->code == QP_IR_SPACE_TO_BATCH
               ? blocks_of_axes(t, blocks_of_axes(t, x, 2, 3), 1, 1)
               : blocks_of_axes(t, blocks_of_axes(t, x, 1, 1), 2, 3);
}

enum { TO_DEPTH, TO_SPACE };

/* Both directions swap the two middle axes of [rows, width or block, block or width, channels]. */
static qp_ir_value *depth_and_space(qp_translator *t)
{
    qp_ir_value *x = qp_in_image(t, 0, 4);
    const int64_t *d = x->shape.dims, b = qp_attr_int(t->node, "block_size", 0);
    bool to_space = t->row->variant == TO_SPACE;
    qp_ir_require(t->ir,
                  b > 0 && b <= INT16_MAX && (to_space ? d[3] % (b * b) : d[1] % b + d[2] % b) == 0,
                  "its blocks do not divide its operand");
    x = qp_ir_reshape(t->ir, x,
                      to_space ? QP_SHAPE(d[0] * d[1], d[2], b, d[3] / b)
                               : QP_SHAPE(d[0] * d[1] / b, b, d[2] / b, d[3] * b));
    x = qp_ir_transpose(t->ir, x, (int32_t[]){ 0, 2, 1, 3 });
    return qp_to_node_format(
        t, qp_ir_reshape(t->ir, x,
                         to_space ? QP_SHAPE(d[0], d[1] * b, d[2] * b, d[3] / b / b)
                                  : QP_SHAPE(d[0], d[1] / b, d[2] / b, d[3] * b * b)));
}

const qp_translation qp_image_translations[] = {
    { "MaxPool", pool, QP_IR_MAX_POOL, 4 },
    { "AvgPool", pool, QP_IR_AVERAGE_POOL, 4 },
    { "MaxPool3D", pool, QP_IR_MAX_POOL, 5 },
    { "AvgPool3D", pool, QP_IR_AVERAGE_POOL, 5 },
    { "SpaceToBatchND", blocks, QP_IR_SPACE_TO_BATCH, 0 },
    { "BatchToSpaceND", blocks, QP_IR_BATCH_TO_SPACE, 0 },
    { "DepthToSpace", depth_and_space, 0, TO_SPACE },
    { "SpaceToDepth", depth_and_space, 0, TO_DEPTH },
    { 0 },
};
