#include "lib/device/ethos.h"

#include "lib/device/micro.h"
#include "lib/device/type_names.h"
#include "lib/ir/window.h"

enum { LONGEST_STRIDE = 3, LONGEST_SIDE = 1 << 16 };

/* The size of an axis, with the last four taken as those of an image. */
static int64_t size_from_end(const qp_ir_value *x, int distance)
{
    return distance <= x->shape.rank ? x->shape.dims[x->shape.rank - distance] : 1;
}

static bool has_short_strides(const qp_ir_op *op)
{
    const qp_ir_window *w = &op->params.window;
    return w->stride[0] <= LONGEST_STRIDE && w->stride[1] <= LONGEST_STRIDE;
}

static bool strides_fit(const qp_ir_op *op)
{
    const qp_ir_window *w = &op->params.window;
    return has_short_strides(op) ||
           (qp_ir_is_unpadded(w) && w->dilation[0] <= 1 && w->dilation[1] <= 1);
}

static bool window_fits(const qp_ir_op *op)
{
    const qp_ir_window *w = &op->params.window;
    if (op->code == QP_IR_AVERAGE_POOL && !qp_ir_is_unpadded(w))
        return w->size[0] <= 8 && w->size[1] <= 8;
    return w->size[0] <= 256 && (int64_t)w->size[0] * w->size[1] <= LONGEST_SIDE;
}

static bool pool_fits(const qp_ir_op *op)
{
    return window_fits(op) && strides_fit(op);
}

static bool spreads_by_two(const qp_ir_op *op)
{
    const qp_ir_window *w = &op->params.window;
    for (int side = 0; side < 2; side++) {
        bool is_flat = op->in[0]->shape.dims[side + 1] == 1 && w->size[side] == 1;
        if (w->stride[side] > 2 || (w->stride[side] < w->stride[!side] && !is_flat))
            return false;
    }
    return true;
}

static double enlargement(const qp_ir_op *op, int side)
{
    int64_t corner = op->params.resize.align_corners;
    int64_t from = op->in[0]->shape.dims[side + 1], to = op->out->shape.dims[side + 1];
    return from == corner ? (double)to : (double)(to - corner) / (double)(from - corner);
}

static bool is_power_of_two(double x)
{
    return frexp(x, &(int){ 0 }) == 0.5;
}

static bool is_one_pixel(const qp_ir_value *image)
{
    return image->shape.dims[1] == 1 && image->shape.dims[2] == 1;
}

static bool enlarges_evenly(const qp_ir_op *op)
{
    double down = enlargement(op, 0), across = enlargement(op, 1), factor = fmax(down, across);
    bool only_doubles = op->code == QP_IR_RESIZE_BILINEAR && op->params.resize.half_pixel_centers;
    bool is_even =
        down == across || (fmin(down, across) == 1 && op->out->shape.dims[down == 1 ? 1 : 2] == 1);
    return is_one_pixel(op->in[0]) ||
           (is_even && is_power_of_two(factor) && factor >= 2 && factor <= (only_doubles ? 2 : 8));
}

static bool resizes_within_limits(const qp_ir_op *op)
{
    for (int side = 0; side < 2 && !is_one_pixel(op->in[0]); side++) {
        double factor = enlargement(op, side);
        if (factor > 1024 ||
            (op->code == QP_IR_RESIZE_BILINEAR && (factor < 1 || !is_power_of_two(factor))))
            return false;
    }
    return true;
}

static bool mean_fits(const qp_ir_op *op)
{
    const qp_ir_value *x = op->in[0];
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (op->params.axes >> axis & 1 && x->shape.dims[axis] > 4096)
            return false;
    bool is_over_depth = op->params.axes >> (x->shape.rank - 1) & 1;
    bool is_flat = size_from_end(x, 1) == 1 || size_from_end(x, 2) == 1 || size_from_end(x, 3) == 1;
    return size_from_end(x, 4) == 1 && (!is_over_depth || is_flat);
}

static bool is_over_few_channels(const qp_ir_op *op)
{
    return op->params.axis == op->in[0]->shape.rank - 1 && qp_ir_channels(op->in[0]) <= 127;
}

