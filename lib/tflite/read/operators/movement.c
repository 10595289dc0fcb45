/* Operators that move or choose elements, and those that compute shapes. */
#include "lib/tflite/read/operators/families.h"

#include "lib/ir/compose/axes.h"
#include "lib/ir/compose/boxes/suppression.h"
#include "lib/ir/compose/constants.h"
#include "lib/ir/compose/indexing/offsets.h"
#include "lib/ir/compose/indexing/scatters.h"
#include "lib/ir/compose/parts.h"
#include "lib/ir/compose/sizes.h"

enum { SWAPPED = 1, GIVES_SCORES = 1 }; /* variants */

/* Operators that move elements */

/* The shape is an operand, or in old files an option, where [0] stands for a scalar's. The
 * runtime prefers the option to an operand that is not int32. */
static qp_ir_value *reshape(qp_lite_call *c)
{
    qp_ir_value *x = qp_lite_in(c, 0), *sizes = qp_lite_optional(c, 1);
    qp_shape shape = qp_lite_list_option(c, QP_FIELD_SIZES);
    if (sizes && sizes->shape.rank == 1 && (sizes->dtype == QP_INT32 || !shape.rank))
        shape = qp_ir_read_list(c->ir, sizes);
    else if (shape.rank == 1 && shape.dims[0] == 0)
        shape = QP_SCALAR_SHAPE;
    qp_ir_complete_shape(&shape, x->count);
    return qp_ir_reshape(c->ir, x, &shape);
}

static qp_ir_value *expand_dims(qp_lite_call *c)
{
    qp_ir_value *x = qp_lite_in(c, 0);
    return qp_ir_insert_axis(c->ir, x, qp_lite_axis_at(c, 1, x->shape.rank + 1));
}

static qp_ir_value *squeeze(qp_lite_call *c)
{
    qp_ir_value *x = qp_lite_in(c, 0);
    qp_shape listed = qp_lite_list_option(c, QP_FIELD_SIZES);
    uint32_t axes = 0;
    for (int i = 0; i < listed.rank; i++)
        axes |= 1U << qp_ir_resolve_axis(c->ir, listed.dims[i], x->shape.rank);
    for (int axis = 0; !listed.rank && axis < x->shape.rank; axis++)
        axes |= (uint32_t)(x->shape.dims[axis] == 1) << axis;
    return qp_ir_remove_axes(c->ir, x, axes);
}

static qp_ir_value *transpose(qp_lite_call *c)
{
    return qp_ir_permute(c->ir, qp_lite_in(c, 0), qp_lite_list_at(c, 1));
}

/* The variant is the slot of the shape. */
static qp_ir_value *broadcast(qp_lite_call *c)
{
    qp_shape shape = qp_lite_list_at(c, (size_t)c->variant);
    return qp_ir_broadcast(c->ir, qp_lite_in(c, !c->variant), &shape);
}

static qp_ir_value *tile(qp_lite_call *c)
{
    qp_ir_value *x = qp_lite_in(c, 0);
    return qp_ir_tile(c->ir, x, qp_lite_list_at(c, 1));
}

static qp_ir_value *pad(qp_lite_call *c)
{
    qp_ir_value *x = qp_lite_in(c, 0);
    int32_t before[QP_MAX_RANK], after[QP_MAX_RANK];
    qp_ir_read_pairs(c->ir, qp_lite_in(c, 1), x->shape.rank, before, after);
    return c->code == QP_IR_MIRROR_PAD
               ? qp_ir_mirror_pad(c->ir, x, before, after, qp_lite_flag(c, QP_FIELD_REPEATS_EDGE))
               : qp_ir_pad(c->ir, x, before, after, qp_lite_optional(c, 2));
}

static qp_ir_value *concat(qp_lite_call *c)
{
    int axis = qp_lite_axis_option(c, qp_lite_in(c, 0)->shape.rank);
    return qp_ir_concat(c->ir, qp_lite_operands(c, 0), axis);
}

static qp_ir_value *pack(qp_lite_call *c)
{
    qp_ir_values parts = qp_lite_operands(c, 0);
    qp_ir_require(c->ir, qp_lite_option(c, QP_FIELD_PARTS) == (int64_t)parts.count,
                  "its option values_count is not the number of its operands");
    return qp_ir_stack(c->ir, parts, qp_lite_option(c, QP_FIELD_AXIS));
}

static int64_t part_count(qp_lite_call *c)
{
    int64_t count = qp_lite_option(c, QP_FIELD_PARTS);
    qp_ir_require(c->ir, count == (int64_t)c->node->outputs.count,
                  "it has the wrong number of results");
    return count;
}

