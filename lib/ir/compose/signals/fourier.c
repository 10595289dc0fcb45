#include "lib/ir/compose/signals/fourier.h"

#include "lib/ir/compose/axes.h"

#include <sys/param.h>

/* In elements: the matrix from which on two stages are used, and the largest of either stage. */
enum { LARGE_MATRIX = 1 << 16, LARGEST_MATRIX = 1 << 23 };

typedef struct transform {
    int64_t length, bins;
    double sign, factor; /* of the exponent, and of the result */
} transform;

/* factor * exp(sign * 2 pi i * row * column / length). Whole quarter turns give exact zeros. */
static qp_complex roots_of_unity(qp_ir *ir, int64_t rows, transform t)
{
    qp_complex m = { qp_ir_new_constant(ir, QP_FLOAT32, QP_SHAPE(rows, t.bins)),
                     qp_ir_new_constant(ir, QP_FLOAT32, QP_SHAPE(rows, t.bins)) };
    float *real = m.real->data, *imaginary = m.imaginary->data;
    for (int64_t row = 0; row < rows; row++) {
        qp_spend(ir->ctx, 50 * (size_t)t.bins);
        for (int64_t column = 0; column < t.bins; column++) {
            int64_t phase = row * column % t.length;
            double angle = t.sign * 2 * M_PI * (double)phase / (double)t.length;
            bool is_on_axis = 4 * phase % t.length == 0;
            *real++ = (float)(t.factor * (is_on_axis ? rint(cos(angle)) : cos(angle)));
            *imaginary++ = (float)(t.factor * (is_on_axis ? rint(sin(angle)) : sin(angle)));
        }
    }
    return m;
}

static qp_ir_value *join(qp_ir *ir, qp_ir_value *a, qp_ir_value *b, int axis)
{
    return qp_ir_concat(ir, (qp_ir_values){ (qp_ir_value *[]){ a, b }, 2, 2 }, axis);
}

/* A window that the signal was multiplied by becomes part of the matrix. */
static qp_ir_value *multiply(qp_ir *ir, qp_ir_value *x, qp_ir_value *matrix)
{
    const qp_ir_op *product = qp_ir_made_by(x, QP_IR_MUL);
    qp_ir_value *window = product ? product->in[1] : NULL;
    if (window && window->data && window->count == qp_ir_channels(window) &&
        qp_shapes_equal(&product->in[0]->shape, &x->shape)) {
        window = qp_ir_reshape(ir, window, QP_SHAPE((int64_t)window->count, 1));
        matrix = qp_ir_binary(ir, QP_IR_MUL, matrix, window);
        x = product->in[0];
    }
    return qp_ir_binary(ir, QP_IR_DENSE, x, matrix);
}

static qp_complex in_one_stage(qp_ir *ir, qp_complex x, transform t)
{
    int64_t size = (int64_t)qp_ir_channels(x.real);
    qp_ir_require(ir, size * t.bins <= LARGEST_MATRIX,
                  "its transform is long, and its length has no two factors of similar size. Pad "
                  "the signal to a power of two");
    qp_complex m = roots_of_unity(ir, size, t);
    if (!x.imaginary)
        return (qp_complex){ multiply(ir, x.real, m.real), multiply(ir, x.real, m.imaginary) };
    qp_ir_value *both = join(ir, x.real, x.imaginary, x.real->shape.rank - 1);
    qp_ir_value *negated = qp_ir_with_number(ir, QP_IR_MUL, m.imaginary, -1);
    return (qp_complex){ multiply(ir, both, join(ir, m.real, negated, 0)),
                         multiply(ir, both, join(ir, m.imaginary, m.real, 0)) };
}

static qp_ir_value *swap_last_axes(qp_ir *ir, qp_ir_value *x)
{
    return qp_ir_move_to_end(ir, x, x->shape.rank - 2);
}

/* The last axis, cut or padded with zeros to whole rows of this width, as two axes. */
static qp_ir_value *as_rows(qp_ir *ir, qp_ir_value *x, int64_t rows, int64_t width)
{
    int64_t size = (int64_t)qp_ir_channels(x), signals = (int64_t)x->count / size;
    int64_t kept = MIN(size, rows * width);
    qp_ir_require(ir, rows * width <= INT32_MAX, "its signal is too long");
    x = qp_ir_slice_axis(ir, qp_ir_reshape(ir, x, QP_SHAPE(signals, size)), 1, 0, kept, 1);
    x = qp_ir_pad(ir, x, (int32_t[2]){ 0 }, (int32_t[]){ 0, (int32_t)(rows * width - kept) }, NULL);
    return qp_ir_reshape(ir, x, QP_SHAPE(signals, rows, width));
}

