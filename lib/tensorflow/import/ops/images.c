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

static qp_ir_value *blocks(qp_translator *t)
{
    return qp_ir_move_blocks(t->ir, t->row->code, qp_in(t, 0), qp_in_list(t, 1), qp_in(t, 2));
}

enum { TO_DEPTH, TO_SPACE };

static qp_ir_value *depth_and_space(qp_translator *t)
{
    return qp_to_node_format(t, qp_ir_shuffle_pixels(t->ir, qp_in_image(t, 0, 4),
                                                     qp_attr_int(t->node, "block_size", 0),
                                                     t->row->variant == TO_SPACE));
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
