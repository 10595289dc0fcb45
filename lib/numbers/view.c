#include "lib/numbers/view.h"

#include "lib/numbers/kernels.h"

enum { PART = 1 << 18 }; /* elements for one task */

/* Visits two views of one shape together, a row of the last axis at a time. */
typedef struct walk {
    qp_view a, b;
    int64_t count, a_stride, b_stride;
    void (*visit)(const struct walk *w, const char *a, const char *b, int64_t at, int64_t count);
    qp_formula *formula;
    char *out;
} walk;

qp_view qp_view_of(const qp_value *value)
{
    qp_view view = { value->data.data, value->dtype, value->shape, { 0 } };
    int64_t stride = (int64_t)qp_dtype_size(value->dtype);
    for (int axis = view.shape.rank - 1; axis >= 0; axis--) {
        view.strides[axis] = stride;
        stride *= view.shape.dims[axis];
    }
    return view;
}

void qp_view_slice(qp_view *view, int axis, int64_t start, int64_t count, int64_t stride)
{
    view->data += start * view->strides[axis];
    view->strides[axis] *= count > 1 ? stride : 1;
    view->shape.dims[axis] = count;
}

bool qp_view_broadcast(qp_view *view, const qp_shape *shape)
{
    int added = shape->rank - view->shape.rank;
    for (int axis = shape->rank - 1; axis >= 0 && added >= 0; axis--) {
        int64_t size = axis < added ? 1 : view->shape.dims[axis - added];
        if (size != 1 && size != shape->dims[axis])
            return false;
        view->strides[axis] = size == 1 ? 0 : view->strides[axis - added];
    }
    view->shape = *shape;
    return added >= 0;
}

/* Makes rows as long as they can be, by joining axes that follow each other in both views. */
static walk start_walk(const qp_view *a, const qp_view *b)
{
    walk w = { .a = *a, .b = *b, .count = qp_shape_count(&a->shape) };
    int last = 0;
    w.a.shape.dims[0] = 1;
    for (int axis = 0; axis < a->shape.rank; axis++) {
        int64_t size = a->shape.dims[axis];
        if (size == 1)
            continue;
        bool joins = w.a.shape.dims[last] == 1 || (w.a_stride == a->strides[axis] * size &&
                                                   w.b_stride == b->strides[axis] * size);
        if (!joins)
            w.a.shape.dims[++last] = 1;
        w.a.shape.dims[last] *= size;
        w.a_stride = w.a.strides[last] = a->strides[axis];
        w.b_stride = w.b.strides[last] = b->strides[axis];
    }
    w.a.shape.rank = last + 1;
    return w;
}

static void walk_part(void *argument, size_t part)
{
    const walk *w = argument;
    int64_t at = (int64_t)part * PART, end = w->count - at < PART ? w->count : at + PART;
    int64_t row = w->a.shape.dims[w->a.shape.rank - 1];
    while (at < end) {
        const char *a = w->a.data, *b = w->b.data;
        int64_t rest = at, count = row - at % row < end - at ? row - at % row : end - at;
        for (int axis = w->a.shape.rank - 1; axis >= 0; rest /= w->a.shape.dims[axis--]) {
            a += rest % w->a.shape.dims[axis] * w->a.strides[axis];
            b += rest % w->a.shape.dims[axis] * w->b.strides[axis];
        }
        w->visit(w, a, b, at, count);
        at += count;
    }
}

static size_t count_parts(const walk *w)
{
    return (size_t)((w->count + PART - 1) / PART);
}

static void copy_row(const walk *w, const char *a, const char *b, int64_t at, int64_t count)
{
    (void)b;
    int64_t size = (int64_t)qp_dtype_size(w->a.dtype);
    if (w->a_stride == size)
        memcpy(w->out + at * size, a, (size_t)(count * size));
    else
        for (int64_t i = 0; i < count; i++)
            memcpy(w->out + (at + i) * size, a + i * w->a_stride, (size_t)size);
}

void qp_view_copy(qp_ctx *ctx, const qp_view *view, char *out)
{
    walk w = start_walk(view, view);
    w.visit = copy_row;
    w.out = out;
    qp_for_each(ctx, walk_part, &w, count_parts(&w));
}

double qp_product(double a, double b)
{
    return a * b;
}

static void combine_row(const walk *w, const char *a, const char *b, int64_t at, int64_t count)
{
    const int64_t size = sizeof(float);
    char *out = w->out + at * size;
    if (w->formula == qp_product && w->a_stride == size && (w->b_stride == size || !w->b_stride)) {
        qp_best_kernels()->multiply(a, (size_t)count, b, w->b_stride != 0, out);
        return;
    }
    for (int64_t i = 0; i < count; i++, a += w->a_stride, b += w->b_stride)
        qp_store_float(out, (size_t)i, (float)w->formula(qp_load_float(a, 0), qp_load_float(b, 0)));
}

void qp_view_combine(qp_ctx *ctx, const qp_view *a, const qp_view *b, qp_formula *formula,
                     char *out)
{
    walk w = start_walk(a, b);
    if (formula == qp_product && w.a_stride == 0)
        w = start_walk(b, a);
    w.visit = combine_row;
    w.formula = formula;
    w.out = out;
    qp_for_each(ctx, walk_part, &w, count_parts(&w));
}

static void reduce_row(const walk *w, const char *a, const char *b, int64_t at, int64_t count)
{
    (void)at;
    for (int64_t i = 0; i < count; i++) {
        double *total = (void *)(b + i * w->b_stride);
        *total = w->formula(*total, qp_load_float(a + i * w->a_stride, 0));
    }
}

void qp_view_reduce(const qp_view *view, const qp_view *totals, qp_formula *formula)
{
    walk w = start_walk(view, totals);
    w.visit = reduce_row;
    w.formula = formula;
    for (size_t part = 0; part < count_parts(&w); part++)
        walk_part(&w, part);
}
