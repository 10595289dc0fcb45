/* RNN, GRU and LSTM, unrolled over their steps, which share the weights. */
#include "lib/onnx/ops/families.h"

#include "lib/base/wire.h"
#include "lib/ir/compose/axes.h"

/* The slots of the operands. */
enum { X, W, R, B, LENGTHS, INITIAL_H, INITIAL_C, PEEPHOLES };
enum { FORWARD, REVERSE, BIDIRECTIONAL };
enum { RNN, GRU, LSTM };

/* One direction of a layer. The states have a row for each member of the batch. */
typedef struct cell {
    qp_ir *ir;
    int64_t size;                /* of the state */
    qp_ir_value *weights, *bias; /* for the state, with the gates along the last axis */
    qp_ir_value *peepholes;      /* may be NULL, like the bias */
    const qp_ir_code *activations;
    float clip;
    bool resets_product; /* a GRU's linear_before_reset */
    qp_ir_value *h, *c;
} cell;

static qp_ir_value *gates(const cell *l, qp_ir_value *all, int64_t first, int64_t count)
{
    return qp_ir_slice_axis(l->ir, all, all->shape.rank - 1, first * l->size, count * l->size, 1);
}

static qp_ir_value *add(const cell *l, qp_ir_value *a, qp_ir_value *b)
{
    return b ? qp_ir_binary(l->ir, QP_IR_ADD, a, b) : a;
}

static qp_ir_value *times(const cell *l, qp_ir_value *a, qp_ir_value *b)
{
    return qp_ir_binary(l->ir, QP_IR_MUL, a, b);
}

static qp_ir_value *activate(const cell *l, int which, qp_ir_value *x)
{
    return l->activations[which] == QP_IR_CLAMP
               ? qp_ir_clamp(l->ir, x, (qp_interval){ 0, INFINITY })
               : qp_ir_unary(l->ir, l->activations[which], x);
}

static qp_ir_value *activate_gate(const cell *l, int which, qp_ir_value *x)
{
    if (isfinite(l->clip))
        x = qp_ir_with_number(l->ir, QP_IR_MINIMUM,
                              qp_ir_with_number(l->ir, QP_IR_MAXIMUM, x, -l->clip), l->clip);
    return activate(l, which, x);
}

/* What a state adds to some of the gates. */
static qp_ir_value *recur(const cell *l, qp_ir_value *state, int64_t first, int64_t count)
{
    qp_ir_value *y = qp_ir_binary(l->ir, QP_IR_DENSE, state, gates(l, l->weights, first, count));
    return add(l, y, l->bias ? gates(l, l->bias, first, count) : NULL);
}

/* Each takes the product of one step's input with its weights. */
static void rnn_step(cell *l, qp_ir_value *x)
{
    l->h = activate_gate(l, 0, add(l, x, recur(l, l->h, 0, 1)));
}

/* The gates are z, r and h. */
static void gru_step(cell *l, qp_ir_value *x)
{
    qp_ir_value *both = activate_gate(l, 0, add(l, gates(l, x, 0, 2), recur(l, l->h, 0, 2)));
    qp_ir_value *keep = gates(l, both, 0, 1), *reset = gates(l, both, 1, 1);
    qp_ir_value *past = l->resets_product ? times(l, reset, recur(l, l->h, 2, 1))
                                          : recur(l, times(l, reset, l->h), 2, 1);
    qp_ir_value *fresh = activate_gate(l, 1, add(l, gates(l, x, 2, 1), past));
    l->h = add(l, fresh, times(l, keep, qp_ir_binary(l->ir, QP_IR_SUB, l->h, fresh)));
}

static qp_ir_value *lstm_gate(const cell *l, qp_ir_value *sums, int64_t gate)
{
    qp_ir_value *seen = l->peepholes ? times(l, l->c, gates(l, l->peepholes, gate, 1)) : NULL;
    return activate_gate(l, 0, add(l, gates(l, sums, gate, 1), seen));
}

static void lstm_step(cell *l, qp_ir_value *x)
{
    enum { INPUT, OUTPUT, FORGET, CELL };
    qp_ir_value *sums = add(l, x, recur(l, l->h, 0, 4));
    qp_ir_value *fresh = activate_gate(l, 1, gates(l, sums, CELL, 1));
    fresh = times(l, lstm_gate(l, sums, INPUT), fresh);
    l->c = add(l, fresh, times(l, lstm_gate(l, sums, FORGET), l->c));
    qp_ir_value *gate = lstm_gate(l, sums, OUTPUT);
    l->h = times(l, gate, activate(l, 2, l->c));
}

