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

    [QP_IR_ADD]             = ROW("ADD",                      0,  11,   1, 2, 3, 1, 4, 0, QP_WORKS_IN_PLACE, .most_axes = 4),
    [QP_IR_SUB]             = ROW("SUB",                     41,  28,   1, 2, 5, 1, 4, 0, QP_WORKS_IN_PLACE, .most_axes = 4),
    [QP_IR_MUL]             = ROW("MUL",                     18,  21,   1, 2, 4, 1, 5, 0, QP_WORKS_IN_PLACE, .most_axes = 4),
    [QP_IR_DIV]             = ROW("DIV",                     42,  29,   1, 0, 0, 1, 0, 0, QP_WORKS_IN_PLACE, .most_axes = 4),
    [QP_IR_FLOOR_DIV]       = ROW("FLOOR_DIV",               90,   0,   2, 0, 0, 1, 0, 0, QP_ROUNDS_DOWN, .most_axes = 4),
    [QP_IR_FLOOR_MOD]       = ROW("FLOOR_MOD",               95,   0,   1, 0, 0, 1, 1, 0, QP_ROUNDS_DOWN, .most_axes = 4),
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
    [QP_IR_FLOOR]           = ROW("FLOOR",                    8,   0,   1, 0, 0, 0, 0, 0, QP_ROUNDS_DOWN),
    [QP_IR_CAST]            = ROW("CAST",                    53,   0,   1, 1, 1, 1, 1, 1, 0),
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
    [QP_IR_SOFTMAX]         = ROW("SOFTMAX",                 25,   9,   1, 2, 3, 0, 0, 0, QP_NEEDS_COARSE_INPUT | QP_WORKS_IN_PLACE, .most_axes = 4, .fixed = { 0x1p-8F, -128 }),
    [QP_IR_LOG_SOFTMAX]     = ROW("LOG_SOFTMAX",             50,   0,   1, 2, 0, 0, 0, 0, QP_NEEDS_COARSE_INPUT, .most_axes = 4, .fixed = { 0x1p-4F, 127 }),
    [QP_IR_L2_NORMALIZE]    = ROW("L2_NORMALIZATION",        11,  12,   1, 2, 0, 0, 0, 0, 0, .most_axes = 4, .fixed = { 0x1p-7F, 0 }),

    [QP_IR_RESHAPE]         = ROW("RESHAPE",                 22,   0,   1, 1, 1, 1, 1, 1, MOVES_BYTES),
    [QP_IR_TRANSPOSE]       = ROW("TRANSPOSE",               39,   0,   1, 2, 5, 1, 1, 3, MOVES_BYTES, .most_axes = 6),
    [QP_IR_SLICE]           = ROW("STRIDED_SLICE",           45,  32,   1, 2, 2, 1, 1, 3, MOVES_BYTES, .most_axes = 5),
    [QP_IR_UPDATE_SLICE]    = ROW("DYNAMIC_UPDATE_SLICE",   151,   0,   1, 1, 0, 1, 1, 1, QP_SHARES_GRID | QP_CODES_AS_INT32 | QP_WORKS_IN_PLACE),
    [QP_IR_BROADCAST]       = ROW("BROADCAST_TO",           130,   0,   2, 3, 3, 2, 2, 2, MOVES_BYTES),
    [QP_IR_CONCAT]          = ROW("CONCATENATION",            2,  10,   1, 2, 3, 1, 1, 1, QP_SHARES_GRID, .most_axes = 4),
    [QP_IR_PAD]             = ROW("PAD",                     34,   0,   1, 2, 3, 1, 1, 0, QP_SHARES_GRID, .most_axes = 5),
    [QP_IR_MIRROR_PAD]      = ROW("MIRROR_PAD",             100,  77,   1, 2, 3, 1, 1, 0, QP_SHARES_GRID),
    [QP_IR_GATHER]          = ROW("GATHER",                  36,  23,   1, 2, 4, 1, 1, 3, MOVES_BYTES),
    [QP_IR_GATHER_ND]       = ROW("GATHER_ND",              107,   0,   1, 1, 3, 1, 1, 0, QP_SHARES_GRID),
};

/* Operators that qp_operator_of chooses in place of a row above, by the op's parameters. */
static const qp_operator relu6      = ROW("RELU6",        21, 0,   1, 2, 3, 0, 0, 0, QP_WRONG_IF_RESCALING);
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