/* [signals, p, rows] holds bin i + p * j at (i, j). */
static qp_ir_value *in_order(qp_ir *ir, qp_ir_value *y, qp_shape shape, int64_t bins)
{
    const int64_t *d = y->shape.dims;
    y = qp_ir_reshape(ir, swap_last_axes(ir, y), QP_SHAPE(d[0], d[1] * d[2]));
    shape.dims[shape.rank - 1] = bins;
    return qp_ir_reshape(ir, qp_ir_slice_axis(ir, y, 1, 0, bins, 1), &shape);
}

static qp_complex in_two_stages(qp_ir *ir, qp_complex x, transform t, int64_t p)
{
    qp_shape shape = x.real->shape;
    int64_t q = t.length / p, rows = howmany((int64_t)qp_ir_channels(x.real), q);
    x.real = swap_last_axes(ir, as_rows(ir, x.real, rows, q));
    x.imaginary = x.imaginary ? swap_last_axes(ir, as_rows(ir, x.imaginary, rows, q)) : NULL;
    x = in_one_stage(ir, x, (transform){ p, p, t.sign, 1 });
    x = qp_ir_complex_product(ir, x, roots_of_unity(ir, q, (transform){ t.length, p, t.sign, 1 }));
    x = (qp_complex){ swap_last_axes(ir, x.real), swap_last_axes(ir, x.imaginary) };
    x = in_one_stage(ir, x, (transform){ q, howmany(t.bins, p), t.sign, t.factor });
    return (qp_complex){ in_order(ir, x.real, shape, t.bins),
                         in_order(ir, x.imaginary, shape, t.bins) };
}

/* Zeros at the end of a signal add nothing to its transform. */
static qp_ir_value *without_padding(qp_ir_value *x)
{
    const qp_ir_op *pad = qp_ir_made_by(x, QP_IR_PAD);
    if (!pad || pad->in_count > 1 || !pad->in[0]->count ||
        pad->params.pad.before[x->shape.rank - 1])
        return x;
    qp_ir_value *signal = pad->in[0];
    return signal->count / qp_ir_channels(signal) == x->count / qp_ir_channels(x) ? signal : x;
}

static qp_ir_value *cut(qp_ir *ir, qp_ir_value *x, int64_t length)
{
    qp_ir_require(ir, qp_ir_is_real(x) && x->count && x->shape.rank,
                  "its operand is empty, or is not a signal of real numbers");
    return qp_ir_slice_axis(ir, x, x->shape.rank - 1, 0, MIN(length, (int64_t)qp_ir_channels(x)),
                            1);
}

qp_complex qp_ir_fourier(qp_ir *ir, qp_complex x, int64_t length, int64_t bins, bool is_inverse)
{
    qp_ir_require(ir, length > 0 && length <= INT32_MAX,
                  "the length of its transform is not valid");
    x.real = cut(ir, x.imaginary ? x.real : without_padding(x.real), length);
    x.imaginary = x.imaginary ? cut(ir, x.imaginary, length) : NULL;
    transform t = { length, bins, is_inverse ? 1 : -1, is_inverse ? 1 / (double)length : 1 };
    int64_t p = (int64_t)sqrt((double)length);
    while (length % p)
        p--;
    return p == 1 || (int64_t)qp_ir_channels(x.real) * bins <= LARGE_MATRIX
               ? in_one_stage(ir, x, t)
               : in_two_stages(ir, x, t, p);
}

/* Each bin but the first and the middle one also stands for its conjugate. */
qp_ir_value *qp_ir_real_signal(qp_ir *ir, qp_complex half, int64_t length)
{
    qp_ir_require(ir, length > 0, "the length of its transform is not valid");
    half =
        (qp_complex){ cut(ir, half.real, length / 2 + 1), cut(ir, half.imaginary, length / 2 + 1) };
    qp_ir_value *counts =
        qp_ir_new_constant(ir, QP_FLOAT32, &QP_VECTOR_SHAPE(qp_ir_channels(half.real)));
    for (size_t bin = 0; bin < counts->count; bin++)
        qp_ir_set(counts, counts->data, bin, bin == 0 || 2 * (int64_t)bin == length ? 1 : 2);
    half = (qp_complex){ qp_ir_binary(ir, QP_IR_MUL, half.real, counts),
                         qp_ir_binary(ir, QP_IR_MUL, half.imaginary, counts) };
    return qp_ir_fourier(ir, half, length, length, true).real;
}

