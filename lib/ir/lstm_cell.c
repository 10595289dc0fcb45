#include "lib/ir/lstm_cell.h"

typedef struct finder {
    const qp_ir *ir;
    qp_lstm_cell *cell;
    const qp_ir_value *state; /* the hidden state that a step starts with */
    size_t gate;
    int visits_left;
} finder;

static const qp_ir_op *made_by(const qp_ir_value *x, qp_ir_code code)
{
    const qp_ir_op *op = qp_ir_made_by(qp_ir_before_reshapes(x), code);
    return op && op->steps && qp_interval_equal(op->clamp, QP_UNBOUNDED) ? op : NULL;
}

/* Whether it has a row for each member of the batch. */
static bool is_batch(const finder *f, const qp_ir_value *x)
{
    return x->count == f->cell->batch * qp_ir_channels(x);
}

/* Adds the rows of a layer's weights from `row`, which meet this part of its operand. */
static bool add_weights(finder *f, const qp_ir_op *layer, size_t column, const qp_ir_value *part,
                        size_t row)
{
    qp_lstm_cell *c = f->cell;
    const qp_ir_op *concat = made_by(part, QP_IR_CONCAT), *source = made_by(part, QP_IR_ROW);
    size_t width = qp_ir_channels(part);
    if (f->visits_left-- <= 0 || !is_batch(f, part))
        return false;
    if (concat && is_batch(f, concat->out) && concat->params.axis == concat->out->shape.rank - 1) {
        for (size_t slot = 0; slot < concat->in_count; row += qp_ir_channels(concat->in[slot++]))
            if (!add_weights(f, layer, column, concat->in[slot], row))
                return false;
        return true;
    }
    if (source && !c->row) {
        c->row = source;
        c->features = width;
        c->weights = qp_new_array(f->ir->ctx, float, (QP_LSTM_GATES * c->units * width));
    }
    if (qp_ir_before_reshapes(part) != f->state && !(source && source == c->row))
        return false;
    size_t columns = qp_ir_channels(layer->out);
    const float *from = (const float *)layer->in[1]->data + row * columns + column;
    float *to = (source ? c->weights : c->recurrent_weights) + f->gate * c->units * width;
    for (size_t i = 0; i < width; i++)
        for (size_t unit = 0; unit < c->units; unit++)
            to[unit * width + i] += from[i * columns + unit];
    qp_spend(f->ir->ctx, width * c->units);
    return true;
}

static bool add_bias(const finder *f, const qp_ir_value *bias, size_t column)
{
    float *to = f->cell->biases + f->gate * f->cell->units;
    if (bias->count != qp_ir_channels(bias))
        return false;
    for (size_t unit = 0; unit < f->cell->units; unit++)
        to[unit] += ((const float *)bias->data)[bias->count > 1 ? column + unit : 0];
    return true;
}

/* Adds to the gate what gives the channels of `x` from `column`. */
static bool add_term(finder *f, const qp_ir_value *x, size_t column)
{
    if (x->data)
        return add_bias(f, x, column);
    const qp_ir_op *op = x->producer;
    if (f->visits_left-- <= 0 || !op || !op->steps || !qp_interval_equal(op->clamp, QP_UNBOUNDED) ||
        !is_batch(f, x) || column + f->cell->units > qp_ir_channels(x))
        return false;
    int last = x->shape.rank - 1;
    bool keeps_order = true;
    switch (op->code) {
    case QP_IR_RESHAPE:
        return add_term(f, op->in[0], column);
    case QP_IR_ADD:
        return add_term(f, op->in[0], column) && add_term(f, op->in[1], column);
    case QP_IR_SLICE:
        for (int axis = 0; axis <= last; axis++)
            keeps_order &= op->params.slice.stride[axis] == 1;
        return keeps_order && add_term(f, op->in[0], column + (size_t)op->params.slice.start[last]);
    case QP_IR_DENSE:
        return !op->in[1]->trained_bits && add_weights(f, op, column, op->in[0], 0) &&
               (op->in_count < 3 || add_bias(f, op->in[2], column));
    default:
        return false;
    }
}

/* Whether `x` is this activation of a sum, which it then takes for the gate. The activation may
 * have been applied to several gates at once. */