static const struct kind {
    void (*step)(cell *l, qp_ir_value *x);
    int64_t gates;
    size_t activation_count;
    qp_ir_code activations[3];
} kinds[] = {
    [RNN] = { rnn_step, 1, 1, { QP_IR_TANH } },
    [GRU] = { gru_step, 3, 2, { QP_IR_LOGISTIC, QP_IR_TANH } },
    [LSTM] = { lstm_step, 4, 3, { QP_IR_LOGISTIC, QP_IR_TANH, QP_IR_TANH } },
};

/* Three for each direction. */
static void read_activations(qp_onnx_call *c, const struct kind *kind, size_t directions,
                             qp_ir_code codes[2][3])
{
    memcpy(codes[0], kind->activations, sizeof codes[0]);
    memcpy(codes[1], kind->activations, sizeof codes[1]);
    const qp_onnx_attribute *listed = qp_onnx_find(c, "activations", QP_ONNX_STRINGS);
    size_t i = 0;
    QP_EACH_FIELD (name, listed ? listed->bytes : QP_STR(""), QP_ONNX_STRINGS + 1) {
        qp_ir_code code = qp_str_is(name.bytes, "Sigmoid") ? QP_IR_LOGISTIC
                          : qp_str_is(name.bytes, "Tanh")  ? QP_IR_TANH
                          : qp_str_is(name.bytes, "Relu")  ? QP_IR_CLAMP
                                                           : QP_IR_NONE;
        qp_onnx_require_of(c, "activations", code && i < 2 * kind->activation_count);
        codes[i / kind->activation_count][i % kind->activation_count] = code;
        i++;
    }
    qp_onnx_require_of(c, "activations", !i || i >= directions * kind->activation_count);
}

/* What the operand has for one direction, without that axis. It must have this shape. */
static qp_ir_value *of_direction(qp_onnx_call *c, qp_view x, const qp_shape *shape,
                                 int64_t direction)
{
    qp_ir_require(c->ir, qp_shapes_equal(&x.shape, shape),
                  "its weights or its states do not fit its operand");
    return qp_view_value(
        c->ir, qp_view_remove_axes(c->ir, qp_view_slice(c->ir, x, 0, direction, 1, 1), 1));
}

/* NULL if the operand is absent. */
static qp_ir_value *parameter(qp_onnx_call *c, size_t slot, const qp_shape *shape,
                              int64_t direction)
{
    if (slot > R && !qp_onnx_has(c, slot))
        return NULL;
    qp_ir_value *y = of_direction(c, qp_view_of(qp_onnx_constant(c, slot)), shape, direction);
    return qp_ir_move_to_end(c->ir, y, 0);
}

/* With layout=1, the batch comes first in the input, in the states and in the results. */
static qp_view in_layout(qp_onnx_call *c, qp_view x)
{
    return qp_onnx_int(c, "layout", 0) ? qp_view_swap_axes(c->ir, x, 0, 1) : x;
}

static qp_ir_value *initial_state(qp_onnx_call *c, size_t slot, const qp_shape *shape,
                                  int64_t direction)
{
    qp_view x = qp_onnx_has(c, slot)
                    ? in_layout(c, qp_onnx_in_with_rank(c, slot, 3, 3))
                    : qp_view_expand(c->ir, qp_view_of(qp_ir_scalar(c->ir, QP_FLOAT32, 0)), shape);
    return of_direction(c, x, shape, direction);
}

static void require_full_lengths(qp_onnx_call *c, int64_t steps)
{
    qp_onnx_integers lengths = qp_onnx_ints(c, "sequence_lens", LENGTHS);
    QP_EACH (length, lengths)
        qp_ir_require(c->ir, *length == steps,
                      "its sequence_lens end a sequence early, which is not supported");
}