static qp_ir_value *unpack(qp_lite_call *c)
{
    c->results =
        qp_ir_unstack(c->ir, qp_lite_in(c, 0), qp_lite_option(c, QP_FIELD_AXIS), part_count(c));
    return NULL;
}

static qp_ir_value *split(qp_lite_call *c)
{
    c->results = qp_ir_split(c->ir, qp_lite_in(c, 1), qp_lite_integer_at(c, 0), part_count(c));
    return NULL;
}

static qp_ir_value *split_by_sizes(qp_lite_call *c)
{
    part_count(c);
    c->results =
        qp_ir_split_by_sizes(c->ir, qp_lite_in(c, 0), qp_lite_integer_at(c, 2), qp_lite_in(c, 1));
    return NULL;
}

static qp_ir_value *slice(qp_lite_call *c)
{
    return qp_ir_slice_box(c->ir, qp_lite_in(c, 0), qp_lite_in(c, 1), qp_lite_list_at(c, 2));
}

/* A list with zeros where the mask has its bits. */
static qp_ir_value *with_zeros(qp_ir *ir, qp_ir_value *list, int64_t mask)
{
    qp_ir_value *factors = qp_ir_new_constant(ir, list->dtype, &list->shape);
    for (size_t i = 0; i < factors->count; i++)
        qp_ir_set(factors, factors->data, i, i >= 32 || !(mask >> i & 1));
    return qp_ir_binary(ir, QP_IR_MUL, list, factors);
}

/* Unlike TensorFlow, the runtime also obeys begin_mask for an axis that it removes. */
static qp_ir_value *strided_slice(qp_lite_call *c)
{
    qp_ir_strides s = { qp_lite_in(c, 1),
                        qp_lite_in(c, 2),
                        qp_lite_list_at(c, 3),
                        .from_start = qp_lite_option(c, QP_FIELD_OPEN_STARTS),
                        .to_end = qp_lite_option(c, QP_FIELD_OPEN_ENDS),
                        .ellipsis = qp_lite_option(c, QP_FIELD_ELLIPSIS),
                        .new_axes = qp_lite_option(c, QP_FIELD_NEW_AXES),
                        .shrinks = qp_lite_option(c, QP_FIELD_SHRINKS) };
    if (s.from_start & s.shrinks)
        s.begin = with_zeros(c->ir, s.begin, s.from_start & s.shrinks);
    return qp_ir_strided_slice(c->ir, qp_lite_in(c, 0), s);
}

static qp_ir_value *update_slice(qp_lite_call *c)
{
    return qp_ir_update_slice(c->ir, qp_lite_in(c, 0), qp_lite_in(c, 1), qp_lite_in(c, 2));
}

static qp_ir_value *reverse(qp_lite_call *c)
{
    return qp_ir_reverse_axes(c->ir, qp_lite_in(c, 0), qp_lite_in(c, 1));
}

/* EMBEDDING_LOOKUP has its indices first, and no options. */
static qp_ir_value *gather(qp_lite_call *c)
{
    qp_ir_value *table = qp_lite_in(c, c->variant == SWAPPED),
                *indices = qp_lite_in(c, c->variant != SWAPPED);
    int64_t batch_axes = qp_lite_option(c, QP_FIELD_BATCH_AXES);
    return qp_ir_look_up(c->ir, table, indices, qp_lite_axis_option(c, table->shape.rank),
                         batch_axes < 0 ? batch_axes + indices->shape.rank : batch_axes);
}

static qp_ir_value *reverse_sequences(qp_lite_call *c)
{
    qp_ir_value *x = qp_lite_in(c, 0);
    int batch = qp_ir_resolve_axis(c->ir, qp_lite_option(c, QP_FIELD_BATCH_AXES), x->shape.rank);
    return qp_ir_reverse_sequences(c->ir, x, qp_lite_in(c, 1), batch,
                                   qp_lite_axis_option(c, x->shape.rank));
}

static qp_ir_value *scatter(qp_lite_call *c)
{
    qp_shape shape = qp_lite_list_at(c, 2);
    return qp_ir_scatter_sums(c->ir, &shape, qp_lite_in(c, 0), qp_lite_in(c, 1));
}

static qp_ir_value *segments(qp_lite_call *c)
{
    return qp_ir_reduce_segments(c->ir, c->code, qp_lite_in(c, 0), qp_lite_in(c, 1),
                                 qp_lite_integer_at(c, 2));
}

