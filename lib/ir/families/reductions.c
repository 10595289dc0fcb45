#include "lib/ir/families/reductions.h"

#include "lib/kernels/walk.h"

void qp_ir_reduce_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    (void)ir;
    result->shape = op->in[0]->shape;
    for (int axis = 0; axis < result->shape.rank; axis++)
        if (op->params.axes >> axis & 1)
            result->shape.dims[axis] = 1;
}

void qp_ir_reduce_prepare(const qp_ir *ir, const qp_ir_op *op, qp_ir_prepared *prepared)
{
    (void)ir;
    prepared->scratch_size = op->out->count * sizeof(double);
}

const double *qp_ir_accumulate(const qp_ir_call *call)
{
    const qp_ir_op *op = call->op;
    const qp_ir_info *info = qp_ir_info_of(op);
    double *totals = call->scratch;
    for (size_t i = 0; i < op->out->count; i++)
        totals[i] = info->start;
    qp_walk w = { .shape = op->in[0]->shape };
    qp_broadcast_strides(&op->out->shape, w.shape.rank, w.strides[0]);
    qp_broadcast_strides(&w.shape, w.shape.rank, w.strides[1]);
    bool adds_floats =
        info->formula == qp_ir_table[QP_IR_ADD].formula && !qp_ir_is_integer(op->in[0]);

    for (bool more = qp_walk_start(&w); more; more = qp_walk_next(&w)) {
        double *total = totals + w.offsets[0];
        const float *row = (const float *)call->in[0] + w.offsets[1];
        if (adds_floats && w.steps[0])
            for (size_t i = 0; i < w.length; i++)
                total[i] += row[i];
        else if (adds_floats)
            *total += call->simd->sum(row, w.length);
        else
            for (size_t i = 0; i < w.length; i++, total += w.steps[0])
                *total = info->formula(
                    *total, qp_ir_get(op->in[0], call->in[0], (size_t)w.offsets[1] + i), 0);
    }
    return totals;
}

void qp_ir_reduce_run(qp_ir_call *call)
{
    const qp_ir_op *op = call->op;
    const double *totals = qp_ir_accumulate(call);
    double divisor =
        qp_ir_has(op, QP_IR_AVERAGES) ? (double)op->in[0]->count / (double)op->out->count : 1;
    for (size_t i = 0; i < op->out->count; i++)
        qp_ir_set(op->out, call->out, i, totals[i] / divisor);
}

void qp_ir_arg_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    const qp_shape *from = &op->in[0]->shape;
    qp_ir_require(ir, from->dims[op->params.axis] > 0, "its axis is empty");
    result->shape = QP_SCALAR_SHAPE;
    qp_ir_append_axes(ir, &result->shape, from, 0, op->params.axis);
    qp_ir_append_axes(ir, &result->shape, from, op->params.axis + 1, from->rank);
}

/* The formula is true if its second operand beats its first. */
void qp_ir_arg_run(qp_ir_call *call)
{
    const qp_ir_op *op = call->op;
    const qp_ir_value *x = op->in[0];
    size_t length = (size_t)x->shape.dims[op->params.axis];
    size_t inner = qp_shape_product(&x->shape, op->params.axis + 1, x->shape.rank);
    for (size_t i = 0; i < op->out->count; i++) {
        size_t first = i / inner * length * inner + i % inner, best = 0;
        for (size_t j = 1; j < length; j++)
            if (qp_ir_info_of(op)->formula(qp_ir_get(x, call->in[0], first + best * inner),
                                           qp_ir_get(x, call->in[0], first + j * inner), 0) != 0)
                best = j;
        ((int64_t *)call->out)[i] = (int64_t)best;
    }
}

void qp_ir_top_k_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    int last = op->in[0]->shape.rank - 1;
    int64_t wanted = result->shape.dims[last];
    qp_ir_require(ir, wanted > 0 && wanted <= op->in[0]->shape.dims[last],
                  "it asks for no elements, or for more than there are");
    result->next = qp_clone(ir->ctx, (qp_ir_type){ QP_INT32, result->shape, NULL });
}

/* The indices of one row's best elements, as a heap with the worst of them first. */
typedef struct ranking {
    const qp_ir_value *x;
    const void *row;
    int64_t *heap;
} ranking;

/* Of equal values, the first is the better. */
static bool is_worse(const ranking *r, int64_t a, int64_t b)
{
    double first = qp_ir_get(r->x, r->row, (size_t)a), second = qp_ir_get(r->x, r->row, (size_t)b);
    return first < second || (first == second && a > b);
}

