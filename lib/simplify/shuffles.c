#include "lib/simplify/shuffles.h"

#include "lib/ir/compose/axes.h"
#include "lib/ir/compose/constants.h"
#include "lib/simplify/elements.h"

#include <stdlib.h>

enum { MOST_SLICES = 10, MOST_CHANNELS = 1 << 14, LONGEST_CHAIN = 16, LONGEST_TRACE = 256 };

/* Where one of a value's channels comes from. */
typedef struct origin {
    qp_ir_value *source;
    int64_t channel; /* of the source */
    int64_t place;   /* among the value's channels */
    bool is_transposed;
} origin;

/* By id, the values that stay whatever is folded, so that a trace ends at them. */
typedef struct lasting {
    bool *stays;
    size_t count;
} lasting;

/* Weights that several layers share stay as they are, so that the file holds them once. */
static bool mixes_channels(const qp_ir_op *op)
{
    return (op->code == QP_IR_CONV || op->code == QP_IR_DENSE) && !op->out->is_exact &&
           op->in[1]->data && op->in[1]->readers == 1;
}

static int64_t groups_of(const qp_ir_op *layer)
{
    const qp_shape *weights = &layer->in[1]->shape;
    return (int64_t)qp_ir_channels(layer->in[0]) / weights->dims[weights->rank - 2];
}

/* Whether each channel of its result depends only on the same channel of its first operand. */
static bool is_by_channel(const qp_ir_op *op)
{
    int last = op->out->shape.rank - 1;
    if (last < 0 || op->in[0]->data || qp_ir_channels(op->in[0]) != qp_ir_channels(op->out))
        return false;
    for (size_t slot = 1; slot < op->in_count; slot++)
        if (!op->in[slot]->data)
            return false;
    return op->code == QP_IR_DEPTHWISE ||
           (!qp_ir_has(op, QP_IR_IS_LAYER) &&
            qp_ir_has(op, QP_IR_IS_ELEMENTWISE | QP_IR_HAS_WINDOW | QP_IR_PADS | QP_IR_REDUCES |
                              QP_IR_ALIASES));
}

static bool copies_channels(const qp_ir_op *op)
{
    return op->code == QP_IR_RESHAPE || op->code == QP_IR_TRANSPOSE || op->code == QP_IR_SLICE ||
           op->code == QP_IR_CONCAT;
}

/* Tracing */

/* Into how many consecutive blocks the op's result falls, within which it moves elements alike. */
static int64_t count_blocks(const qp_ir_op *op)
{
    const qp_shape *in = &op->in[0]->shape, *out = &op->out->shape;
    int axis = 0;
    for (; axis < out->rank; axis++)
        if (op->code == QP_IR_TRANSPOSE
                ? out->dims[axis] > 1 &&
                      qp_stride_of(in, op->params.order[axis]) != qp_stride_of(out, axis)
            : op->code == QP_IR_SLICE
                ? in->dims[axis] != out->dims[axis] || op->params.slice.stride[axis] != 1
                : op->code == QP_IR_CONCAT && axis == op->params.axis)
            break;
    return (int64_t)qp_shape_product(out, 0, axis);
}

static int64_t pixels_of(const qp_ir_value *x)
{
    return (int64_t)(x->count / qp_ir_channels(x));
}

/* Follows a channel back through the ops that do the same to each of the value's pixels. */
static origin trace(qp_ir *ir, qp_ir_value *x, int64_t channel)
{
    const lasting *values = ir->rule_data;
    origin o = { x, channel, channel, false };
    for (int steps = 0; steps < LONGEST_TRACE; steps++) {
        const qp_ir_op *op = o.source->producer;
        if (!op || !copies_channels(op) || count_blocks(op) % pixels_of(x) ||
            (o.source->id < values->count && values->stays[o.source->id]))
            break;
        qp_spend(ir->ctx, 100 + op->in_count);
        qp_element copied = qp_step_back((qp_element){ o.source, o.channel });
        o = (origin){ copied.value, copied.index, o.place,
                      o.is_transposed || op->code == QP_IR_TRANSPOSE };
    }
    return o;
}

static int compare_origins(const void *first, const void *second)
{
    const origin *a = first, *b = second;
    int64_t difference = a->source != b->source     ? (int64_t)a->source->id - b->source->id
                         : a->channel != b->channel ? a->channel - b->channel
                                                    : a->place - b->place;
    return (difference > 0) - (difference < 0);
}

/* Rebuilding */

typedef struct chain {
    const qp_ir_op *ops[LONGEST_CHAIN]; /* from the last to the first */
    size_t count;
    qp_ir_value *start;
} chain;

