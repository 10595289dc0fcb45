/* Ops that write, reduce or read at indices that may depend on the inputs. */
#include "lib/ir/compose/indexing/scatters.h"
#include "lib/ir/compose/indexing/offsets.h"
#include "lib/tensorflow/graph/variables.h"
#include "lib/tensorflow/import/ops/families.h"

/* Variants, as bits. */
enum { NEGATED = 1, AVERAGED = 1, GATHERS_FIRST = 2, HAS_COUNT = 4 };

static qp_ir_value *scatter_into_zeros(qp_translator *t)
{
    qp_shape shape = qp_in_list(t, 2);
    return qp_ir_scatter_sums(t->ir, &shape, qp_in(t, 0), qp_in(t, 1));
}

static qp_ir_value *scatter(qp_translator *t)
{
    qp_ir *ir = t->ir;
    qp_ir_value *x = qp_in(t, 0), *tuples = qp_in(t, 1), *updates = qp_in(t, 2);
    if (qp_attr_bool(t->node, QP_INDEXES_ROWS, false)) {
        qp_shape shape = tuples->shape;
        qp_ir_append_axes(ir, &shape, &x->shape, 1, x->shape.rank);
        updates = qp_ir_broadcast(ir, updates, &shape);
        tuples = qp_ir_insert_axis(ir, tuples, tuples->shape.rank);
    }
    updates = t->row->variant == NEGATED ? qp_ir_with_number(ir, QP_IR_MUL, updates, -1) : updates;
    return qp_view_value(
        ir, qp_ir_scatter(ir, t->row->code, qp_view_of(x), tuples, qp_view_of(updates)));
}

static qp_ir_value *unsorted_segments(qp_translator *t)
{
    return qp_ir_reduce_segments(t->ir, t->row->code, qp_in(t, 0), qp_in(t, 1),
                                 qp_in_integer(t, 2));
}

/* The last id settles the number of segments, unless the node gives it. An empty one gives 0. */
static qp_ir_value *sorted_segments(qp_translator *t)
{
    qp_ir *ir = t->ir;
    int variant = t->row->variant;
    qp_ir_value *x = qp_in(t, 0), *ids = qp_in(t, variant & GATHERS_FIRST ? 2 : 1);
    if (variant & GATHERS_FIRST)
        x = qp_ir_gather(ir, x, qp_in(t, 1), qp_ir_resolve_axis(ir, 0, x->shape.rank), 0);
    qp_ir_require(ir, variant & HAS_COUNT || (ids->data && ids->count),
                  "the size of its result depends on the values of the inputs, unlike that of "
                  "tf.math.unsorted_segment_sum");
    int64_t count = variant & HAS_COUNT
                        ? qp_in_integer(t, 3)
                        : (int64_t)fmin(qp_ir_get(ids, ids->data, ids->count - 1), INT32_MAX) + 1;
    qp_ir_value *y = qp_ir_reduce_segments(ir, t->row->code, x, ids, count);
    qp_ir_value *ones = qp_ir_broadcast(ir, qp_ir_scalar(ir, QP_INT32, 1), &ids->shape);
    qp_ir_value *sizes = qp_ir_reduce_segments(ir, QP_IR_ADD, ones, ids, count);
    while (sizes->shape.rank < y->shape.rank)
        sizes = qp_ir_insert_axis(ir, sizes, 1);
    if (variant & AVERAGED)
        return qp_ir_binary(
            ir, QP_IR_DIV, y,
            qp_ir_cast(ir, qp_ir_with_number(ir, QP_IR_MAXIMUM, sizes, 1), y->dtype));
    return t->row->code == QP_IR_ADD
               ? y
               : qp_ir_select(ir, qp_ir_with_number(ir, QP_IR_EQUAL, sizes, 0),
                              qp_ir_scalar(ir, y->dtype, 0), y);
}

static qp_ir_value *reverse_sequences(qp_translator *t)
{
    qp_ir_value *x = qp_in(t, 0);
    int batch = qp_ir_resolve_axis(t->ir, qp_attr_int(t->node, "batch_dim", 0), x->shape.rank);
    int steps = qp_ir_resolve_axis(t->ir, qp_attr_int(t->node, "seq_dim", 0), x->shape.rank);
    return qp_ir_reverse_sequences(t->ir, x, qp_in(t, 1), batch, steps);
}

/* A start that is out of range is moved so that the slice fits. */
static qp_ir_value *clamped_slice(qp_translator *t)
{
    qp_ir *ir = t->ir;
    qp_ir_value *x = qp_in(t, 0);
    qp_shape sizes = qp_in_list(t, 2);
    qp_ir_require(ir, sizes.rank == x->shape.rank, "its bounds have the wrong length");
    for (int axis = 0; axis < sizes.rank; axis++) {
        int64_t last = x->shape.dims[axis] - sizes.dims[axis];
        qp_ir_value *start = qp_ir_list_item(ir, qp_in(t, 1), axis);
        start = qp_ir_with_number(ir, QP_IR_MAXIMUM, start, 0);
        start = qp_ir_with_number(ir, QP_IR_MINIMUM, start, (double)last);
        x = last ? qp_ir_slice_from(ir, x, axis, start, sizes.dims[axis], 1) : x;
    }
    return x;
}

const qp_translation qp_scatter_translations[] = {
    { "ScatterNd", scatter_into_zeros, 0, 0 },
    { "TensorScatterUpdate", scatter, 0, 0 },
    { "TensorScatterAdd", scatter, QP_IR_ADD, 0 },
    { "TensorScatterSub", scatter, QP_IR_ADD, NEGATED },
    { "TensorScatterMax", scatter, QP_IR_MAXIMUM, 0 },
    { "TensorScatterMin", scatter, QP_IR_MINIMUM, 0 },
    { "UnsortedSegmentSum", unsorted_segments, QP_IR_ADD, 0 },
    { "UnsortedSegmentProd", unsorted_segments, QP_IR_MUL, 0 },
    { "UnsortedSegmentMax", unsorted_segments, QP_IR_MAXIMUM, 0 },
    { "UnsortedSegmentMin", unsorted_segments, QP_IR_MINIMUM, 0 },
    { "SegmentSum", sorted_segments, QP_IR_ADD, 0 },
    { "SegmentMean", sorted_segments, QP_IR_ADD, AVERAGED },
    { "SegmentMax", sorted_segments, QP_IR_MAXIMUM, 0 },
    { "SegmentMin", sorted_segments, QP_IR_MINIMUM, 0 },
    { "SparseSegmentSum", sorted_segments, QP_IR_ADD, GATHERS_FIRST },
    { "SparseSegmentMean", sorted_segments, QP_IR_ADD, GATHERS_FIRST | AVERAGED },
    { "SparseSegmentSumWithNumSegments", sorted_segments, QP_IR_ADD, GATHERS_FIRST | HAS_COUNT },
    { "SparseSegmentMeanWithNumSegments", sorted_segments, QP_IR_ADD,
      GATHERS_FIRST | HAS_COUNT | AVERAGED },
    { "ReverseSequence", reverse_sequences, 0, 0 },
    { "XlaDynamicSlice", clamped_slice, 0, 0 },
    { 0 },
};