/* Unlike TensorFlow's op, it also drops a box whose overlap equals the threshold. */
static qp_ir_value *suppress(qp_lite_call *c)
{
    qp_ir *ir = c->ir;
    bool gives_scores = c->variant == GIVES_SCORES;
    qp_ir_require(ir, !gives_scores || qp_ir_read_number(ir, qp_lite_in(c, 5)) == 0,
                  QP_SOFT_SUPPRESSION);
    qp_suppression how = { qp_lite_integer_at(c, 2),
                           nextafterf((float)qp_ir_read_number(ir, qp_lite_in(c, 3)), 0),
                           qp_ir_read_number(ir, qp_lite_in(c, 4)) };
    c->results = qp_ir_suppress(ir, qp_lite_in(c, 0), qp_lite_in(c, 1), how, gives_scores);
    return NULL;
}

/* Shapes and indices */

static qp_ir_value *shape_of(qp_lite_call *c)
{
    const qp_shape *shape = &qp_lite_in(c, 0)->shape;
    return qp_ir_list(c->ir, qp_lite_result_type(c, 0), shape->dims, (size_t)shape->rank);
}

static qp_ir_value *rank_of(qp_lite_call *c)
{
    return qp_ir_scalar(c->ir, QP_INT32, qp_lite_in(c, 0)->shape.rank);
}

static qp_ir_value *zeros_like(qp_lite_call *c)
{
    const qp_ir_value *x = qp_lite_in(c, 0);
    return qp_ir_broadcast(c->ir, qp_ir_scalar(c->ir, x->dtype, 0), &x->shape);
}

static qp_ir_value *broadcast_shapes(qp_lite_call *c)
{
    qp_shape shape = qp_lite_list_at(c, 0), other = qp_lite_list_at(c, 1);
    qp_ir_require(c->ir, qp_broadcast_shapes(&shape, &other), "its shapes do not broadcast");
    return qp_ir_list(c->ir, qp_lite_result_type(c, 0), shape.dims, (size_t)shape.rank);
}

static qp_ir_value *range(qp_lite_call *c)
{
    double numbers[3];
    for (size_t slot = 0; slot < 3; slot++)
        numbers[slot] = qp_ir_read_number(c->ir, qp_lite_in(c, slot));
    return qp_ir_range(c->ir, qp_lite_result_type(c, 0), numbers[0], numbers[1], numbers[2]);
}

static qp_ir_value *one_hot(qp_lite_call *c)
{
    qp_ir_value *indices = qp_lite_in(c, 0);
    qp_ir_value *marks =
        qp_ir_mark_indices(c->ir, indices, qp_lite_axis_option(c, indices->shape.rank + 1),
                           (double)qp_lite_integer_at(c, 1));
    return qp_ir_select(c->ir, marks, qp_lite_in(c, 2), qp_lite_in(c, 3));
}

const qp_lite_row qp_lite_movement_rows[] = {
    ROW("RESHAPE", reshape),
    ROW("EXPAND_DIMS", expand_dims),
    ROW("SQUEEZE", squeeze),
    ROW("TRANSPOSE", transpose),
    ROW("BROADCAST_TO", broadcast, .variant = 1),
    ROW("FILL", broadcast),
    ROW("TILE", tile),
    ROW("PAD,PADV2,MIRROR_PAD", pad),
    ROW("CONCATENATION", concat),
    ROW("PACK", pack),
    ROW("UNPACK", unpack),
    ROW("SPLIT", split),
    ROW("SPLIT_V", split_by_sizes),
    ROW("SLICE", slice),
    ROW("STRIDED_SLICE", strided_slice),
    ROW("DYNAMIC_UPDATE_SLICE", update_slice),
    ROW("REVERSE_V2", reverse),
    ROW("GATHER", gather),
    ROW("EMBEDDING_LOOKUP", gather, .variant = SWAPPED),
    ROW("REVERSE_SEQUENCE", reverse_sequences),
    ROW("SCATTER_ND", scatter),
    ROW("UNSORTED_SEGMENT_SUM", segments, QP_IR_ADD),
    ROW("UNSORTED_SEGMENT_PROD", segments, QP_IR_MUL),
    ROW("UNSORTED_SEGMENT_MAX", segments, QP_IR_MAXIMUM),
    ROW("UNSORTED_SEGMENT_MIN", segments, QP_IR_MINIMUM),
    ROW("NON_MAX_SUPPRESSION_V4", suppress),
    ROW("NON_MAX_SUPPRESSION_V5", suppress, .variant = GIVES_SCORES),

    ROW("SHAPE", shape_of),
    ROW("RANK", rank_of),
    ROW("ZEROS_LIKE", zeros_like),
    ROW("BROADCAST_ARGS", broadcast_shapes),
    ROW("RANGE", range),
    ROW("ONE_HOT", one_hot),
    { 0 },
};
