#include "lib/device/micro.h"

#include "lib/device/litert.h"
#include "lib/device/type_names.h"

enum { NARROW = QP_NO_WIDE_OR_UNSIGNED };

/* A row has the types that are lost, the most axes, and further rules. An operator without a row is
 * as in LiteRT. */
/* clang-format off */
static const qp_kernel_change changes[QP_OPERATOR_COUNT] = {
    [QP_IR_CONV]            = { .lacks = 0,                     0, QP_NO_INT4_WITH_INT16 },
    [QP_IR_DENSE]           = { .lacks = 0,                     4, QP_NO_INT4_WITH_INT16 | QP_PER_CHANNEL_IN_INT8_ONLY },
    [QP_IR_MATMUL]          = { .lacks = 0,                     4 },

    [QP_IR_RESIZE_BILINEAR] = { .lacks = I16 },
    [QP_IR_SPACE_TO_BATCH]  = { .lacks = I16 },
    [QP_IR_BATCH_TO_SPACE]  = { .lacks = I16 },

    [QP_IR_ADD]             = { .lacks = I64 },
    [QP_IR_SUB]             = { .lacks = I64 },
    [QP_IR_MUL]             = { .lacks = I64 },
    [QP_IR_FLOOR_DIV]       = { .lacks = INTEGERS },
    [QP_IR_FLOOR_MOD]       = { .lacks = INTEGERS },
    [QP_IR_POW]             = { .lacks = ALL },
    [QP_IR_SELECT]          = { .lacks = INTEGERS | BOOL },
    [QP_IR_GELU]            = { .lacks = ALL },
    [QP_IR_GELU_BY_TANH]    = { .lacks = ALL },
    [QP_IR_SIGN]            = { .lacks = ALL },
    [QP_IR_CAST]            = { .lacks = 0,                     0, NARROW | QP_GIVES_NO_TRUTH_VALUES },

    [QP_IR_SUM]             = { .lacks = INTEGERS },
    [QP_IR_MEAN]            = { .lacks = INTEGERS },
    [QP_IR_REDUCE_PROD]     = { .lacks = ALL },
    [QP_IR_REDUCE_MAX]      = { .lacks = I16 | INTEGERS,        0, QP_BETTER_AS_POOL },
    [QP_IR_REDUCE_MIN]      = { .lacks = I16 | INTEGERS,        0, QP_COMPOSED },
    [QP_IR_REDUCE_ANY]      = { .lacks = ALL },
    [QP_IR_ARG_MAX]         = { .lacks = INTEGERS,              0, NARROW },
    [QP_IR_ARG_MIN]         = { .lacks = INTEGERS,              0, NARROW },
    [QP_IR_SEGMENT_SUM]     = { .lacks = ALL },
    [QP_IR_SEGMENT_PROD]    = { .lacks = ALL },
    [QP_IR_SEGMENT_MAX]     = { .lacks = ALL },
    [QP_IR_SEGMENT_MIN]     = { .lacks = ALL },
    [QP_IR_SUPPRESS]        = { .lacks = ALL },
    [QP_IR_TOP_K]           = { .lacks = ALL },

    [QP_IR_TRANSPOSE]       = { .lacks = INTEGERS | BOOL,       0, NARROW },
    [QP_IR_SLICE]           = { .lacks = I64,                   4, NARROW },
    [QP_IR_UPDATE_SLICE]    = { .lacks = I64 | BOOL },
    [QP_IR_BROADCAST]       = { .lacks = 0,                     5 },
    [QP_IR_PAD]             = { .lacks = I64 },
    [QP_IR_MIRROR_PAD]      = { .lacks = I16 | INTEGERS,        0, QP_COMPOSED },
    [QP_IR_GATHER]          = { .lacks = I16 | INTEGERS | BOOL, 0, NARROW | QP_COMPOSED },
    [QP_IR_GATHER_ND]       = { .lacks = I16 | INTEGERS,        0, NARROW | QP_COMPOSED | QP_TAKES_SMALL_INTEGERS },

    [QP_IR_ROW]             = { .lacks = I64,                   0, NARROW },

    [QP_RELU_N1_TO_1]       = { .lacks = ALL },
    [QP_PAD_WITH_VALUE]     = { .lacks = I64 },
};
/* clang-format on */

qp_device *qp_micro(qp_ctx *ctx)
{
    qp_device *device = qp_derive_device(ctx, &qp_litert, changes);
    device->name = "TensorFlow Lite Micro";
    device->is_for_micro = true;
    device->most_axes = 6;
    device->most_joined = 10;
    return device;
}