/* The ops by channel that lead to a value, and to nothing else. */
static chain chain_to(qp_ir_value *x)
{
    chain c = { .start = x };
    while (c.count < LONGEST_CHAIN && c.start->readers == 1 && c.start->producer &&
           is_by_channel(c.start->producer)) {
        c.ops[c.count] = c.start->producer;
        c.start = c.ops[c.count++]->in[0];
    }
    return c;
}

/* Adds an op again for another operand, with the last axis of its constants permuted. */
static qp_ir_value *add_permuted(qp_ir *ir, const qp_ir_op *op, qp_ir_value *x, qp_ir_value *order)
{
    qp_ir_value *in[3] = { x };
    for (size_t slot = 1; slot < op->in_count; slot++) {
        qp_ir_value *constant = op->in[slot];
        in[slot] = qp_ir_channels(constant) > 1
                       ? qp_ir_gather(ir, constant, order, constant->shape.rank - 1, 0)
                       : constant;
    }
    qp_ir_draft draft = qp_ir_draft_of(op);
    draft.in = in;
    ir->provenance = op->provenance;
    qp_ir_value *y = qp_ir_add(ir, &draft);
    y->name = op->out->name;
    y->given_range = op->out->given_range;
    y->is_exact = op->out->is_exact;
    return y;
}

static qp_ir_value *add_chain(qp_ir *ir, const chain *c, qp_ir_value *x, qp_ir_value *order)
{
    for (size_t i = c->count; i-- > 0;)
        x = add_permuted(ir, c->ops[i], x, order);
    return x;
}

static bool starts_slice(const origin *origins, size_t i)
{
    return i == 0 || origins[i].source != origins[i - 1].source ||
           origins[i].channel != origins[i - 1].channel + 1;
}

/* The channels in this order, in the shape of `like`. */
static qp_ir_value *join_slices(qp_ir *ir, const origin *origins, const qp_ir_value *like)
{
    qp_ir_values parts = { 0 };
    qp_shape shape = like->shape;
    int last = shape.rank - 1;
    ir->provenance = like->producer->provenance;
    for (size_t first = 0, end = 1; end <= qp_ir_channels(like); end++) {
        if (end < qp_ir_channels(like) && !starts_slice(origins, end))
            continue;
        qp_ir_value *source = origins[first].source;
        shape.dims[last] = (int64_t)source->count / pixels_of(like);
        qp_push(ir->ctx, &parts,
                qp_ir_slice_axis(ir, qp_ir_reshape(ir, source, &shape), last,
                                 origins[first].channel, (int64_t)(end - first), 1));
        first = end;
    }
    qp_ir_value *joined = qp_ir_concat(ir, parts, last);
    if (parts.count > 1) {
        joined->name = like->name;
        joined->given_range = like->given_range;
    }
    return joined;
}

static qp_ir_value *permute_inputs(qp_ir *ir, const qp_ir_op *layer, const int64_t *places)
{
    qp_ir_value *weights = layer->in[1];
    int last = weights->shape.rank - 1;
    int64_t groups = groups_of(layer), inputs = weights->shape.dims[last - 1];
    int64_t outputs = weights->shape.dims[last] / groups;
    int64_t *within = qp_new_array(ir->ctx, int64_t, (size_t)inputs);
    qp_ir_values parts = { 0 };
    for (int64_t group = 0; group < groups; group++) {
        for (int64_t i = 0; i < inputs; i++)
            within[i] = places[group * inputs + i] % inputs;
        qp_push(ir->ctx, &parts,
                qp_ir_gather(ir, qp_ir_slice_axis(ir, weights, last, group * outputs, outputs, 1),
                             qp_ir_list(ir, QP_INT32, within, (size_t)inputs), last - 1, 0));
    }
    qp_ir_value *permuted = qp_ir_concat(ir, parts, last);
    permuted->trained_bits = weights->trained_bits;
    return permuted;
}

/* For each channel; NULL unless a transpose has moved one. */
static origin *trace_all(qp_ir *ir, qp_ir_value *x)
{
    size_t channels = qp_ir_channels(x);
    if (channels < 2 || channels > MOST_CHANNELS || !x->producer || !copies_channels(x->producer))
        return NULL;
    origin *origins = qp_new_array(ir->ctx, origin, channels);
    bool is_transposed = false;
    for (size_t i = 0; i < channels; i++) {
        origins[i] = trace(ir, x, (int64_t)i);
        is_transposed |= origins[i].is_transposed;
    }
    if (!is_transposed)
        qp_release(ir->ctx, origins, channels * sizeof *origins);
    return is_transposed ? origins : NULL;
}