/* With the signal in rows of one step, a frame is a few rows that follow each other. */
qp_ir_value *qp_ir_cut_frames(qp_ir *ir, qp_ir_value *x, int64_t length, int64_t step)
{
    int64_t size = (int64_t)qp_ir_channels(x);
    qp_ir_require(ir, x->count && x->shape.rank && length > 0 && length <= size && step > 0,
                  "its signal is shorter than a frame, or its step is not positive");
    int64_t frames = (size - length) / step + 1;
    step = frames > 1 ? step : length;
    qp_ir_value *rows = as_rows(ir, x, frames - 1 + howmany(length, step), step);
    qp_ir_values parts = { 0 };
    for (int64_t first = 0; first < length; first += step) {
        qp_ir_value *part = qp_ir_slice_axis(ir, rows, 1, first / step, frames, 1);
        qp_push(ir->ctx, &parts, qp_ir_slice_axis(ir, part, 2, 0, MIN(step, length - first), 1));
    }
    qp_shape shape = x->shape;
    shape.dims[shape.rank - 1] = frames;
    qp_ir_append_axis(ir, &shape, length);
    return qp_ir_reshape(ir, qp_ir_concat(ir, parts, 2), &shape);
}

qp_ir_value *qp_ir_cosine_window(qp_ir *ir, int64_t length, int64_t period, double a0, double a1,
                                 double a2)
{
    qp_ir_require(ir, period > 0, "its window is too short");
    qp_ir_value *window = qp_ir_new_constant(ir, QP_FLOAT32, QP_SHAPE(length));
    for (size_t i = 0; i < window->count; i++) {
        double angle = 2 * M_PI * (double)i / (double)period;
        qp_ir_set(window, window->data, i, a0 - a1 * cos(angle) + a2 * cos(2 * angle));
    }
    return window;
}

/* A real number that was cast to a complex one has a part of zeros, which needs no ops. */
static bool is_zero(const qp_ir_value *x)
{
    const qp_ir_op *repeat = qp_ir_made_by(x, QP_IR_BROADCAST);
    x = repeat ? repeat->in[0] : x;
    return x->data && qp_ir_are_zeros(x, x->data);
}

static qp_ir_value *times(qp_ir *ir, qp_ir_value *a, qp_ir_value *b)
{
    qp_shape shape = a->shape;
    qp_spend(ir->ctx, a->count + b->count);
    if ((is_zero(a) || is_zero(b)) && qp_broadcast_shapes(&shape, &b->shape))
        return qp_ir_broadcast(ir, qp_ir_scalar(ir, a->dtype, 0), &shape);
    return qp_ir_binary(ir, QP_IR_MUL, a, b);
}

/* The sum or the difference of two values of one shape. */
static qp_ir_value *combine(qp_ir *ir, qp_ir_code code, qp_ir_value *a, qp_ir_value *b)
{
    if (is_zero(b))
        return a;
    if (is_zero(a))
        return code == QP_IR_ADD ? b : qp_ir_with_number(ir, QP_IR_MUL, b, -1);
    return qp_ir_binary(ir, code, a, b);
}

qp_complex qp_ir_complex_product(qp_ir *ir, qp_complex a, qp_complex b)
{
    qp_ir_value *real = times(ir, a.real, b.real);
    real = combine(ir, QP_IR_SUB, real, times(ir, a.imaginary, b.imaginary));
    qp_ir_value *crossed = times(ir, a.real, b.imaginary);
    return (qp_complex){ real, combine(ir, QP_IR_ADD, crossed, times(ir, a.imaginary, b.real)) };
}

qp_complex qp_ir_complex_quotient(qp_ir *ir, qp_complex a, qp_complex b)
{
    qp_ir_value *divisor = b.real;
    if (!is_zero(b.imaginary)) {
        divisor = qp_ir_squared_magnitude(ir, b);
        b.imaginary = qp_ir_with_number(ir, QP_IR_MUL, b.imaginary, -1);
        a = qp_ir_complex_product(ir, a, b);
    }
    qp_ir_value *real = qp_ir_binary(ir, QP_IR_DIV, a.real, divisor);
    return (qp_complex){ real, qp_ir_binary(ir, QP_IR_DIV, a.imaginary, divisor) };
}

qp_complex qp_ir_complex_exp(qp_ir *ir, qp_complex z)
{
    qp_ir_value *cosine = qp_ir_unary(ir, QP_IR_COS, z.imaginary);
    qp_ir_value *sine = qp_ir_unary(ir, QP_IR_SIN, z.imaginary);
    if (is_zero(z.real))
        return (qp_complex){ cosine, sine };
    qp_ir_value *size = qp_ir_unary(ir, QP_IR_EXP, z.real);
    qp_ir_value *real = qp_ir_binary(ir, QP_IR_MUL, size, cosine);
    return (qp_complex){ real, qp_ir_binary(ir, QP_IR_MUL, size, sine) };
}

qp_ir_value *qp_ir_squared_magnitude(qp_ir *ir, qp_complex x)
{
    qp_ir_value *real = qp_ir_binary(ir, QP_IR_MUL, x.real, x.real);
    return qp_ir_binary(ir, QP_IR_ADD, real, qp_ir_binary(ir, QP_IR_MUL, x.imaginary, x.imaginary));
}
