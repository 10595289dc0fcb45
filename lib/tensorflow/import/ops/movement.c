/* Ops that reshape, repeat, pad and join tensors. */
#include "lib/tensorflow/import/ops/families.h"

static qp_ir_value *reshape(qp_translator *t)
{
    qp_ir_value *x = qp_in(t, 0);
    qp_shape shape = qp_in_list(t, 1);
    qp_ir_complete_shape(&shape, x->count);
    return qp_ir_reshape(t->ir, x, &shape);
}

static qp_ir_value *expand_dims(qp_translator *t)
{
    qp_ir_value *x = qp_in(t, 0);
    return qp_ir_insert_axis(t->ir, x,
                             qp_ir_resolve_axis(t->ir, qp_in_integer(t, 1), x->shape.rank + 1));
}

static qp_ir_value *squeeze(qp_translator *t)
{
    qp_ir_value *x = qp_in(t, 0);
    qp_repeated listed = qp_attr_list(t->node, "squeeze_dims", QP_ATTR_INT);
    uint32_t axes = 0, ones = 0;
    for (uint64_t axis; qp_repeated_next(&listed, &axis);)
        axes |= 1U << qp_ir_resolve_axis(t->ir, (int64_t)axis, x->shape.rank);
    for (int axis = 0; axis < x->shape.rank; axis++)
        ones |= (uint32_t)(x->shape.dims[axis] == 1) << axis;
    return qp_ir_remove_axes(t->ir, x, axes ? axes : ones);
}

static qp_ir_value *transpose(qp_translator *t)
{
    return qp_ir_permute(t->ir, qp_in(t, 0), qp_in_list(t, 1));
}

static qp_ir_value *broadcast(qp_translator *t)
{
    qp_shape shape = qp_in_list(t, 1);
    return qp_ir_broadcast(t->ir, qp_in(t, 0), &shape);
}

static qp_ir_value *fill(qp_translator *t)
{
    qp_shape shape = qp_in_list(t, 0);
    return qp_ir_broadcast(t->ir, qp_in(t, 1), &shape);
}

/* The variant is the value. */
static qp_ir_value *filled_like(qp_translator *t)
{
    const qp_ir_value *x = qp_in(t, 0);
    return qp_ir_broadcast(t->ir, qp_ir_scalar(t->ir, x->dtype, t->row->variant), &x->shape);
}

static qp_ir_value *tile(qp_translator *t)
{
    qp_ir_value *x = qp_in(t, 0);
    return qp_ir_tile(t->ir, x, qp_in_list(t, 1));
}

static qp_ir_value *pad(qp_translator *t)
{
    qp_ir_value *x = qp_in(t, 0);
    int32_t before[QP_MAX_RANK], after[QP_MAX_RANK];
    qp_ir_read_pairs(t->ir, qp_in(t, 1), x->shape.rank, before, after);
    return qp_ir_pad(t->ir, x, before, after, t->operands.count > 2 ? qp_in(t, 2) : NULL);
}

static qp_ir_value *mirror_pad(qp_translator *t)
{
    qp_ir_value *x = qp_in(t, 0);
    int32_t before[QP_MAX_RANK], after[QP_MAX_RANK];
    qp_ir_read_pairs(t->ir, qp_in(t, 1), x->shape.rank, before, after);
    return qp_ir_mirror_pad(t->ir, x, before, after,
                            qp_str_is(qp_attr_string(t->node, "mode"), "SYMMETRIC"));
}

/* Concat has the axis as its first operand, and ConcatV2 as its last. */
enum { AXIS_LAST, AXIS_FIRST };

static qp_ir_value *concat(qp_translator *t)
{
    size_t first = t->row->variant == AXIS_FIRST;
    qp_ir_values parts = { 0 };
    for (size_t slot = first; slot + !first < t->operands.count; slot++)
        qp_push(t->ir->ctx, &parts, qp_in(t, slot));
    int64_t axis = qp_in_integer(t, first ? 0 : parts.count);
    return qp_ir_concat(t->ir, parts, qp_ir_resolve_axis(t->ir, axis, qp_in(t, first)->shape.rank));
}

static qp_ir_value *pack(qp_translator *t)
{
    qp_ir_values parts = { 0 };
    for (size_t slot = 0; slot < t->operands.count; slot++)
        qp_push(t->ir->ctx, &parts, qp_in(t, slot));
    return qp_ir_stack(t->ir, parts, qp_attr_int(t->node, "axis", 0));
}

const qp_translation qp_movement_translations[] = {
    { "Reshape", reshape, 0, 0 },
    { "ExpandDims", expand_dims, 0, 0 },
    { "Squeeze", squeeze, 0, 0 },
    { "Transpose", transpose, 0, 0 },
    { "BroadcastTo", broadcast, 0, 0 },
    { "Fill", fill, 0, 0 },
    { "ZerosLike", filled_like, 0, 0 },
    { "OnesLike", filled_like, 0, 1 },
    { "Tile", tile, 0, 0 },
    { "Pad", pad, 0, 0 },
    { "PadV2", pad, 0, 0 },
    { "MirrorPad", mirror_pad, 0, 0 },
    { "Concat", concat, 0, AXIS_FIRST },
    { "ConcatV2", concat, 0, AXIS_LAST },
    { "Pack", pack, 0, 0 },
    { 0 },
};
