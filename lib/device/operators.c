#include "lib/device/operators.h"

#define MOVES_BYTES (QP_SHARES_GRID | QP_TAKES_SMALL_INTEGERS)
#define ROW(name, code, options, f32, i8, i16, i32, i64, truth, ...)                               \
    {                                                                                              \
        name, code, options, { f32, i8, i16, i32, i64, truth }, .rules = __VA_ARGS__               \
    }

/* After its name, a row has the operator's numbers in the schema's BuiltinOperator and
 * BuiltinOptions; its version for float, int8, int16, int32, int64 and bool; and its rules. */
/* clang-format off */
static const qp_operator operators[QP_IR_COUNT] = {
    [QP_IR_CONV]            = ROW("CONV_2D",                  3,   1,   1, 3, 4, 0, 0, 0, 0),
    [QP_IR_DEPTHWISE]       = ROW("DEPTHWISE_CONV_2D",        4,   2,   1, 3, 5, 0, 0, 0, QP_NO_INT4_WITH_INT16),
    [QP_IR_TRANSPOSED_CONV] = ROW("TRANSPOSE_CONV",          67,  49,   3, 3, 3, 0, 0, 0, QP_NO_INT4),
    [QP_IR_DENSE]           = ROW("FULLY_CONNECTED",          9,   8,   1, 4, 7, 0, 0, 0, 0, .most_axes = 5),
    [QP_IR_MATMUL]          = ROW("BATCH_MATMUL",           126, 101,   1, 2, 3, 0, 0, 0, 0, .most_axes = 5),

    [QP_IR_MAX_POOL]        = ROW("MAX_POOL_2D",             17,   5,   1, 2, 3, 0, 0, 0, QP_SHARES_GRID),
    [QP_IR_AVERAGE_POOL]    = ROW("AVERAGE_POOL_2D",          1,   5,   1, 2, 3, 0, 0, 0, QP_SHARES_GRID),
    [QP_IR_RESIZE_NEAREST]  = ROW("RESIZE_NEAREST_NEIGHBOR", 97,  74,   1, 2, 4, 0, 0, 0, QP_SHARES_GRID),
    [QP_IR_RESIZE_BILINEAR] = ROW("RESIZE_BILINEAR",         23,  15,   1, 2, 4, 0, 0, 0, QP_SHARES_GRID),
    [QP_IR_SPACE_TO_BATCH]  = ROW("SPACE_TO_BATCH_ND",       38,   0,   1, 2, 4, 0, 0, 0, QP_SHARES_GRID),
    [QP_IR_BATCH_TO_SPACE]  = ROW("BATCH_TO_SPACE_ND",       37,   0,   1, 2, 4, 0, 0, 0, QP_SHARES_GRID),

    [QP_IR_ADD]             = ROW("ADD",                      0,  11,   1, 2, 3, 1, 4, 0, 0, .most_axes = 5),
    [QP_IR_SUB]             = ROW("SUB",                     41,  28,   1, 2, 5, 1, 4, 0, 0, .most_axes = 4),
    [QP_IR_MUL]             = ROW("MUL",                     18,  21,   1, 2, 4, 1, 5, 0, 0, .most_axes = 5),
    [QP_IR_DIV]             = ROW("DIV",                     42,  29,   1, 0, 0, 1, 0, 0, 0, .most_axes = 4),
    [QP_IR_FLOOR_DIV]       = ROW("FLOOR_DIV",               90,   0,   2, 0, 0, 1, 0, 0, 0, .most_axes = 4),
    [QP_IR_FLOOR_MOD]       = ROW("FLOOR_MOD",               95,   0,   1, 0, 0, 1, 1, 0, 0, .most_axes = 4),
    [QP_IR_POW]             = ROW("POW",                     78,   0,   1, 0, 0, 1, 0, 0, QP_NOT_IN_MICRO, .most_axes = 4),
    [QP_IR_MAXIMUM]         = ROW("MAXIMUM",                 55,   0,   1, 2, 4, 1, 1, 0, QP_SHARES_GRID, .most_axes = 4),
    [QP_IR_MINIMUM]         = ROW("MINIMUM",                 57,   0,   1, 2, 4, 1, 1, 0, QP_SHARES_GRID, .most_axes = 4),
    [QP_IR_SELECT]          = ROW("SELECT_V2",              123,   0,   1, 1, 1, 1, 1, 1, QP_SHARES_GRID, .most_axes = 4),
    [QP_IR_EQUAL]           = ROW("EQUAL",                   71,   0,   1, 0, 0, 1, 1, 1, QP_CODES_AS_INT32, .most_axes = 4),
    [QP_IR_NOT_EQUAL]       = ROW("NOT_EQUAL",               72,   0,   1, 0, 0, 1, 1, 1, QP_CODES_AS_INT32, .most_axes = 4),
    [QP_IR_LESS]            = ROW("LESS",                    58,   0,   1, 0, 0, 1, 1, 0, QP_CODES_AS_INT32, .most_axes = 4),
    [QP_IR_LESS_EQUAL]      = ROW("LESS_EQUAL",              63,   0,   1, 0, 0, 1, 1, 0, QP_CODES_AS_INT32, .most_axes = 4),
    [QP_IR_AND]             = ROW("LOGICAL_AND",             86,   0,   0, 0, 0, 0, 0, 1, 0, .most_axes = 4),
    [QP_IR_OR]              = ROW("LOGICAL_OR",              84,   0,   0, 0, 0, 0, 0, 1, 0, .most_axes = 4),
    [QP_IR_NOT]             = ROW("LOGICAL_NOT",             87,   0,   0, 0, 0, 0, 0, 1, 0),
    [QP_IR_CLAMP]           = ROW("RELU",                    19,   0,   1, 2, 3, 0, 0, 0, 0),
    [QP_IR_LEAKY_RELU]      = ROW("LEAKY_RELU",              98,  75,   1, 1, 2, 0, 0, 0, 0),
    [QP_IR_PRELU]           = ROW("PRELU",                   54,   0,   1, 1, 0, 0, 0, 0, 0, .most_axes = 4),
    [QP_IR_LOGISTIC]        = ROW("LOGISTIC",                14,   0,   1, 2, 3, 0, 0, 0, QP_NEEDS_COARSE_INPUT, .fixed = { 0x1p-8F, -128 }),
    [QP_IR_TANH]            = ROW("TANH",                    28,   0,   1, 2, 3, 0, 0, 0, QP_NEEDS_COARSE_INPUT, .fixed = { 0x1p-7F, 0 }),
    [QP_IR_HARD_SWISH]      = ROW("HARD_SWISH",             117,   0,   1, 1, 0, 0, 0, 0, QP_NEEDS_COARSE_INPUT),
    [QP_IR_GELU]            = ROW("GELU",                   150, 116,   1, 2, 0, 0, 0, 0, QP_NOT_IN_MICRO),
    [QP_IR_GELU_BY_TANH]    = ROW("GELU",                   150, 116,   1, 2, 0, 0, 0, 0, QP_NOT_IN_MICRO),
    [QP_IR_ABS]             = ROW("ABS",                    101,   0,   1, 2, 3, 0, 0, 0, 0),
    [QP_IR_SIGN]            = ROW("SIGN",                   158,   0,   1, 0, 0, 0, 0, 0, QP_NOT_IN_MICRO),
    [QP_IR_SQRT]            = ROW("SQRT",                    75,   0,   1, 0, 0, 0, 0, 0, 0),
    [QP_IR_RSQRT]           = ROW("RSQRT",                   76,   0,   1, 0, 0, 0, 0, 0, 0),
    [QP_IR_EXP]             = ROW("EXP",                     47,   0,   1, 0, 0, 0, 0, 0, 0),
    [QP_IR_LOG]             = ROW("LOG",                     73,   0,   1, 0, 0, 0, 0, 0, 0),
    [QP_IR_SIN]             = ROW("SIN",                     66,   0,   1, 0, 0, 0, 0, 0, 0),
    [QP_IR_COS]             = ROW("COS",                    108,   0,   1, 0, 0, 0, 0, 0, 0),
    [QP_IR_FLOOR]           = ROW("FLOOR",                    8,   0,   1, 0, 0, 0, 0, 0, 0),
    [QP_IR_CAST]            = ROW("CAST",                    53,   0,   1, 3, 1, 1, 1, 1, 0),
    [QP_IR_CONVERT]         = ROW("QUANTIZE",               114,   0,   1, 1, 2, 0, 0, 0, 0),

    [QP_IR_SUM]             = ROW("SUM",                     74,  27,   1, 0, 0, 1, 1, 0, 0, .most_axes = 4),
    [QP_IR_MEAN]            = ROW("MEAN",                    40,  27,   1, 2, 3, 1, 1, 0, 0, .most_axes = 4),
    [QP_IR_REDUCE_PROD]     = ROW("REDUCE_PROD",             81,  27,   1, 0, 0, 1, 1, 0, QP_NOT_IN_MICRO),
    [QP_IR_REDUCE_MAX]      = ROW("REDUCE_MAX",              82,  27,   1, 2, 3, 1, 1, 0, QP_SHARES_GRID),
    [QP_IR_REDUCE_MIN]      = ROW("REDUCE_MIN",              89,  27,   1, 2, 3, 1, 1, 0, QP_SHARES_GRID),
    [QP_IR_REDUCE_ANY]      = ROW("REDUCE_ANY",              91,  27,   0, 0, 0, 0, 0, 1, QP_NOT_IN_MICRO),
    [QP_IR_REDUCE_ALL]      = ROW("REDUCE_ALL",             140,  27,   0, 0, 0, 0, 0, 1, 0),
    [QP_IR_ARG_MAX]         = ROW("ARG_MAX",                 56,  40,   1, 2, 0, 1, 0, 0, QP_CODES_AS_INT32),
    [QP_IR_ARG_MIN]         = ROW("ARG_MIN",                 79,  57,   1, 2, 0, 1, 0, 0, QP_CODES_AS_INT32),
    [QP_IR_TOP_K]           = ROW("TOPK_V2",                 48,   0,   1, 2, 3, 1, 1, 0, QP_NOT_IN_MICRO),
    [QP_IR_SOFTMAX]         = ROW("SOFTMAX",                 25,   9,   1, 2, 3, 0, 0, 0, QP_NEEDS_COARSE_INPUT, .most_axes = 4, .fixed = { 0x1p-8F, -128 }),
    [QP_IR_LOG_SOFTMAX]     = ROW("LOG_SOFTMAX",             50,   0,   1, 2, 0, 0, 0, 0, QP_NEEDS_COARSE_INPUT, .most_axes = 4, .fixed = { 0x1p-4F, 127 }),
    [QP_IR_L2_NORMALIZE]    = ROW("L2_NORMALIZATION",        11,  12,   1, 2, 0, 0, 0, 0, 0, .most_axes = 4, .fixed = { 0x1p-7F, 0 }),

    [QP_IR_RESHAPE]         = ROW("RESHAPE",                 22,   0,   1, 1, 1, 1, 1, 1, MOVES_BYTES),
    [QP_IR_TRANSPOSE]       = ROW("TRANSPOSE",               39,   0,   1, 2, 5, 1, 1, 3, MOVES_BYTES, .most_axes = 6),
    [QP_IR_SLICE]           = ROW("STRIDED_SLICE",           45,  32,   1, 2, 2, 1, 1, 3, MOVES_BYTES, .most_axes = 5),
    [QP_IR_UPDATE_SLICE]    = ROW("DYNAMIC_UPDATE_SLICE",   151,   0,   1, 1, 0, 1, 1, 1, QP_SHARES_GRID | QP_CODES_AS_INT32),
    [QP_IR_BROADCAST]       = ROW("BROADCAST_TO",           130,   0,   2, 3, 3, 2, 2, 2, MOVES_BYTES),
    [QP_IR_CONCAT]          = ROW("CONCATENATION",            2,  10,   1, 2, 3, 1, 1, 1, QP_SHARES_GRID, .most_axes = 4),
    [QP_IR_PAD]             = ROW("PAD",                     34,   0,   1, 2, 3, 1, 1, 0, QP_SHARES_GRID, .most_axes = 5),
    [QP_IR_MIRROR_PAD]      = ROW("MIRROR_PAD",             100,  77,   1, 2, 3, 1, 1, 0, QP_SHARES_GRID),
    [QP_IR_GATHER]          = ROW("GATHER",                  36,  23,   1, 2, 4, 1, 1, 3, MOVES_BYTES),
    [QP_IR_GATHER_ND]       = ROW("GATHER_ND",              107,   0,   1, 1, 3, 1, 1, 0, QP_SHARES_GRID),
};