static bool find_gate(finder *f, const qp_ir_value *x, qp_ir_code activation, size_t gate)
{
    const qp_ir_op *slice = made_by(x, QP_IR_SLICE);
    const qp_ir_op *op = made_by(slice ? slice->in[0] : x, activation);
    if (!op || x->count != f->state->count || !is_batch(f, x) ||
        (slice && !(is_batch(f, slice->out) && is_batch(f, slice->in[0]))))
        return false;
    for (int axis = 0; slice && axis < slice->out->shape.rank; axis++)
        if (slice->params.slice.stride[axis] != 1)
            return false;
    f->gate = gate;
    return add_term(f, op->in[0],
                    slice ? (size_t)slice->params.slice.start[slice->out->shape.rank - 1] : 0);
}

/* The operands of an op that commutes and does not broadcast. */
static bool split(const qp_ir_value *x, qp_ir_code code, const qp_ir_value *operands[2])
{
    const qp_ir_op *op = made_by(x, code);
    if (!op || op->in[0]->count != op->out->count || op->in[1]->count != op->out->count)
        return false;
    operands[0] = op->in[0];
    operands[1] = op->in[1];
    return true;
}

/* Of a product, the factor that this op made and the other one. */
static bool split_product(const qp_ir_value *x, qp_ir_code code, const qp_ir_value **own,
                          const qp_ir_value **other)
{
    const qp_ir_value *factors[2];
    if (!split(x, QP_IR_MUL, factors))
        return false;
    bool is_second = made_by(factors[1], code);
    *own = factors[is_second];
    *other = factors[!is_second];
    return made_by(*own, code);
}

static bool starts_as_zeros(const qp_ir *ir, const qp_ir_value *state)
{
    const qp_ir_value *first = state->producer->in[0];
    return qp_ir_is_real(first) && first->data &&
           qp_interval_equal(ir->simd->extremes(first->data, first->count), (qp_interval){ 0, 0 });
}

bool qp_find_lstm_cell(const qp_ir *ir, const qp_ir_op *repeat, qp_lstm_cell *cell)
{
    enum { MOST_VISITS = 256 };
    if (repeat->in_count != 5 || !starts_as_zeros(ir, repeat->in[1]) ||
        !starts_as_zeros(ir, repeat->in[3]))
        return false;
    /* Each state is followed by its next value. */
    qp_ir_value *const *h = repeat->in + (made_by(repeat->in[2], QP_IR_MUL) ? 1 : 3);
    qp_ir_value *const *c = repeat->in + (h == repeat->in + 1 ? 3 : 1);
    const qp_ir_value *terms[2], *squashed, *old_cell, *gates[QP_LSTM_GATES];
    if (!split_product(h[1], QP_IR_TANH, &squashed, &gates[QP_LSTM_OUTPUT_GATE]) ||
        qp_ir_before_reshapes(made_by(squashed, QP_IR_TANH)->in[0]) !=
            qp_ir_before_reshapes(c[1]) ||
        !split(c[1], QP_IR_ADD, terms))
        return false;
    size_t kept = !split_product(terms[0], QP_IR_CARRY, &old_cell, &gates[QP_LSTM_FORGET_GATE]);
    if (!split_product(terms[kept], QP_IR_CARRY, &old_cell, &gates[QP_LSTM_FORGET_GATE]) ||
        qp_ir_before_reshapes(old_cell) != c[0] ||
        !split_product(terms[!kept], QP_IR_TANH, &gates[QP_LSTM_CANDIDATE],
                       &gates[QP_LSTM_INPUT_GATE]))
        return false;

    size_t units = qp_ir_channels(h[0]);
    *cell = (qp_lstm_cell){ .hidden = qp_ir_before_reshapes(h[1]),
                            .cell = qp_ir_before_reshapes(c[1]),
                            .batch = h[0]->count / units,
                            .units = units,
                            .recurrent_weights =
                                qp_new_array(ir->ctx, float, (QP_LSTM_GATES * units * units)),
                            .biases = qp_new_array(ir->ctx, float, (QP_LSTM_GATES * units)) };
    finder f = { ir, cell, h[0], .visits_left = MOST_VISITS };
    bool is_found = true;
    for (size_t gate = 0; is_found && gate < QP_LSTM_GATES; gate++)
        is_found = find_gate(&f, gates[gate],
                             gate == QP_LSTM_CANDIDATE ? QP_IR_TANH : QP_IR_LOGISTIC, gate);
    if (!is_found || !cell->row)
        qp_lstm_cell_release(ir, cell);
    return is_found && cell->row;
}

void qp_lstm_cell_release(const qp_ir *ir, const qp_lstm_cell *cell)
{
    size_t row_size = QP_LSTM_GATES * cell->units * sizeof(float);
    qp_release(ir->ctx, cell->weights, row_size * cell->features);
    qp_release(ir->ctx, cell->recurrent_weights, row_size * cell->units);
}
