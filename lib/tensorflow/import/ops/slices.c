/* Ops that take or replace parts of a tensor. */
#include "lib/tensorflow/import/ops/families.h"

#include "lib/ir/compose/indexing/offsets.h"
#include "lib/ir/compose/indexing/scatters.h"

/* In a question about shapes, bounds that are not constant leave the answer to the graph's record.
 */
static qp_ir_value *bounds_at(qp_translator *t, size_t slot)
{
    return t->needs_shapes_only ? qp_in_constant(t, slot) : qp_in(t, slot);
}

static qp_ir_value *slice(qp_translator *t)
{
    return qp_ir_slice_box(t->ir, qp_in(t, 0), bounds_at(t, 1), qp_in_list(t, 2));
}

static qp_ir_strides index_expression(qp_translator *t)
{
    return (qp_ir_strides){ bounds_at(t, 1),
                            bounds_at(t, 2),
                            qp_in_list(t, 3),
                            .from_start = qp_attr_int(t->node, "begin_mask", 0),
                            .to_end = qp_attr_int(t->node, "end_mask", 0),
                            .ellipsis = qp_attr_int(t->node, "ellipsis_mask", 0),
                            .new_axes = qp_attr_int(t->node, "new_axis_mask", 0),
                            .shrinks = qp_attr_int(t->node, "shrink_axis_mask", 0) };
}

static qp_ir_value *strided_slice(qp_translator *t)
{
    return qp_ir_strided_slice(t->ir, qp_in(t, 0), index_expression(t));
}

static qp_ir_value *assign_to_slice(qp_translator *t)
{
    return qp_ir_assign_to_slice(t->ir, qp_in(t, 0), index_expression(t), qp_in(t, 4));
}

/* Keras' slice_update. */
static qp_ir_value *update_slice(qp_translator *t)
{
    return qp_ir_update_slice(t->ir, qp_in(t, 0), qp_in(t, 1), qp_in(t, 2));
}

static qp_ir_value *reverse(qp_translator *t)
{
    return qp_ir_reverse_axes(t->ir, qp_in(t, 0), qp_in(t, 1));
}

static qp_ir_value *roll(qp_translator *t)
{
    qp_ir_value *x = qp_in(t, 0), *shifts = qp_in(t, 1);
    qp_shape axes = qp_in_list(t, 2);
    qp_ir_require(t->ir, shifts->count == (size_t)axes.rank, "its shifts have the wrong length");
    for (int i = 0; i < axes.rank && x->count; i++)
        x = qp_ir_roll(t->ir, x, qp_ir_resolve_axis(t->ir, axes.dims[i], x->shape.rank),
                       qp_ir_list_item(t->ir, shifts, i));
    return x;
}

static qp_ir_value *give_all(qp_translator *t, qp_ir_values results)
{
    QP_EACH (result, results)
        qp_give(t, *result);
    return NULL;
}

static qp_ir_value *split(qp_translator *t)
{
    return give_all(t, qp_ir_split(t->ir, qp_in(t, 1), qp_in_integer(t, 0),
                                   qp_attr_int(t->node, "num_split", 0)));
}

static qp_ir_value *split_by_sizes(qp_translator *t)
{
    return give_all(t, qp_ir_split_by_sizes(t->ir, qp_in(t, 0), qp_in_integer(t, 2), qp_in(t, 1)));
}

static qp_ir_value *unpack(qp_translator *t)
{
    return give_all(t, qp_ir_unstack(t->ir, qp_in(t, 0), qp_attr_int(t->node, "axis", 0),
                                     qp_attr_int(t->node, "num", 0)));
}

static qp_ir_value *gather(qp_translator *t)
{
    qp_ir_value *table = qp_in(t, 0), *indices = qp_in(t, 1);
    int64_t batch_axes = qp_attr_int(t->node, "batch_dims", 0);
    batch_axes += batch_axes < 0 ? indices->shape.rank : 0;
    int axis = qp_ir_resolve_axis(t->ir, t->operands.count > 2 ? qp_in_integer(t, 2) : batch_axes,
                                  table->shape.rank);
    return qp_ir_look_up(t->ir, table, indices, axis, batch_axes);
}

static qp_ir_value *gather_nd(qp_translator *t)
{
    return qp_ir_binary(t->ir, QP_IR_GATHER_ND, qp_in(t, 0), qp_in(t, 1));
}

const qp_translation qp_slice_translations[] = {
    { "Slice", slice, 0, 0 },
    { "StridedSlice", strided_slice, 0, 0 },
    { "TensorStridedSliceUpdate", assign_to_slice, 0, 0 },
    { "XlaDynamicUpdateSlice", update_slice, 0, 0 },
    { "ReverseV2", reverse, 0, 0 },
    { "Roll", roll, 0, 0 },
    { "Split", split, 0, 0 },
    { "SplitV", split_by_sizes, 0, 0 },
    { "Unpack", unpack, 0, 0 },
    { "Gather", gather, 0, 0 },
    { "GatherV2", gather, 0, 0 },
    { "ResourceGather", gather, 0, 0 },
    { "GatherNd", gather_nd, 0, 0 },
    { "ResourceGatherNd", gather_nd, 0, 0 },
    { 0 },
};