/* Versions */

/* What an op may use that came with a later version of its operator, or with a later release. */
typedef enum feature {
    ANY = 1 << 0,
    INT16 = 1 << 1,
    INT4_WEIGHTS = 1 << 2,
    SCALE_PER_CHANNEL = 1 << 3,
    GROUPS = 1 << 4,
    DILATION = 1 << 5,
    ACTIVATION = 1 << 6,
    NOT_TWO_AXES = 1 << 7,
    FIVE_AXES = 1 << 8,
    SIX_AXES = 1 << 9,
    MULTIPLIER_OVER_ONE = 1 << 10,
    ALIGNED_CORNERS = 1 << 11,
    HALF_PIXELS = 1 << 12,
    BATCH_AXES = 1 << 13,
} feature;

/* A row applies to an op that has all its features, and whose last operand has its type, if it
 * names one. `release` is the minor number of the TensorFlow Lite 2.x that first computes that
 * rightly. Where a version is older than its release, the reference kernels load no newer one. */
static const struct requirement {
    qp_ir_code code;
    uint32_t features;
    int version, release;
    qp_dtype dtype;
} requirements[] = {
    { QP_IR_CONV, GROUPS, 6, 9, 0 },
    { QP_IR_CONV, INT4_WEIGHTS, 7, 11, 0 },
    { QP_IR_CONV, INT4_WEIGHTS | INT16, 8, 19,
      0 }, /* 2.14 would load version 7, and give garbage */
    { QP_IR_DEPTHWISE, DILATION, 2, 0, 0 },
    { QP_IR_DEPTHWISE, INT4_WEIGHTS, 6, 11, 0 },
    { QP_IR_TRANSPOSED_CONV, ACTIVATION, 4, 13, 0 },
    { QP_IR_DENSE, NOT_TWO_AXES, 5, 0, 0 },
    { QP_IR_DENSE, INT4_WEIGHTS, 10, 11, 0 },
    { QP_IR_DENSE, SCALE_PER_CHANNEL, 10, 11,
      0 }, /* 2.7 would load version 4, and give a constant */
    { QP_IR_DENSE, INT4_WEIGHTS | INT16, 11, 18, 0 },
    { QP_IR_RESIZE_NEAREST, ALIGNED_CORNERS, 3, 0, 0 },
    { QP_IR_RESIZE_NEAREST, HALF_PIXELS, 3, 0, 0 },
    { QP_IR_RESIZE_BILINEAR, HALF_PIXELS, 3, 0, 0 },
    { QP_IR_SPACE_TO_BATCH, INT16, 0, 12, 0 },
    { QP_IR_BATCH_TO_SPACE, INT16, 0, 12, 0 },
    { QP_IR_MUL, MULTIPLIER_OVER_ONE, 3, 0, 0 },
    { QP_IR_GELU, ANY, 0, 9, 0 },
    { QP_IR_GELU_BY_TANH, ANY, 0, 9, 0 },
    { QP_IR_SIGN, ANY, 0, 11, 0 },
    { QP_IR_CAST, ANY, 2, 0, QP_UINT32 },
    { QP_IR_CAST, ANY, 3, 8, QP_INT8 },
    { QP_IR_CAST, ANY, 4, 9, QP_UINT16 },
    { QP_IR_TOP_K, INT16, 0, 13, 0 },
    { QP_IR_TRANSPOSE, FIVE_AXES, 4, 0, 0 },
    { QP_IR_TRANSPOSE, SIX_AXES, 5, 12, 0 },
    { QP_IR_SLICE, FIVE_AXES, 4, 0, 0 },
    { QP_IR_UPDATE_SLICE, ANY, 0, 9, 0 },
    { QP_IR_UPDATE_SLICE, ANY, 0, 17, QP_INT64 },
    { QP_IR_PAD, FIVE_AXES, 4, 0, 0 },
    { QP_IR_MIRROR_PAD, INT16, 0, 12, 0 },
    { QP_IR_GATHER, BATCH_AXES, 5, 0, 0 },
    { QP_IR_GATHER, ANY, 6, 13, QP_INT16 },
    { QP_IR_GATHER_ND, ANY, 4, 13, QP_INT16 },
};