static bool softmax_fits(const qp_ir_op *op)
{
    return size_from_end(op->out, 2) * size_from_end(op->out, 3) <= LONGEST_SIDE;
}

static bool strides_over_pixels(const qp_ir_op *op)
{
    for (int axis = 0, rank = op->out->shape.rank; axis < rank; axis++) {
        int32_t stride = op->params.slice.stride[axis];
        if (stride < 0 || (stride > 1 && axis != rank - 2 && axis != rank - 3))
            return false;
    }
    return true;
}

static bool transpose_fits(const qp_ir_op *op)
{
    for (int axis = 0; axis < op->out->shape.rank; axis++)
        if (op->out->shape.dims[axis] > LONGEST_SIDE)
            return false;
    for (int a = 1; size_from_end(op->in[0], 4) > 1 && a <= 4; a++)
        for (int b = 1; b < a; b++)
            if (size_from_end(op->out, a) * size_from_end(op->out, b) > LONGEST_SIDE)
                return false;
    return true;
}

static bool casts_known_types(const qp_ir_op *op)
{
    return qp_kernel_type_of(op->out) & (CODES | I32);
}

static bool gathers_after_batch(const qp_ir_op *op)
{
    return op->params.axis == op->params.batch_axes;
}

/* clang-format off */
static const qp_kernel_change changes[QP_OPERATOR_COUNT] = {
    [QP_IR_CONV]            = { .rules = QP_NO_INT4 },
    [QP_IR_DEPTHWISE]       = { .rules = QP_NO_INT4 },
    [QP_IR_DENSE]           = { .rules = QP_NO_INT4 },
    [QP_IR_MEAN]            = { .rules = QP_BETTER_AS_POOL },
    /* Vela fails on its condition for the U55. For the U85 it leaves the loop to the CPU, which then
     * calls the NPU several times in each step. */
    [QP_IR_WHILE]           = { .lacks = ALL },
    /* Every runtime has this kernel. Elsewhere a table serves, which also takes in its neighbours. */
    [QP_IR_RSQRT]           = { .gains = I8 },
};

static const qp_npu_kernel u55[QP_OPERATOR_COUNT] = {
    [QP_IR_CONV]            = { .types = CODES,       .fits = strides_fit },
    [QP_IR_DEPTHWISE]       = { .types = CODES,       .fits = has_short_strides },
    [QP_IR_TRANSPOSED_CONV] = { .types = CODES,       .fits = spreads_by_two },
    [QP_IR_DENSE]           = { .types = CODES },
    [QP_IR_MATMUL]          = { .types = I8 },
    [QP_IR_LSTM]            = { .types = CODES },

    [QP_IR_MAX_POOL]        = { .types = CODES,       .fits = pool_fits },
    [QP_IR_AVERAGE_POOL]    = { .types = CODES,       .fits = pool_fits },
    [QP_IR_RESIZE_NEAREST]  = { .types = CODES,       .fits = enlarges_evenly },
    [QP_IR_RESIZE_BILINEAR] = { .types = CODES,       .fits = enlarges_evenly },

    [QP_IR_ADD]             = { .types = CODES | I32 },
    [QP_IR_SUB]             = { .types = CODES | I32 },
    [QP_IR_MUL]             = { .types = CODES | I32 },
    [QP_IR_MAXIMUM]         = { .types = CODES },
    [QP_IR_MINIMUM]         = { .types = CODES },
    [QP_IR_CLAMP]           = { .types = CODES },
    [QP_IR_LEAKY_RELU]      = { .types = CODES },
    [QP_IR_PRELU]           = { .types = CODES },
    [QP_IR_LOGISTIC]        = { .types = CODES },
    [QP_IR_TANH]            = { .types = CODES },
    [QP_IR_HARD_SWISH]      = { .types = CODES },
    [QP_IR_ABS]             = { .types = CODES },
    [QP_IR_RSQRT]           = { .types = CODES },
    [QP_IR_CONVERT]         = { .types = CODES },

    [QP_IR_MEAN]            = { .types = CODES,       .fits = mean_fits },
    [QP_IR_REDUCE_MAX]      = { .types = CODES },
    [QP_IR_REDUCE_MIN]      = { .types = CODES },
    [QP_IR_ARG_MAX]         = { .types = CODES,       .fits = is_over_few_channels },
    [QP_IR_SOFTMAX]         = { .types = CODES,       .fits = softmax_fits },

    [QP_IR_RESHAPE]         = { .types = CODES | I32 },
    [QP_IR_TRANSPOSE]       = { .types = CODES,       .fits = transpose_fits },
    [QP_IR_SLICE]           = { .types = CODES,       .fits = strides_over_pixels },
    [QP_IR_CONCAT]          = { .types = CODES },
    [QP_IR_PAD]             = { .types = CODES },
    [QP_IR_MIRROR_PAD]      = { .types = CODES },

    [QP_RELU6]              = { .types = CODES },
    [QP_PAD_WITH_VALUE]     = { .types = CODES },
};

