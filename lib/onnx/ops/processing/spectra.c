/* Fourier transforms, their windows, and mel filter banks. A complex tensor has its two parts along
 * its last axis, and a real signal has a last axis of 1. */
#include "lib/onnx/ops/families.h"

#include "lib/ir/compose/axes.h"
#include "lib/ir/compose/signals/fourier.h"
#include "lib/ir/compose/signals/mel.h"
#include "lib/ir/compose/sizes.h"

enum { HANN, HAMMING, BLACKMAN };

static int64_t integer_at(qp_onnx_call *c, size_t slot)
{
    return qp_saturate(qp_ir_read_integer(c->ir, qp_onnx_constant(c, slot)));
}

/* One part of a signal, with `axis` and the last axis swapped. */
static qp_ir_value *part_of(qp_ir *ir, qp_view x, int axis, int index)
{
    int last = x.shape.rank - 1;
    x = qp_view_remove_axes(ir, qp_view_slice(ir, x, last, index, 1, 1), 1U << last);
    return qp_view_value(ir, qp_view_swap_axes(ir, x, axis, last - 1));
}

static qp_complex parts_of(qp_ir *ir, qp_view x, int axis)
{
    int64_t count = x.shape.dims[x.shape.rank - 1];
    qp_ir_require(ir, count <= 2 && axis < x.shape.rank - 1,
                  "its operand is not a real or a complex signal");
    qp_ir_value *real = part_of(ir, x, axis, 0);
    return (qp_complex){ real, count == 2 ? part_of(ir, x, axis, 1) : NULL };
}

/* The inverse of parts_of. The parts lie one after the other, so that taking one needs no op. */
static qp_view joined(qp_ir *ir, qp_complex z, int axis)
{
    int rank = z.real->shape.rank;
    qp_ir_values parts = { 0 };
    qp_push(ir->ctx, &parts, qp_ir_insert_axis(ir, z.real, 0));
    if (z.imaginary)
        qp_push(ir->ctx, &parts, qp_ir_insert_axis(ir, z.imaginary, 0));
    int32_t order[QP_MAX_RANK] = { 0 };
    for (int i = 0; i < rank; i++)
        order[i] = i + 1;
    qp_view y = qp_view_transpose(ir, qp_view_of(qp_ir_concat(ir, parts, 0)), order);
    return qp_view_swap_axes(ir, y, axis, rank - 1);
}

static qp_view transform(qp_onnx_call *c)
{
    qp_ir *ir = c->ir;
    qp_view x = qp_onnx_in_with_rank(c, 0, 2, QP_MAX_RANK);
    int64_t named = c->opset < 20       ? qp_onnx_int(c, "axis", 1)
                    : qp_onnx_has(c, 2) ? integer_at(c, 2)
                                        : -2;
    int axis = qp_ir_resolve_axis(ir, named, x.shape.rank);
    bool is_inverse = qp_onnx_int(c, "inverse", 0), is_half = qp_onnx_int(c, "onesided", 0);
    int64_t size = x.shape.dims[axis];
    int64_t length = qp_onnx_has(c, 1)       ? integer_at(c, 1)
                     : is_inverse && is_half ? 2 * (size - 1)
                                             : size;
    qp_complex z = parts_of(ir, x, axis);
    if (is_inverse && is_half) {
        qp_ir_require(ir, z.imaginary, "its operand is not a complex signal");
        return joined(ir, (qp_complex){ qp_ir_real_signal(ir, z, length), NULL }, axis);
    }
    return joined(ir, qp_ir_fourier(ir, z, length, is_half ? length / 2 + 1 : length, is_inverse),
                  axis);
}

static qp_ir_value *windowed_frames(qp_onnx_call *c, qp_ir_value *signal, int64_t length)
{
    qp_ir_value *frames = qp_ir_cut_frames(c->ir, signal, length, integer_at(c, 1));
    return qp_onnx_has(c, 2)
               ? qp_ir_binary(c->ir, QP_IR_MUL, frames, qp_view_value(c->ir, qp_onnx_in(c, 2)))
               : frames;
}

/* PyTorch exports a real signal without its last axis. */
static qp_view short_time_transform(qp_onnx_call *c)
{
    qp_view x = qp_onnx_in_with_rank(c, 0, 2, 3);
    qp_complex z = parts_of(c->ir, x.shape.rank == 2 ? qp_view_insert_axis(c->ir, x, 2) : x, 1);
    int64_t length = qp_onnx_has(c, 3)   ? integer_at(c, 3)
                     : qp_onnx_has(c, 2) ? (int64_t)qp_onnx_in(c, 2).value->count
                                         : x.shape.dims[1];
    z.real = windowed_frames(c, z.real, length);
    z.imaginary = z.imaginary ? windowed_frames(c, z.imaginary, length) : NULL;
    int64_t bins = qp_onnx_int(c, "onesided", 1) ? length / 2 + 1 : length;
    return joined(c->ir, qp_ir_fourier(c->ir, z, length, bins, false), 2);
}

static qp_view in_output_type(qp_onnx_call *c, qp_ir_value *y)
{
    enum { FLOAT = 1 };
    return qp_view_of(
        qp_ir_cast(c->ir, y, qp_onnx_type_of(qp_onnx_int(c, "output_datatype", FLOAT)).dtype));
}

static qp_view window(qp_onnx_call *c)
{
    static const double terms[][3] = { [HANN] = { 0.5, 0.5, 0 },
                                       [HAMMING] = { 25.0 / 46, 21.0 / 46, 0 },
                                       [BLACKMAN] = { 0.42, 0.5, 0.08 } };
    const double *a = terms[c->row->variant];
    double given[3] = { 0 };
    if (c->row->variant == HAMMING && c->opset >= 29) {
        given[0] = qp_onnx_float(c, "alpha", 0.54F);
        given[1] = qp_onnx_float(c, "beta", 0.46F);
        a = given;
    }
    int64_t length = integer_at(c, 0), period = length - !qp_onnx_int(c, "periodic", 1);
    return in_output_type(c, qp_ir_cosine_window(c->ir, length, period, a[0], a[1], a[2]));
}

static qp_view mel_matrix(qp_onnx_call *c)
{
    qp_mel_bank bank = { integer_at(c, 0), qp_onnx_number(c, 2), qp_onnx_number(c, 3),
                         qp_onnx_number(c, 4) };
    return in_output_type(c, qp_ir_mel_matrix(c->ir, integer_at(c, 1), bank));
}

const qp_onnx_row qp_onnx_spectrum_rows[] = {
    { "DFT", transform, .traits = 0 },
    { "STFT", short_time_transform, .traits = 0 },
    { "HannWindow", window, .variant = HANN },
    { "HammingWindow", window, .variant = HAMMING },
    { "BlackmanWindow", window, .variant = BLACKMAN },
    { "MelWeightMatrix", mel_matrix, .traits = 0 },
    { 0 },
};