/* Puts an index at `place`, or as far below it as it belongs. */
static void sift_down(const ranking *r, size_t size, size_t place, int64_t index)
{
    for (size_t child; (child = 2 * place + 1) < size; place = child) {
        child += child + 1 < size && is_worse(r, r->heap[child + 1], r->heap[child]);
        if (!is_worse(r, r->heap[child], index))
            break;
        r->heap[place] = r->heap[child];
    }
    r->heap[place] = index;
}

static void rank_row(const ranking *r, size_t length, size_t wanted)
{
    for (size_t i = wanted; i-- > 0;)
        sift_down(r, wanted, i, (int64_t)i);
    for (size_t i = wanted; i < length; i++)
        if (is_worse(r, r->heap[0], (int64_t)i))
            sift_down(r, wanted, 0, (int64_t)i);
    for (size_t size = wanted - 1; size > 0; size--) {
        int64_t last = r->heap[size];
        r->heap[size] = r->heap[0];
        sift_down(r, size, 0, last);
    }
}

void qp_ir_top_k_run(qp_ir_call *call)
{
    const qp_ir_value *x = call->op->in[0];
    size_t length = qp_ir_channels(x), wanted = qp_ir_channels(call->op->out);
    int64_t *best = memset(call->further_out[0], 0, call->op->out->count * sizeof *best);
    uint64_t steps = 0;
    for (size_t first = 0; first < x->count; first += length, best += wanted) {
        rank_row(&(ranking){ x, (const char *)call->in[0] + first * qp_ir_element_size(x), best },
                 length, wanted);
        if (qp_ir_stops_after(call, length, &steps))
            break;
    }
    const int64_t *index = call->further_out[0];
    size_t size = qp_ir_element_size(x);
    char *out = call->out;
    for (size_t first = 0; first < x->count; first += length)
        for (size_t i = 0; i < wanted; i++, out += size)
            memcpy(out, (const char *)call->in[0] + (first + (size_t)*index++) * size, size);
}

void qp_ir_cumsum_run(qp_ir_call *call)
{
    const qp_ir_value *x = call->op->in[0];
    int axis = call->op->params.axis;
    size_t inner = qp_shape_product(&x->shape, axis + 1, x->shape.rank);
    for (size_t i = 0; i < x->count; i++) {
        bool is_first = i / inner % (size_t)x->shape.dims[axis] == 0;
        double before = is_first ? 0 : qp_ir_get(x, call->out, i - inner);
        qp_ir_set(x, call->out, i, before + qp_ir_get(x, call->in[0], i));
    }
}

void qp_ir_normalize_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    qp_ir_require(ir, op->in[0]->shape.rank > 0 && !qp_ir_is_integer(op->in[0]),
                  "its operand has no axis of real numbers");
    result->shape = op->in[0]->shape;
}

void qp_softmax_row(const qp_simd *simd, const float *in, size_t count, float *out)
{
    simd->exponentials(in, count, out);
    float total = (float)simd->sum(out, count);
    simd->span[QP_SPAN_DIVIDE](&(qp_span){ { out, &total }, { 1 }, out, count, QP_UNBOUNDED });
}

/* `out` is not `in`. */
static void log_softmax_row(const qp_simd *simd, const float *in, size_t count, float *out)
{
    float top = simd->exponentials(in, count, out), offset = (float)log(simd->sum(out, count));
    for (size_t i = 0; i < count; i++)
        out[i] = in[i] - top - offset;
}

static void l2_normalize_row(const qp_simd *simd, const float *in, size_t count, float *out)
{
    (void)simd;
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += (double)in[i] * in[i];
    double length = sqrt(fmax(total, 1e-12));
    for (size_t i = 0; i < count; i++)
        out[i] = (float)(in[i] / length);
}

void qp_ir_normalize_run(qp_ir_call *call)
{
    static void (*const rows[QP_IR_COUNT])(const qp_simd *, const float *, size_t,
                                           float *) = { [QP_IR_SOFTMAX] = qp_softmax_row,
                                                        [QP_IR_LOG_SOFTMAX] = log_softmax_row,
                                                        [QP_IR_L2_NORMALIZE] = l2_normalize_row };
    size_t length = qp_ir_channels(call->op->out);
    for (size_t first = 0; first < call->op->out->count; first += length)
        rows[call->op->code](call->simd, (const float *)call->in[0] + first, length,
                             (float *)call->out + first);
}