/* The rows in which it differs from the U55. */
static const qp_npu_kernel u85[QP_OPERATOR_COUNT] = {
    [QP_IR_CONV]            = { .types = CODES },
    [QP_IR_DEPTHWISE]       = { .types = CODES },
    [QP_IR_TRANSPOSED_CONV] = { .types = CODES },
    [QP_IR_MATMUL]          = { .types = CODES },

    [QP_IR_MAX_POOL]        = { .types = CODES,              .fits = window_fits },
    [QP_IR_AVERAGE_POOL]    = { .types = CODES,              .fits = window_fits },
    [QP_IR_RESIZE_NEAREST]  = { .types = CODES,              .fits = resizes_within_limits },
    [QP_IR_RESIZE_BILINEAR] = { .types = CODES,              .fits = resizes_within_limits },

    [QP_IR_DIV]             = { .types = I32 },
    [QP_IR_MAXIMUM]         = { .types = CODES | I32 },
    [QP_IR_MINIMUM]         = { .types = CODES | I32 },
    [QP_IR_SELECT]          = { .types = CODES },
    [QP_IR_EQUAL]           = { .types = I32 | BOOL },
    [QP_IR_NOT_EQUAL]       = { .types = I32 | BOOL },
    [QP_IR_LESS]            = { .types = I32 },
    [QP_IR_LESS_EQUAL]      = { .types = I32 },
    [QP_IR_AND]             = { .types = BOOL },
    [QP_IR_OR]              = { .types = BOOL },
    [QP_IR_NOT]             = { .types = BOOL },
    [QP_IR_CAST]            = { .types = CODES | I32 | BOOL, .fits = casts_known_types },

    [QP_IR_REDUCE_ALL]      = { .types = BOOL },
    [QP_IR_ARG_MAX]         = { .types = CODES },

    [QP_IR_RESHAPE]         = { .types = CODES | I32 | BOOL },
    [QP_IR_TRANSPOSE]       = { .types = CODES },
    [QP_IR_SLICE]           = { .types = CODES | I32 | BOOL, .fits = strides_over_pixels },
    [QP_IR_CONCAT]          = { .types = CODES | I32 | BOOL },
    [QP_IR_PAD]             = { .types = CODES | I32 },
    [QP_IR_GATHER]          = { .types = CODES,              .fits = gathers_after_batch, .takes_plain_int8 = true },

    [QP_IR_VAR_HANDLE]      = { .types = I32 },
    [QP_IR_READ_VARIABLE]   = { .types = I32 },
    [QP_IR_ASSIGN_VARIABLE] = { .types = I32 },

    [QP_PAD_WITH_VALUE]     = { .types = CODES | I32 },
};
/* clang-format on */

qp_device *qp_ethos_u55(qp_ctx *ctx)
{
    qp_device *device = qp_derive_device(ctx, qp_micro(ctx), changes);
    device->npu = u55;
    device->needs_numeric_ends = true; /* or Vela fails */
    device->initializes_late = true;
    return device;
}

qp_device *qp_ethos_u85(qp_ctx *ctx)
{
    qp_npu_kernel *npu = qp_new_array(ctx, qp_npu_kernel, QP_OPERATOR_COUNT);
    for (size_t i = 0; i < QP_OPERATOR_COUNT; i++)
        npu[i] = u85[i].types ? u85[i] : u55[i];
    qp_device *device = qp_ethos_u55(ctx);
    device->npu = npu;
    device->needs_numeric_ends = false;
    device->initializes_late = false;
    return device;
}