static qp_ir_value *fold_into_reader(qp_ir *ir, qp_ir_op *layer)
{
    chain c = mixes_channels(layer) ? chain_to(layer->in[0]) : (chain){ 0 };
    origin *origins = c.start ? trace_all(ir, c.start) : NULL;
    if (!origins)
        return NULL;
    size_t channels = qp_ir_channels(c.start), slices = 0;
    size_t inputs = channels / (size_t)groups_of(layer);
    for (size_t first = 0; first < channels; first += inputs)
        qsort(origins + first, inputs, sizeof *origins, compare_origins);
    int64_t *places = qp_new_array(ir->ctx, int64_t, channels);
    for (size_t i = 0; i < channels; i++) {
        places[i] = origins[i].place;
        slices += starts_slice(origins, i);
    }
    if (slices > MOST_SLICES)
        return NULL;
    qp_ir_value *x = add_chain(ir, &c, join_slices(ir, origins, c.start),
                               qp_ir_list(ir, QP_INT32, places, channels));
    qp_ir_set_operand(ir, layer, 1, permute_inputs(ir, layer, places));
    qp_ir_set_operand(ir, layer, 0, x);
    return NULL;
}

/* For a transpose of the parts into which a reshape has split a layer's channels. The layer then
 * gives them in the transpose's order, which is left with less to do, or nothing. */
static qp_ir_value *fold_into_producer(qp_ir *ir, qp_ir_op *op)
{
    qp_ir_value *split = op->in[0];
    if (op->code != QP_IR_TRANSPOSE || !qp_ir_made_by(split, QP_IR_RESHAPE) || split->readers > 1)
        return NULL;
    chain c = chain_to(split->producer->in[0]);
    const qp_ir_op *layer = c.start->producer;
    if (!layer || !mixes_channels(layer) || groups_of(layer) > 1 || c.start->readers > 1)
        return NULL;
    int64_t channels = (int64_t)qp_ir_channels(layer->out);
    int rank = split->shape.rank, first = rank;
    while (first > 0 && qp_stride_of(&split->shape, first - 1) < channels)
        first--;
    if (qp_stride_of(&split->shape, first - 1) != channels)
        return NULL;

    qp_shape shape = split->shape, parts = QP_SCALAR_SHAPE;
    int32_t within[QP_MAX_RANK] = { 0 }, rest[QP_MAX_RANK] = { 0 };
    qp_ir_append_axes(ir, &parts, &split->shape, first, rank);
    for (int axis = 0, next = first; axis < rank; axis++) {
        rest[axis] = op->params.order[axis];
        if (rest[axis] < first)
            continue;
        within[next - first] = rest[axis] - first;
        shape.dims[next] = op->out->shape.dims[axis];
        rest[axis] = next++;
    }
    if (memcmp(rest, op->params.order, (size_t)rank * sizeof *rest) == 0)
        return NULL;
    qp_ir_value *order = qp_ir_sequence(ir, QP_INT32, 0, 1, (double)channels);
    order = qp_ir_transpose(ir, qp_ir_reshape(ir, order, &parts), within);
    order = qp_ir_reshape(ir, order, &QP_VECTOR_SHAPE(channels));
    qp_ir_value *y = add_chain(ir, &c, add_permuted(ir, layer, layer->in[0], order), order);
    ir->provenance = op->provenance;
    return qp_ir_transpose(ir, qp_ir_reshape(ir, y, &shape), rest);
}

static lasting find_lasting(const qp_ir *ir)
{
    lasting values = { qp_new_array(ir->ctx, bool, ir->values.count), ir->values.count };
    bool *feeds_layer = qp_new_array(ir->ctx, bool, values.count);
    QP_EACH (output, ir->outputs)
        values.stays[output->value->id] = true;
    for (size_t i = ir->ops.count; i-- > 0;) {
        const qp_ir_op *op = ir->ops.items[i];
        bool folds = mixes_channels(op) ||
                     (is_by_channel(op) && op->out->readers == 1 && feeds_layer[op->out->id]);
        feeds_layer[op->in[0]->id] = folds;
        for (size_t slot = 0; slot < op->in_count; slot++)
            values.stays[op->in[slot]->id] |=
                !folds && (!copies_channels(op) || values.stays[op->out->id]);
    }
    return values;
}

void qp_fold_shuffles(qp_ir *ir)
{
    if (!QP_ANY(op, ir->ops, (*op)->code == QP_IR_TRANSPOSE))
        return;
    qp_ir_rewrite(ir, fold_into_producer);
    qp_ir_rewrite(ir, qp_ir_join_reshapes);
    lasting values = find_lasting(ir);
    ir->rule_data = &values;
    qp_ir_rewrite(ir, fold_into_reader);
    ir->rule_data = NULL;
}
