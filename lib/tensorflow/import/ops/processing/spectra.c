/* Fourier transforms, complex numbers, and the audio ops that are built on them. */
#include "lib/tensorflow/import/ops/processing/spectra.h"

#include "lib/ir/compose/axes.h"
#include "lib/ir/compose/signals/angles.h"
#include "lib/ir/compose/signals/mel.h"
#include "lib/tensorflow/import/ops/families.h"
#include "lib/tensorflow/import/translate.h"

/* Variants. */
enum { INVERSE = 1, IMAGINARY = 1 };

static qp_complex complex_at(qp_translator *t, size_t slot)
{
    qp_ir_require(t->ir, slot < t->operands.count && t->operands.items[slot].parts,
                  "it lacks a complex operand");
    return *t->operands.items[slot].parts;
}

/* Gives the result, and returns NULL for the translation to return. */
static qp_ir_value *give(qp_translator *t, qp_complex z)
{
    qp_complex *stored = qp_new(t->ir->ctx, qp_complex);
    *stored = z;
    qp_push(t->ir->ctx, &t->results, (qp_operand){ .parts = stored });
    return NULL;
}

static qp_ir_value *from_parts(qp_translator *t)
{
    qp_ir_value *real = qp_in(t, 0), *imaginary = qp_in(t, 1);
    qp_shape shape = real->shape;
    qp_ir_require(t->ir, qp_broadcast_shapes(&shape, &imaginary->shape),
                  "the shapes of its operands do not broadcast");
    return give(t, (qp_complex){ qp_ir_broadcast(t->ir, real, &shape),
                                 qp_ir_broadcast(t->ir, imaginary, &shape) });
}

static qp_ir_value *part(qp_translator *t)
{
    return t->row->variant == IMAGINARY ? complex_at(t, 0).imaginary : complex_at(t, 0).real;
}

static qp_ir_value *magnitude(qp_translator *t)
{
    return qp_ir_unary(t->ir, QP_IR_SQRT, qp_ir_squared_magnitude(t->ir, complex_at(t, 0)));
}

static qp_ir_value *angle(qp_translator *t)
{
    return qp_ir_atan2(t->ir, complex_at(t, 0).imaginary, complex_at(t, 0).real);
}

static qp_ir_value *conjugate(qp_translator *t)
{
    qp_complex z = complex_at(t, 0);
    return give(t, (qp_complex){ z.real, qp_ir_with_number(t->ir, QP_IR_MUL, z.imaginary, -1) });
}

static qp_ir_value *transform(qp_translator *t)
{
    qp_complex z = complex_at(t, 0);
    int64_t length = (int64_t)qp_ir_channels(z.real);
    return give(t, qp_ir_fourier(t->ir, z, length, length, t->row->variant == INVERSE));
}

static qp_ir_value *transform_reals(qp_translator *t)
{
    int64_t length = qp_in_integer(t, 1);
    return give(
        t, qp_ir_fourier(t->ir, (qp_complex){ qp_in(t, 0), NULL }, length, length / 2 + 1, false));
}

static qp_ir_value *restore_reals(qp_translator *t)
{
    return qp_ir_real_signal(t->ir, complex_at(t, 0), qp_in_integer(t, 1));
}

/* In two dimensions, a transform of the rows and one of the columns follow each other. */

static qp_complex transform_columns(qp_translator *t, qp_complex z, int64_t length)
{
    qp_ir *ir = t->ir;
    int axis = qp_ir_resolve_axis(ir, -2, z.real->shape.rank);
    z = (qp_complex){ qp_ir_move_to_end(ir, z.real, axis),
                      qp_ir_move_to_end(ir, z.imaginary, axis) };
    z = qp_ir_fourier(ir, z, length, length, t->row->variant == INVERSE);
    return (qp_complex){ qp_ir_move_from_end(ir, z.real, axis),
                         qp_ir_move_from_end(ir, z.imaginary, axis) };
}

