#include "lib/device/operators.h"

#define WINDOW QP_FIELD_PADDING, QP_FIELD_STRIDE_X, QP_FIELD_STRIDE_Y

/* After its name, a row has the operator's two numbers in the schema, and its versions for int8 and
 * int16. The second option of ADD and SUB is pot_scale_int16, which would allow only powers of two.
 */
/* clang-format off */
static const qp_operator operators[] = {
    [QP_IR_CONV]            = { .name = "CONV_2D",                   3,   1, 3, 4, .options = { WINDOW, QP_FIELD_ACTIVATION, QP_FIELD_DILATION_X, QP_FIELD_DILATION_Y }, .further_options = { QP_FIELD_UNUSED } },
    [QP_IR_DEPTHWISE]       = { .name = "DEPTHWISE_CONV_2D",         4,   2, 3, 5, .options = { WINDOW, QP_FIELD_DEPTH_MULTIPLIER, QP_FIELD_ACTIVATION, QP_FIELD_DILATION_X, QP_FIELD_DILATION_Y } },
    [QP_IR_TRANSPOSED_CONV] = { .name = "TRANSPOSE_CONV",           67,  49, 3, 3, .options = { WINDOW, QP_FIELD_ACTIVATION }, .constants = QP_TAKES_SHAPE, .operand_order = "a102", .further_options = { QP_FIELD_UNUSED } },
    [QP_IR_DENSE]           = { .name = "FULLY_CONNECTED",           9,   8, 4, 7, .options = { QP_FIELD_ACTIVATION, QP_FIELD_WEIGHTS_FORMAT, QP_FIELD_KEEPS_AXES }, .further_options = { QP_FIELD_UNUSED, QP_FIELD_UNUSED } },
    [QP_IR_MATMUL]          = { .name = "BATCH_MATMUL",            126, 101, 2, 3, .options = { QP_FIELD_TRANSPOSES_LEFT, QP_FIELD_TRANSPOSES_RIGHT }, .further_options = { QP_FIELD_UNUSED } },

    [QP_IR_MAX_POOL]        = { .name = "MAX_POOL_2D",              17,   5, 2, 3, .options = { WINDOW, QP_FIELD_WIDTH, QP_FIELD_HEIGHT }, .further_options = { QP_FIELD_ACTIVATION } },
    [QP_IR_AVERAGE_POOL]    = { .name = "AVERAGE_POOL_2D",           1,   5, 2, 3, .options = { WINDOW, QP_FIELD_WIDTH, QP_FIELD_HEIGHT }, .further_options = { QP_FIELD_ACTIVATION } },
    [QP_IR_RESIZE_NEAREST]  = { .name = "RESIZE_NEAREST_NEIGHBOR",  97,  74, 2, 4, .options = { QP_FIELD_ALIGN_CORNERS, QP_FIELD_HALF_PIXELS }, .constants = QP_TAKES_IMAGE_SIZE },
    [QP_IR_RESIZE_BILINEAR] = { .name = "RESIZE_BILINEAR",          23,  15, 2, 4, .options = { QP_FIELD_UNUSED, QP_FIELD_UNUSED, QP_FIELD_ALIGN_CORNERS, QP_FIELD_HALF_PIXELS }, .constants = QP_TAKES_IMAGE_SIZE },
    [QP_IR_SPACE_TO_BATCH]  = { .name = "SPACE_TO_BATCH_ND",        38,   0, 2, 4, .constants = QP_TAKES_BLOCKS },
    [QP_IR_BATCH_TO_SPACE]  = { .name = "BATCH_TO_SPACE_ND",        37,   0, 2, 4, .constants = QP_TAKES_BLOCKS },

    [QP_IR_ADD]             = { .name = "ADD",                       0,  11, 2, 3, .options = { QP_FIELD_ACTIVATION, QP_FIELD_UNUSED } },
    [QP_IR_SUB]             = { .name = "SUB",                      41,  28, 2, 5, .options = { QP_FIELD_ACTIVATION, QP_FIELD_UNUSED } },
    [QP_IR_MUL]             = { .name = "MUL",                      18,  21, 2, 4, .options = { QP_FIELD_ACTIVATION } },
    [QP_IR_DIV]             = { .name = "DIV",                      42,  29, 0, 0, .options = { QP_FIELD_ACTIVATION } },
    [QP_IR_FLOOR_DIV]       = { .name = "FLOOR_DIV",                90,   0, 0, 0 },
    [QP_IR_FLOOR_MOD]       = { .name = "FLOOR_MOD",                95,   0, 0, 0 },
    [QP_IR_POW]             = { .name = "POW",                      78,   0, 0, 0 },
    [QP_IR_MAXIMUM]         = { .name = "MAXIMUM",                  55,   0, 2, 4 },
    [QP_IR_MINIMUM]         = { .name = "MINIMUM",                  57,   0, 2, 4 },
    [QP_IR_SELECT]          = { .name = "SELECT_V2",               123,   0, 1, 1 },
    [QP_IR_EQUAL]           = { .name = "EQUAL",                    71,   0, 0, 0 },
    [QP_IR_NOT_EQUAL]       = { .name = "NOT_EQUAL",                72,   0, 0, 0 },
    [QP_IR_LESS]            = { .name = "LESS",                     58,   0, 0, 0 },
    [QP_IR_LESS_EQUAL]      = { .name = "LESS_EQUAL",               63,   0, 0, 0 },
    [QP_IR_AND]             = { .name = "LOGICAL_AND",              86,   0, 0, 0 },
    [QP_IR_OR]              = { .name = "LOGICAL_OR",               84,   0, 0, 0 },
    [QP_IR_NOT]             = { .name = "LOGICAL_NOT",              87,   0, 0, 0 },
    [QP_IR_CLAMP]           = { .name = "RELU",                     19,   0, 2, 3 },
    [QP_IR_LEAKY_RELU]      = { .name = "LEAKY_RELU",               98,  75, 1, 2, .options = { QP_FIELD_SLOPE }, .operand_order = "0" },
    [QP_IR_PRELU]           = { .name = "PRELU",                    54,   0, 1, 0 },
    [QP_IR_LOGISTIC]        = { .name = "LOGISTIC",                 14,   0, 2, 3 },
    [QP_IR_TANH]            = { .name = "TANH",                     28,   0, 2, 3 },
    [QP_IR_HARD_SWISH]      = { .name = "HARD_SWISH",              117,   0, 1, 0 },
    [QP_IR_GELU]            = { .name = "GELU",                    150, 116, 2, 0, .options = { QP_FIELD_BY_TANH } },
    [QP_IR_GELU_BY_TANH]    = { .name = "GELU",                    150, 116, 2, 0, .options = { QP_FIELD_BY_TANH } },
    [QP_IR_ABS]             = { .name = "ABS",                     101,   0, 2, 3 },
    [QP_IR_SIGN]            = { .name = "SIGN",                    158,   0, 0, 0 },
    [QP_IR_SQRT]            = { .name = "SQRT",                     75,   0, 0, 0 },
    [QP_IR_RSQRT]           = { .name = "RSQRT",                    76,   0, 2, 0 },
    [QP_IR_EXP]             = { .name = "EXP",                      47,   0, 0, 0 },
    [QP_IR_LOG]             = { .name = "LOG",                      73,   0, 0, 0 },
    [QP_IR_SIN]             = { .name = "SIN",                      66,   0, 0, 0 },
    [QP_IR_COS]             = { .name = "COS",                     108,   0, 0, 0 },
    [QP_IR_FLOOR]           = { .name = "FLOOR",                     8,   0, 0, 0 },
    [QP_IR_CAST]            = { .name = "CAST",                     53,   0, 1, 1, .further_options = { QP_FIELD_UNUSED, QP_FIELD_UNUSED } },
    [QP_IR_CONVERT]         = { .name = "QUANTIZE",                114,   0, 1, 2 },

    [QP_IR_SUM]             = { .name = "SUM",                      74,  27, 0, 0, .options = { QP_FIELD_KEEPS_REDUCED }, .constants = QP_TAKES_AXES },
    [QP_IR_MEAN]            = { .name = "MEAN",                     40,  27, 2, 3, .options = { QP_FIELD_KEEPS_REDUCED }, .constants = QP_TAKES_AXES },
    [QP_IR_REDUCE_PROD]     = { .name = "REDUCE_PROD",              81,  27, 0, 0, .options = { QP_FIELD_KEEPS_REDUCED }, .constants = QP_TAKES_AXES },
    [QP_IR_REDUCE_MAX]      = { .name = "REDUCE_MAX",               82,  27, 2, 3, .options = { QP_FIELD_KEEPS_REDUCED }, .constants = QP_TAKES_AXES },
    [QP_IR_REDUCE_MIN]      = { .name = "REDUCE_MIN",               89,  27, 2, 3, .options = { QP_FIELD_KEEPS_REDUCED }, .constants = QP_TAKES_AXES },
    [QP_IR_REDUCE_ANY]      = { .name = "REDUCE_ANY",               91,  27, 0, 0, .options = { QP_FIELD_KEEPS_REDUCED }, .constants = QP_TAKES_AXES },
    [QP_IR_REDUCE_ALL]      = { .name = "REDUCE_ALL",              140,  27, 0, 0, .options = { QP_FIELD_KEEPS_REDUCED }, .constants = QP_TAKES_AXES },
    [QP_IR_ARG_MAX]         = { .name = "ARG_MAX",                  56,  40, 2, 0, .options = { QP_FIELD_RESULT_TYPE }, .constants = QP_TAKES_AXIS },
    [QP_IR_ARG_MIN]         = { .name = "ARG_MIN",                  79,  57, 2, 0, .options = { QP_FIELD_RESULT_TYPE }, .constants = QP_TAKES_AXIS },
    [QP_IR_TOP_K]           = { .name = "TOPK_V2",                  48,   0, 2, 3, .constants = QP_TAKES_COUNT },
    [QP_IR_SOFTMAX]         = { .name = "SOFTMAX",                  25,   9, 2, 3, .options = { QP_FIELD_BETA } },
    [QP_IR_LOG_SOFTMAX]     = { .name = "LOG_SOFTMAX",              50,   0, 2, 0 },
    [QP_IR_L2_NORMALIZE]    = { .name = "L2_NORMALIZATION",         11,  12, 2, 0, .options = { QP_FIELD_ACTIVATION } },
    [QP_IR_SEGMENT_SUM]     = { .name = "UNSORTED_SEGMENT_SUM",    155,   0, 0, 0 },
    [QP_IR_SEGMENT_PROD]    = { .name = "UNSORTED_SEGMENT_PROD",   153,   0, 0, 0 },
    [QP_IR_SEGMENT_MAX]     = { .name = "UNSORTED_SEGMENT_MAX",    154,   0, 0, 0 },
    [QP_IR_SEGMENT_MIN]     = { .name = "UNSORTED_SEGMENT_MIN",    157,   0, 0, 0 },
    [QP_IR_SUPPRESS]        = { .name = "NON_MAX_SUPPRESSION_V4",  120,   0, 0, 0 },

    [QP_IR_RESHAPE]         = { .name = "RESHAPE",                  22,   0, 1, 1, .constants = QP_TAKES_SHAPE, .further_options = { QP_FIELD_SIZES } },
    [QP_IR_TRANSPOSE]       = { .name = "TRANSPOSE",                39,   0, 2, 5, .constants = QP_TAKES_ORDER },
    [QP_IR_SLICE]           = { .name = "STRIDED_SLICE",            45,  32, 2, 2, .options = { QP_FIELD_OPEN_STARTS, QP_FIELD_OPEN_ENDS }, .constants = QP_TAKES_BOUNDS, .further_options = { QP_FIELD_ELLIPSIS, QP_FIELD_NEW_AXES, QP_FIELD_SHRINKS, QP_FIELD_ENDS_ARE_LENGTHS } },
    [QP_IR_UPDATE_SLICE]    = { .name = "DYNAMIC_UPDATE_SLICE",    151,   0, 1, 0 },
    [QP_IR_BROADCAST]       = { .name = "BROADCAST_TO",            130,   0, 3, 3, .constants = QP_TAKES_SHAPE },
    [QP_IR_CONCAT]          = { .name = "CONCATENATION",             2,  10, 2, 3, .options = { QP_FIELD_AXIS }, .further_options = { QP_FIELD_ACTIVATION } },
    [QP_IR_PAD]             = { .name = "PAD",                      34,   0, 2, 3, .constants = QP_TAKES_PADDINGS },
    [QP_IR_MIRROR_PAD]      = { .name = "MIRROR_PAD",              100,  77, 2, 3, .options = { QP_FIELD_REPEATS_EDGE }, .constants = QP_TAKES_PADDINGS },
    [QP_IR_GATHER]          = { .name = "GATHER",                   36,  23, 2, 4, .options = { QP_FIELD_AXIS, QP_FIELD_BATCH_AXES } },
    [QP_IR_GATHER_ND]       = { .name = "GATHER_ND",               107,   0, 1, 3 },

    [QP_IR_WHILE]           = { .name = "WHILE",                   119,  93, 1, 1, .options = { QP_FIELD_FIRST_GRAPH, QP_FIELD_SECOND_GRAPH } },
    [QP_IR_LSTM]            = { .name = "UNIDIRECTIONAL_SEQUENCE_LSTM", 44, 71, 1, 0, .options = { QP_FIELD_CELL_ACTIVATION }, .operand_order = "012345678---9ABC--DE----" },

    [QP_IR_CALL_ONCE]       = { .name = "CALL_ONCE",               129, 103, 1, 1, .options = { QP_FIELD_FIRST_GRAPH }, .operand_order = "" },
    [QP_IR_VAR_HANDLE]      = { .name = "VAR_HANDLE",              142, 111, 1, 1, .options = { QP_FIELD_UNUSED, QP_FIELD_UNUSED }, .operand_order = "" },
    [QP_IR_READ_VARIABLE]   = { .name = "READ_VARIABLE",           143,   0, 1, 1 },
    [QP_IR_ASSIGN_VARIABLE] = { .name = "ASSIGN_VARIABLE",         144,   0, 1, 1 },

    [QP_RELU6]              = { .name = "RELU6",                    21,   0, 2, 3 },
    [QP_RELU_N1_TO_1]       = { .name = "RELU_N1_TO_1",             20,   0, 1, 0 },
    [QP_PAD_WITH_VALUE]     = { .name = "PADV2",                    60,   0, 2, 3, .constants = QP_TAKES_PADDINGS, .operand_order = "0a1" },
    [QP_DEQUANTIZE]         = { .name = "DEQUANTIZE",                6,   0, 2, 3 },

    /* Those that quantd never writes follow, first the ones whose options it reads. */
    [QP_OPERATOR_COUNT] =
    { .name = "DEPTH_TO_SPACE",                 5,  94, .options = { QP_FIELD_BLOCK } },
    { .name = "SPACE_TO_DEPTH",                26,  19, .options = { QP_FIELD_BLOCK } },
    { .name = "LOCAL_RESPONSE_NORMALIZATION",  13,  13, .options = { QP_FIELD_RADIUS, QP_FIELD_BIAS, QP_FIELD_SLOPE, QP_FIELD_BETA } },
    { .name = "SQUEEZE",                       43,  30, .options = { QP_FIELD_SIZES } },
    { .name = "SPLIT",                         49,  35, .options = { QP_FIELD_PARTS } },
    { .name = "SPLIT_V",                      102,  79, .options = { QP_FIELD_PARTS } },
    { .name = "SHAPE",                         77,  55, .options = { QP_FIELD_UNUSED } },
    { .name = "PACK",                          83,  59, .options = { QP_FIELD_PARTS, QP_FIELD_AXIS } },
    { .name = "UNPACK",                        88,  64, .options = { QP_FIELD_PARTS, QP_FIELD_AXIS } },
    { .name = "REVERSE_SEQUENCE",             112,  87, .options = { QP_FIELD_AXIS, QP_FIELD_BATCH_AXES } },
    { .name = "ONE_HOT",                       85,  61, .options = { QP_FIELD_AXIS } },
    { .name = "CUMSUM",                       128, 102, .options = { QP_FIELD_EXCLUSIVE, QP_FIELD_REVERSE } },
    { .name = "IF",                           118,  92, .options = { QP_FIELD_FIRST_GRAPH, QP_FIELD_SECOND_GRAPH } },
    { .name = "STABLEHLO_COMPOSITE",          206,   0, .options = { QP_FIELD_UNUSED, QP_FIELD_FIRST_GRAPH, QP_FIELD_UNUSED, QP_FIELD_UNUSED, QP_FIELD_UNUSED } },
    { .name = "CONV_3D",                      132, 106, .options = { QP_FIELD_PADDING, QP_FIELD_STRIDE_Z, QP_FIELD_STRIDE_X, QP_FIELD_STRIDE_Y, QP_FIELD_ACTIVATION, QP_FIELD_DILATION_Z, QP_FIELD_DILATION_X, QP_FIELD_DILATION_Y } },
#define NAMED(id, number) { .name = #id, number }
    NAMED(EMBEDDING_LOOKUP, 7), NAMED(HASHTABLE_LOOKUP, 10), NAMED(L2_POOL_2D, 12), NAMED(LSH_PROJECTION, 15), NAMED(LSTM, 16),
    NAMED(RNN, 24), NAMED(SVDF, 27), NAMED(CONCAT_EMBEDDINGS, 29), NAMED(SKIP_GRAM, 30), NAMED(CALL, 31), NAMED(CUSTOM, 32),
    NAMED(EMBEDDING_LOOKUP_SPARSE, 33), NAMED(UNIDIRECTIONAL_SEQUENCE_RNN, 35),
    NAMED(BIDIRECTIONAL_SEQUENCE_RNN, 46), NAMED(BIDIRECTIONAL_SEQUENCE_LSTM, 52), NAMED(NEG, 59), NAMED(GREATER, 61),
    NAMED(GREATER_EQUAL, 62), NAMED(SELECT, 64), NAMED(SLICE, 65), NAMED(SPARSE_TO_DENSE, 68), NAMED(TILE, 69), NAMED(EXPAND_DIMS, 70),
    NAMED(FAKE_QUANT, 80), NAMED(SQUARE, 92), NAMED(ZEROS_LIKE, 93), NAMED(FILL, 94), NAMED(RANGE, 96), NAMED(SQUARED_DIFFERENCE, 99),
    NAMED(UNIQUE, 103), NAMED(CEIL, 104), NAMED(REVERSE_V2, 105), NAMED(ADD_N, 106), NAMED(WHERE, 109), NAMED(RANK, 110), NAMED(ELU, 111),
    NAMED(MATRIX_DIAG, 113), NAMED(MATRIX_SET_DIAG, 115), NAMED(ROUND, 116),
    NAMED(NON_MAX_SUPPRESSION_V5, 121), NAMED(SCATTER_ND, 122), NAMED(DENSIFY, 124),
    NAMED(SEGMENT_SUM, 125), NAMED(RFFT2D, 131), NAMED(IMAG, 133), NAMED(REAL, 134), NAMED(COMPLEX_ABS, 135),
    NAMED(HASHTABLE, 136), NAMED(HASHTABLE_FIND, 137), NAMED(HASHTABLE_IMPORT, 138), NAMED(HASHTABLE_SIZE, 139),
    NAMED(CONV_3D_TRANSPOSE, 141),
    NAMED(BROADCAST_ARGS, 145), NAMED(RANDOM_STANDARD_NORMAL, 146), NAMED(BUCKETIZE, 147), NAMED(RANDOM_UNIFORM, 148),
    NAMED(MULTINOMIAL, 149), NAMED(RELU_0_TO_1, 152),
    NAMED(ATAN2, 156), NAMED(BITCAST, 159), NAMED(BITWISE_XOR, 160),
    NAMED(RIGHT_SHIFT, 161), NAMED(STABLEHLO_LOGISTIC, 162), NAMED(STABLEHLO_ADD, 163), NAMED(STABLEHLO_DIVIDE, 164),
    NAMED(STABLEHLO_MULTIPLY, 165), NAMED(STABLEHLO_MAXIMUM, 166), NAMED(STABLEHLO_RESHAPE, 167), NAMED(STABLEHLO_CLAMP, 168),
    NAMED(STABLEHLO_CONCATENATE, 169), NAMED(STABLEHLO_BROADCAST_IN_DIM, 170), NAMED(STABLEHLO_CONVOLUTION, 171),
    NAMED(STABLEHLO_SLICE, 172), NAMED(STABLEHLO_CUSTOM_CALL, 173), NAMED(STABLEHLO_REDUCE, 174), NAMED(STABLEHLO_ABS, 175),
    NAMED(STABLEHLO_AND, 176), NAMED(STABLEHLO_COSINE, 177), NAMED(STABLEHLO_EXPONENTIAL, 178), NAMED(STABLEHLO_FLOOR, 179),
    NAMED(STABLEHLO_LOG, 180), NAMED(STABLEHLO_MINIMUM, 181), NAMED(STABLEHLO_NEGATE, 182), NAMED(STABLEHLO_OR, 183),
    NAMED(STABLEHLO_POWER, 184), NAMED(STABLEHLO_REMAINDER, 185), NAMED(STABLEHLO_RSQRT, 186), NAMED(STABLEHLO_SELECT, 187),
    NAMED(STABLEHLO_SUBTRACT, 188), NAMED(STABLEHLO_TANH, 189), NAMED(STABLEHLO_SCATTER, 190), NAMED(STABLEHLO_COMPARE, 191),
    NAMED(STABLEHLO_CONVERT, 192), NAMED(STABLEHLO_DYNAMIC_SLICE, 193), NAMED(STABLEHLO_DYNAMIC_UPDATE_SLICE, 194),
    NAMED(STABLEHLO_PAD, 195), NAMED(STABLEHLO_IOTA, 196), NAMED(STABLEHLO_DOT_GENERAL, 197), NAMED(STABLEHLO_REDUCE_WINDOW, 198),
    NAMED(STABLEHLO_SORT, 199), NAMED(STABLEHLO_WHILE, 200), NAMED(STABLEHLO_GATHER, 201), NAMED(STABLEHLO_TRANSPOSE, 202),
    NAMED(DILATE, 203), NAMED(STABLEHLO_RNG_BIT_GENERATOR, 204), NAMED(REDUCE_WINDOW, 205), NAMED(STABLEHLO_SHIFT_LEFT, 207),
    NAMED(STABLEHLO_CBRT, 208), NAMED(STABLEHLO_CASE, 209),
};
/* clang-format on */

