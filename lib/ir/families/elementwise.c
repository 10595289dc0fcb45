#include "lib/ir/families/elementwise.h"

#include "lib/kernels/elements.h"
#include "lib/kernels/walk.h"

/* The operands from `first_alike` on must have one type, which is the result's. */
static void broadcast_operands(qp_ir *ir, const qp_ir_op *op, size_t first_alike,
                               qp_ir_type *result)
{
    *result = (qp_ir_type){ op->in[first_alike]->dtype, QP_SCALAR_SHAPE, NULL };
    for (size_t i = 0; i < op->in_count; i++) {
        qp_ir_require(ir, qp_broadcast_shapes(&result->shape, &op->in[i]->shape),
                      "the shapes of its operands do not broadcast");
        /* A quantized leaky ReLU keeps its slope in float. */
        qp_ir_require(ir,
                      i < first_alike || op->in[i]->dtype == result->dtype ||
                          qp_ir_is_quantized(op->in[0]),
                      "its operands differ in type");
    }
}

void qp_ir_elementwise_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    broadcast_operands(ir, op, 0, result);
    qp_ir_require(ir, result->dtype != QP_BOOL || qp_ir_has(op, QP_IR_COPIES),
                  "it does arithmetic on truth values");
}

void qp_ir_logical_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    broadcast_operands(ir, op, 0, result);
}

void qp_ir_comparison_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    broadcast_operands(ir, op, 0, result);
    result->dtype = QP_BOOL;
}

void qp_ir_select_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    qp_ir_require(ir, op->in[0]->dtype == QP_BOOL, "its condition is not of type bool");
    broadcast_operands(ir, op, 1, result);
}

/* The result has the operand's shape, and the type that the draft gives it. */
void qp_ir_same_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    (void)ir;
    result->shape = op->in[0]->shape;
}

static void run_span(const qp_simd *simd, qp_ir_code code, const qp_span *s)
{
    const qp_ir_info *info = &qp_ir_table[code];
    if (info->span) {
        simd->span[info->span](s);
        return;
    }
    for (size_t i = 0; i < s->count; i++)
        s->out[i] =
            qp_clamp((float)info->formula(s->in[0][i * s->steps[0]], s->in[1][i * s->steps[1]],
                                          s->in[2][i * s->steps[2]]),
                     s->clamp);
}

/* An op with fewer than three operands gets its first one again. */
static size_t operand_at(const qp_ir_op *op, size_t slot)
{
    return slot < op->in_count ? slot : 0;
}

static void check_fit(qp_ir_call *call, size_t index, double number)
{
    if (call->op->params.must_fit && qp_ir_get(call->op->out, call->out, index) != trunc(number))
        call->fault =
            "meets an integer outside int32, the widest type that TensorFlow Lite has for that op";
}

static void set_element(qp_ir_call *call, size_t index, double number)
{
    qp_ir_set(call->op->out, call->out, index, number);
    check_fit(call, index, number);
}

static void set_integer(qp_ir_call *call, size_t index, int64_t whole)
{
    ((int64_t *)call->out)[index] = qp_wrap_integer(call->op->out->dtype, whole);
    check_fit(call, index, (double)whole);
}

static void run_integer_row(qp_ir_call *call, const qp_walk *w)
{
    const qp_ir_op *op = call->op;
    const qp_ir_info *info = qp_ir_info_of(op);
    /* The indices into a table are such sums, and as many as the elements of a layer's result. */
    if (op->code == QP_IR_ADD && op->out->dtype == QP_INT32 && !op->params.must_fit) {
        const int64_t *a = (const int64_t *)call->in[0] + w->offsets[1],
                      *b = (const int64_t *)call->in[1] + w->offsets[2];
        int64_t *sums = (int64_t *)call->out + w->offsets[0];
        for (int64_t i = 0; i < (int64_t)w->length; i++)
            sums[i] = (int32_t)(a[i * w->steps[1]] + b[i * w->steps[2]]);
        return;
    }
    for (int64_t i = 0; i < (int64_t)w->length; i++) {
        size_t index = (size_t)(w->offsets[0] + i), at[3];
        for (size_t slot = 0; slot < 3; slot++)
            at[slot] = (size_t)(w->offsets[slot + 1] + i * w->steps[slot + 1]);
        if (info->exact) {
            const int64_t *a = call->in[0], *b = call->in[1];
            set_integer(call, index, info->exact(a[at[0]], b[at[1]]));
            continue;
        }
        double x[3];
        for (size_t slot = 0; slot < 3; slot++)
            x[slot] =
                qp_ir_get(op->in[operand_at(op, slot)], call->in[operand_at(op, slot)], at[slot]);
        double result = info->formula(x[0], x[1], x[2]);
        if (result < call->clamp.low || result > call->clamp.high)
            result = result < call->clamp.low ? call->clamp.low : call->clamp.high;
        set_element(call, index, result);
    }
}