static qp_ir_value *transform_plane(qp_translator *t)
{
    qp_complex z = complex_at(t, 0);
    const qp_shape *shape = &z.real->shape;
    int64_t width = (int64_t)qp_ir_channels(z.real);
    z = transform_columns(t, z, shape->dims[qp_ir_resolve_axis(t->ir, -2, shape->rank)]);
    return give(t, qp_ir_fourier(t->ir, z, width, width, t->row->variant == INVERSE));
}

static qp_ir_value *transform_real_plane(qp_translator *t)
{
    qp_shape lengths = qp_in_list(t, 1);
    qp_ir_require(t->ir, lengths.rank == 2, "it does not have two lengths");
    int64_t height = lengths.dims[0], width = lengths.dims[1];
    if (t->row->variant == INVERSE)
        return qp_ir_real_signal(t->ir, transform_columns(t, complex_at(t, 0), height), width);
    qp_complex z = { qp_in(t, 0), NULL };
    return give(t,
                transform_columns(t, qp_ir_fourier(t->ir, z, width, width / 2 + 1, false), height));
}

/* From [samples, channels] to [channels, frames, bins], with a periodic Hann window. The
 * transform's length is the next power of two. */
static qp_ir_value *spectrogram(qp_translator *t)
{
    qp_ir *ir = t->ir;
    qp_ir_value *x = qp_in(t, 0);
    qp_ir_require(ir, x->shape.rank == 2,
                  "its operand does not have the shape [samples, channels]");
    int64_t size = qp_attr_int(t->node, "window_size", 0), length = 1;
    x = qp_ir_cut_frames(ir, qp_ir_move_to_end(ir, x, 0), size,
                         qp_saturate(qp_attr_int(t->node, "stride", 0)));
    x = qp_ir_binary(ir, QP_IR_MUL, x, qp_ir_cosine_window(ir, size, size, 0.5, 0.5, 0));
    while (length < size)
        length *= 2;
    qp_ir_value *power = qp_ir_squared_magnitude(
        ir, qp_ir_fourier(ir, (qp_complex){ x, NULL }, length, length / 2 + 1, false));
    return qp_attr_bool(t->node, "magnitude_squared", false) ? power
                                                             : qp_ir_unary(ir, QP_IR_SQRT, power);
}

static qp_ir_value *cepstrum(qp_translator *t)
{
    qp_ir_require(t->ir, qp_in(t, 1)->data,
                  "its sample rate is not a constant. If that comes from a DecodeWav, leave it out "
                  "of the option \"inputs\", and give it in the option \"sample_rate\"");
    qp_mel_bank bank = { qp_attr_int(t->node, "filterbank_channel_count", 40),
                         qp_ir_read_number(t->ir, qp_in(t, 1)),
                         qp_attr_float(t->node, "lower_frequency_limit", 20),
                         qp_attr_float(t->node, "upper_frequency_limit", 4000) };
    return qp_ir_mel_cepstrum(t->ir, qp_in(t, 0), bank,
                              qp_attr_int(t->node, "dct_coefficient_count", 13));
}

/* Ops of real numbers, on complex ones */

/* The node's results for one part of each complex operand. */
static qp_operands translate_part(qp_translator *t, qp_operands operands, bool is_imaginary)
{
    t->operands = t->results = (qp_operands){ 0 };
    QP_EACH (x, operands) {
        qp_ir_value *value = !x->parts      ? x->value
                             : is_imaginary ? x->parts->imaginary
                                            : x->parts->real;
        qp_push(t->ir->ctx, &t->operands, (qp_operand){ .value = value });
    }
    qp_ir_value *result = t->row->translate(t);
    if (result)
        qp_give(t, result);
    t->operands = operands;
    return t->results;
}