/* Operators that qp_operator_of chooses in place of a row above, by the op's parameters. */
static const qp_operator relu6      = ROW("RELU6",        21, 0,   1, 2, 3, 0, 0, 0, 0);
static const qp_operator relu1      = ROW("RELU_N1_TO_1", 20, 0,   1, 1, 0, 0, 0, 0, QP_NOT_IN_MICRO);
static const qp_operator pad_with   = ROW("PADV2",        60, 0,   1, 2, 3, 1, 1, 0, QP_SHARES_GRID, .most_axes = 5);
static const qp_operator dequantize = ROW("DEQUANTIZE",    6, 0,   0, 2, 3, 0, 0, 0, 0);
/* clang-format on */

const qp_operator *qp_operator_for(qp_ir_code code)
{
    return &operators[code];
}

const qp_operator *qp_operator_of(const qp_ir_op *op)
{
    if (op->code == QP_IR_CLAMP && isfinite(op->clamp.high))
        return op->clamp.low == 0 ? &relu6 : &relu1;
    if (op->code == QP_IR_PAD && op->in_count > 1)
        return &pad_with;
    if (op->code == QP_IR_CONVERT && qp_ir_is_real(op->out))
        return &dequantize;
    return &operators[op->code];
}

qp_kernel_type qp_kernel_type_of(const qp_ir_value *value)
{
    if (qp_ir_is_quantized(value))
        return value->dtype == QP_INT16 ? QP_KERNEL_INT16 : QP_KERNEL_INT8;
    return value->dtype == QP_FLOAT32 ? QP_KERNEL_FLOAT
           : value->dtype == QP_INT32 ? QP_KERNEL_INT32
           : value->dtype == QP_INT64 ? QP_KERNEL_INT64
           : value->dtype == QP_BOOL  ? QP_KERNEL_BOOL
                                      : QP_KERNEL_TYPES;
}