size_t qp_operator_index(const qp_ir_op *op)
{
    if (op->code == QP_IR_CLAMP && isfinite(op->clamp.high))
        return op->clamp.low == 0 ? QP_RELU6 : QP_RELU_N1_TO_1;
    if (op->code == QP_IR_CONVERT && qp_ir_is_real(op->out))
        return QP_DEQUANTIZE;
    return qp_ir_has(op, QP_IR_PADS) && op->in_count > 1 ? QP_PAD_WITH_VALUE : (size_t)op->code;
}

const qp_operator *qp_operator_of(const qp_ir_op *op)
{
    return &operators[qp_operator_index(op)];
}

const qp_operator *qp_find_operator(int number, qp_ir_code *code)
{
    *code = QP_IR_NONE;
    for (size_t i = 0; i < QP_LENGTH(operators); i++)
        if (operators[i].name && operators[i].code == number) {
            *code = i < QP_IR_COUNT ? (qp_ir_code)i : QP_IR_NONE;
            return &operators[i];
        }
    return NULL;
}

qp_kernel_type qp_kernel_type_of(const qp_ir_value *value)
{
    if (qp_ir_is_quantized(value))
        return value->dtype == QP_INT16 ? QP_KERNEL_INT16 : QP_KERNEL_INT8;
    return value->dtype == QP_FLOAT32 ? QP_KERNEL_FLOAT
           : value->dtype == QP_INT32 ? QP_KERNEL_INT32
           : value->dtype == QP_INT64 ? QP_KERNEL_INT64
           : value->dtype == QP_BOOL  ? QP_KERNEL_BOOL
                                      : QP_KERNEL_SMALL_INTEGER;
}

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
        if (qp_operator_of(*op)->name && (*op)->code != QP_IR_CLAMP)
            tables +=
                2U + (qp_operator_of(*op)->options_type != 0) + qp_ir_is_quantized((*op)->out);
    return tables;
}