/* Whether it only moves, adds or averages values, and so treats the two parts alike. */
static bool is_linear(const qp_node *node)
{
    static const qp_op others[] = { QP_OP_PAD,  QP_OP_SPLIT, QP_OP_SPLIT_V, QP_OP_UNPACK,
                                    QP_OP_PACK, QP_OP_TILE,  QP_OP_NEG,     QP_OP_REVERSE,
                                    QP_OP_SUM,  QP_OP_MEAN };
    for (size_t i = 0; i < QP_LENGTH(others); i++)
        if (node->op == others[i])
            return true;
    return qp_has_trait(node, QP_RESHAPES | QP_PERMUTES | QP_SLICES | QP_GATHERS | QP_CONCATENATES |
                                  QP_ADDS | QP_SUBTRACTS);
}

static void cast_to_complex(qp_translator *t)
{
    if (t->operands.items[0].parts) {
        give(t, complex_at(t, 0));
        return;
    }
    qp_ir_value *real = qp_ir_cast(t->ir, qp_in(t, 0), QP_FLOAT32);
    give(t, (qp_complex){
                real, qp_ir_broadcast(t->ir, qp_ir_scalar(t->ir, QP_FLOAT32, 0), &real->shape) });
}

static qp_complex read_constant(qp_translator *t)
{
    qp_value parts[2];
    qp_str proto = qp_wire_bytes(qp_attr_find(t->node, "value"), QP_ATTR_TENSOR);
    qp_ir_require(t->ir, qp_value_decode_complex(t->ir->ctx, proto, parts),
                  "its value is malformed");
    return (qp_complex){ qp_import_constant(t->ir, &parts[0]),
                         qp_import_constant(t->ir, &parts[1]) };
}

bool qp_translate_on_complex(qp_translator *t)
{
    const qp_node *node = t->node;
    bool casts = qp_has_trait(node, QP_CASTS) && t->operands.count;
    if (casts && qp_dtype_is_complex(qp_attr_type(node, "DstT", QP_NO_TYPE))) {
        cast_to_complex(t);
    } else if (node->op == QP_OP_CONST && qp_dtype_is_complex(qp_node_type(node))) {
        give(t, read_constant(t));
    } else if (node->op == QP_OP_UNKNOWN || !QP_ANY(x, t->operands, x->parts)) {
        return false;
    } else if (qp_has_trait(node, QP_MULTIPLIES)) {
        give(t, qp_ir_complex_product(t->ir, complex_at(t, 0), complex_at(t, 1)));
    } else if (node->op == QP_OP_REAL_DIV) {
        give(t, qp_ir_complex_quotient(t->ir, complex_at(t, 0), complex_at(t, 1)));
    } else if (node->op == QP_OP_EXP) {
        give(t, qp_ir_complex_exp(t->ir, complex_at(t, 0)));
    } else if (casts || qp_is(node, QP_OP_SHAPE)) {
        translate_part(t, t->operands, false); /* a cast drops the imaginary part */
    } else {
        qp_ir_require(t->ir, is_linear(node), "that op is not supported on complex numbers");
        qp_operands reals = translate_part(t, t->operands, false);
        qp_operands imaginaries = translate_part(t, t->operands, true);
        t->results = (qp_operands){ 0 };
        for (size_t i = 0; i < reals.count; i++)
            give(t, (qp_complex){ reals.items[i].value, imaginaries.items[i].value });
    }
    return true;
}

const qp_translation qp_spectrum_translations[] = {
    { "Complex", from_parts, 0, 0 },
    { "Real", part, 0, 0 },
    { "Imag", part, 0, IMAGINARY },
    { "ComplexAbs", magnitude, 0, 0 },
    { "Angle", angle, 0, 0 },
    { "Conj", conjugate, 0, 0 },
    { "FFT", transform, 0, 0 },
    { "IFFT", transform, 0, INVERSE },
    { "RFFT", transform_reals, 0, 0 },
    { "IRFFT", restore_reals, 0, 0 },
    { "FFT2D", transform_plane, 0, 0 },
    { "IFFT2D", transform_plane, 0, INVERSE },
    { "RFFT2D", transform_real_plane, 0, 0 },
    { "IRFFT2D", transform_real_plane, 0, INVERSE },
    { "AudioSpectrogram", spectrogram, 0, 0 },
    { "Mfcc", cepstrum, 0, 0 },
    { 0 },
};