/* Returns the states of all steps, as [step, 1, batch, state]. */
static qp_view run_direction(qp_onnx_call *c, cell *l, qp_view x, int64_t direction,
                             int64_t directions, bool goes_back)
{
    qp_ir *ir = c->ir;
    const struct kind *kind = &kinds[c->row->variant];
    const int64_t steps = x.shape.dims[0], batch = x.shape.dims[1], width = kind->gates * l->size;
    qp_view inputs = qp_view_dense(
        ir, x, 2, parameter(c, W, QP_SHAPE(directions, width, x.shape.dims[2]), direction));
    l->weights = parameter(c, R, QP_SHAPE(directions, width, l->size), direction);
    qp_ir_value *biases = parameter(c, B, QP_SHAPE(directions, 2 * width), direction);
    if (biases)
        inputs.value = add(l, inputs.value, gates(l, biases, 0, kind->gates));
    l->bias = biases ? gates(l, biases, kind->gates, kind->gates) : NULL;
    l->h = initial_state(c, INITIAL_H, QP_SHAPE(directions, batch, l->size), direction);
    if (c->row->variant == LSTM) {
        l->c = initial_state(c, INITIAL_C, QP_SHAPE(directions, batch, l->size), direction);
        l->peepholes = parameter(c, PEEPHOLES, QP_SHAPE(directions, 3 * l->size), direction);
    }
    qp_ir_values states = { qp_new_array(ir->ctx, qp_ir_value *, steps), (size_t)steps,
                            (size_t)steps };
    for (int64_t i = 0; i < steps; i++) {
        int64_t step = goes_back ? steps - 1 - i : i;
        kind->step(l, qp_view_value(ir, qp_view_remove_axes(
                                            ir, qp_view_slice(ir, inputs, 0, step, 1, 1), 1)));
        states.items[step] = l->h;
    }
    return qp_view_reshape(ir, qp_view_of(qp_ir_concat(ir, states, 0)),
                           QP_SHAPE(steps, 1, batch, l->size));
}

static qp_view recurrent(qp_onnx_call *c)
{
    qp_ir *ir = c->ir;
    qp_view x = in_layout(c, qp_onnx_in_with_rank(c, X, 3, 3));
    int order = qp_onnx_choice(c, "direction", "forward reverse bidirectional");
    int64_t size = qp_onnx_in_with_rank(c, R, 3, 3).shape.dims[2];
    size_t directions = order == BIDIRECTIONAL ? 2 : 1;
    qp_onnx_require_of(c, "hidden_size", qp_onnx_int(c, "hidden_size", size) == size);
    qp_onnx_require_of(c, "input_forget", !qp_onnx_int(c, "input_forget", 0));
    float clip = qp_onnx_float(c, "clip", INFINITY);
    qp_onnx_require_of(c, "clip", clip > 0);
    require_full_lengths(c, x.shape.dims[0]);
    qp_ir_code activations[2][3];
    read_activations(c, &kinds[c->row->variant], directions, activations);

    qp_view y[2], h[2], cells[2];
    for (size_t d = 0; d < directions; d++) {
        cell l = { ir, size, .activations = activations[d], .clip = clip,
                   .resets_product =
                       c->row->variant == GRU && qp_onnx_int(c, "linear_before_reset", 0) };
        y[d] = run_direction(c, &l, x, (int64_t)d, (int64_t)directions, order == REVERSE || d == 1);
        h[d] = qp_view_insert_axis(ir, qp_view_of(l.h), 0);
        cells[d] = qp_view_insert_axis(ir, qp_view_of(l.c ? l.c : l.h), 0);
        /* The directions lie side by side in each row, which is how the next layer reads them. */
        y[d] = qp_view_swap_axes(
            ir, qp_view_of(qp_view_value(ir, qp_view_swap_axes(ir, y[d], 1, 2))), 1, 2);
    }
    qp_view all = qp_view_concat(ir, (qp_views){ y, directions, 2 }, 1);
    qp_onnx_give(c, qp_onnx_int(c, "layout", 0)
                        ? qp_view_transpose(ir, all, (int32_t[]){ 2, 0, 1, 3 })
                        : all);
    qp_onnx_give(c, in_layout(c, qp_view_concat(ir, (qp_views){ h, directions, 2 }, 0)));
    if (c->row->variant == LSTM)
        qp_onnx_give(c, in_layout(c, qp_view_concat(ir, (qp_views){ cells, directions, 2 }, 0)));
    return QP_ONNX_GIVEN;
}

const qp_onnx_row qp_onnx_recurrent_rows[] = {
    { "RNN", recurrent, QP_ONNX_LAYER, .variant = RNN },
    { "GRU", recurrent, QP_ONNX_LAYER, .variant = GRU },
    { "LSTM", recurrent, QP_ONNX_LAYER, .variant = LSTM },
    { 0 },
};