void qp_ir_elementwise_run(qp_ir_call *call)
{
    const qp_ir_op *op = call->op;
    qp_walk w = { .shape = op->out->shape };
    qp_broadcast_strides(&w.shape, w.shape.rank, w.strides[0]);
    for (size_t slot = 0; slot < op->in_count; slot++)
        qp_broadcast_strides(&op->in[slot]->shape, w.shape.rank, w.strides[slot + 1]);
    bool has_integers = qp_ir_is_integer(op->in[op->in_count - 1]);

    for (bool more = qp_walk_start(&w); more; more = qp_walk_next(&w)) {
        if (has_integers) {
            run_integer_row(call, &w);
            continue;
        }
        qp_span span = { .out = (float *)call->out + w.offsets[0],
                         .count = w.length,
                         .clamp = call->clamp };
        for (size_t slot = 0; slot < 3; slot++) {
            span.in[slot] = (const float *)call->in[operand_at(op, slot)] + w.offsets[slot + 1];
            span.steps[slot] = (size_t)w.steps[slot + 1];
        }
        run_span(call->simd, op->code, &span);
    }
}

/* As in the runtime, it casts a quantized value's code, and not the number that it stands for. */
void qp_ir_cast_run(qp_ir_call *call)
{
    const qp_ir_value *from = call->op->in[0], *to = call->op->out;
    double shift = from->quantization.zero_point - to->quantization.zero_point;
    if (qp_ir_is_real(to) && !call->op->params.must_fit) {
        for (size_t i = 0; i < to->count; i++)
            ((float *)call->out)[i] = (float)(qp_ir_get(from, call->in[0], i) + shift);
        return;
    }
    if (qp_ir_is_quantized(from) && to->dtype == QP_INT32) {
        for (size_t i = 0, count = to->count; i < count; i++)
            ((int64_t *)call->out)[i] = (int32_t)(((const float *)call->in[0])[i] + (float)shift);
        return;
    }
    for (size_t i = 0; i < to->count; i++)
        if (qp_ir_is_integer(from) && qp_ir_is_integer(to))
            set_integer(call, i, ((const int64_t *)call->in[0])[i]);
        else
            set_element(call, i, qp_ir_get(from, call->in[0], i) + shift);
}

void qp_ir_apply_steps(const qp_simd *simd, const qp_ir_step *steps, size_t step_count,
                       const float *in, size_t count, float *out)
{
    enum { BLOCK = 128 };
    float results[QP_IR_MOST_STEPS][BLOCK];
    for (size_t first = 0; first < count; first += BLOCK) {
        for (size_t i = 0; i < step_count; i++) {
            qp_span span = { .out = i + 1 < step_count ? results[i] : out + first,
                             .count = count - first < BLOCK ? count - first : BLOCK,
                             .clamp = steps[i].clamp };
            for (size_t slot = 0; slot < 3; slot++) {
                size_t from = steps[i].operands[slot];
                span.steps[slot] = from == 0 || steps[from - 1].code;
                span.in[slot] = from == 0          ? in + first
                                : span.steps[slot] ? results[from - 1]
                                                   : &steps[from - 1].constant;
            }
            if (steps[i].code)
                run_span(simd, steps[i].code, &span);
        }
    }
}

void qp_ir_apply(const qp_simd *simd, const qp_ir_op *op, const float *in, size_t count, float *out)
{
    if (op->code == QP_IR_FUNCTION) {
        qp_ir_apply_steps(simd, op->params.function.steps, op->params.function.count, in, count,
                          out);
        return;
    }
    qp_span span = { .out = out, .count = count, .clamp = op->clamp };
    for (size_t slot = 0; slot < 3; slot++) {
        const qp_ir_value *operand = op->in[operand_at(op, slot)];
        span.in[slot] = operand->data ? operand->data : in;
        span.steps[slot] = !operand->data;
    }
    run_span(simd, op->code, &span);
}

void qp_ir_function_run(qp_ir_call *call)
{
    enum { POLLED = 1 << 18 };
    size_t count = call->op->out->count;
    for (size_t first = 0; first < count && (!first || !qp_must_stop(call->ctx)); first += POLLED)
        qp_ir_apply(call->simd, call->op, (const float *)call->in[0] + first,
                    count - first < POLLED ? count - first : POLLED, (float *)call->out + first);
}

void qp_ir_fake_quant_run(qp_ir_call *call)
{
    float step = call->op->params.fake.step;
    call->simd->round(call->in[0], call->op->out->count, step, call->op->params.fake.codes, step,
                      call->out);
}