/* A feature means something only for the ops whose rows name it. */
static uint32_t features_of(const qp_ir_op *op)
{
    const qp_ir_value *x = op->in[0], *y = op->in[op->in_count > 1], *out = op->out;
    const qp_ir_params *p = &op->params;
    float product = x->quantization.scale * y->quantization.scale;
    int rank = out->shape.rank;
    bool resizes = op->code == QP_IR_RESIZE_NEAREST || op->code == QP_IR_RESIZE_BILINEAR;
    return ANY | INT16 * (x->dtype == QP_INT16) |
           INT4_WEIGHTS * (y->weights && y->weights->bits == 4) |
           SCALE_PER_CHANNEL * (y->weights && y->weights->per_channel && qp_ir_channels(out) > 1) |
           GROUPS * (qp_ir_channels(x) != (size_t)y->shape.dims[2]) |
           DILATION * (p->window.dilation[0] > 1 || p->window.dilation[1] > 1) |
           ACTIVATION * !qp_interval_equal(op->clamp, QP_UNBOUNDED) | NOT_TWO_AXES * (rank != 2) |
           FIVE_AXES * (rank > 4) | SIX_AXES * (rank > 5) |
           MULTIPLIER_OVER_ONE * (product > 0 && product >= out->quantization.scale) |
           ALIGNED_CORNERS * (resizes && p->resize.align_corners) |
           HALF_PIXELS * (resizes && p->resize.half_pixel_centers) |
           BATCH_AXES * (p->batch_axes > 0);
}

qp_operator_age qp_operator_age_of(const qp_ir_op *op)
{
    /* Many integer kernels came with no version of their own, so no older release is claimed. */
    enum { OLDEST_RELEASE = 7 };
    bool quantizes = op->code == QP_IR_CONVERT && qp_ir_is_quantized(op->out);
    qp_kernel_type type = qp_kernel_type_of(quantizes ? op->out : qp_main_operand(op));
    qp_operator_age age = {
        qp_operator_of(op)->versions[type == QP_KERNEL_TYPES ? QP_KERNEL_INT8 : type],
        OLDEST_RELEASE
    };
    for (const struct requirement *r = requirements; r < requirements + QP_LENGTH(requirements);
         r++) {
        bool has_type = !r->dtype || op->in[op->in_count - 1]->dtype == r->dtype ||
                        (op->in_count == 1 && op->out->dtype == r->dtype);
        if (r->code != op->code || !has_type || r->features & ~features_of(op))
            continue;
        age.version = r->version > age.version ? r->version : age.version;
        age.release = r->release > age.release ? r->release : age.release;
    }
    return age;
}

qp_str qp_min_runtime_version(const qp_ir *file)
{
    int release = 0;
    QP_EACH (op, file->ops) {
        int own = qp_operator_age_of(*op).release;
        release = own > release ? own : release;
    }
    return qp_format(file->ctx, "2.%d.0", release);
}

/* Limits */

void qp_check_table_count(qp_ctx *ctx, size_t tables)
{
    enum { MOST_TABLES = 1000000 }; /* at which the FlatBuffer verifier stops */
    if (tables > MOST_TABLES)
        qp_fail_with_remedy(
            ctx, QP_ERR_LIMIT_EXCEEDED,
            QP_ADVICE("Export one step of the model's loop and call it repeatedly, or give it a "
                      "shorter sequence"),
            "TensorFlow Lite loads no file with more than %d FlatBuffer tables, which is about "
            "250000 operators. With its loops unrolled, the model needs at least %zu tables",
            MOST_TABLES, tables);
}

size_t qp_least_table_count(const qp_ir *ir)
{
    size_t tables = 0;
    /* An operator has its options, and its result the quantization. Lowering may drop a quantizer
     * or a ReLU. */
    QP_EACH (op, ir->ops)
        if ((*op)->code != QP_IR_FAKE_QUANT && (*op)->code != QP_IR_CLAMP)
            tables +=
                2U + (qp_operator_of(*op)->options_type != 0) + qp_ir_is_quantized((*op)->out);
    return tables;
}

bool qp_is_in_micro(const qp_ir_op *op)
{
    bool moves_many_axes = op->out->shape.rank > 5 && !qp_ir_has(op, QP_IR_ALIASES);
    return !(qp_operator_of(op)->rules & QP_NOT_IN_MICRO) && !moves_many_axes;
}