/* The version that brought a feature that the op uses; 0 if it uses none. For 4-bit depthwise
 * weights and for a transpose of six axes it is one less, since the reference kernels refuse the
 * true one. */
static int feature_version(const qp_ir_op *op)
{
    const qp_ir_value *x = op->in[0];
    const qp_ir_window *window = &op->params.window;
    bool is_int4 = op->in_count > 1 && op->in[1]->weights && op->in[1]->weights->bits == 4;
    int rank = op->out->shape.rank;
    switch (op->code) {
    case QP_IR_CONV:
        return is_int4 ? 7 : qp_ir_channels(x) != (size_t)op->in[1]->shape.dims[2] ? 6 : 0;
    case QP_IR_DEPTHWISE:
        return is_int4 ? 6 : window->dilation[0] > 1 || window->dilation[1] > 1 ? 2 : 0;
    case QP_IR_DENSE:
        return is_int4 ? 10 : rank != 2 ? 5 : 0;
    case QP_IR_TRANSPOSED_CONV:
        return qp_interval_equal(op->clamp, QP_UNBOUNDED) ? 0 : 4;
    case QP_IR_MUL:
        return qp_ir_is_quantized(x) && x->quantization.scale * op->in[1]->quantization.scale >=
                                            op->out->quantization.scale
                   ? 3
                   : 0;
    case QP_IR_RESIZE_NEAREST:
        return op->params.resize.align_corners || op->params.resize.half_pixel_centers ? 3 : 0;
    case QP_IR_RESIZE_BILINEAR:
        return op->params.resize.half_pixel_centers ? 3 : 0;
    case QP_IR_TRANSPOSE:
        return rank > 5 ? 5 : rank > 4 ? 4 : 0;
    case QP_IR_SLICE:
    case QP_IR_PAD:
        return rank > 4 ? 4 : 0;
    case QP_IR_GATHER:
        return op->params.batch_axes ? 5 : 0;
    case QP_IR_CAST:
        return x->dtype == QP_INT8 || op->out->dtype == QP_INT8 ? 3 : 0;
    default:
        return 0;
    }
}

int qp_operator_version(const qp_ir_op *op)
{
    bool quantizes = op->code == QP_IR_CONVERT && qp_ir_is_quantized(op->out);
    qp_kernel_type type = qp_kernel_type_of(quantizes ? op->out : qp_main_operand(op));
    int version = qp_operator_of(op)->versions[type == QP_KERNEL_TYPES ? QP_KERNEL_INT8 : type];
    return feature_version(op) > version ? feature_version(op) : version;
}

bool qp_is_in_micro(const qp_ir_op *op)
{
    bool moves_many_axes = op->out->shape.rank > 5 && !qp_ir_has(op, QP_IR_ALIASES);
    return !(qp_operator_of(op)->rules & QP_NOT_IN_MICRO) && !moves_many_axes;
}
