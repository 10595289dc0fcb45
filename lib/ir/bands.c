#include "lib/ir/bands.h"

#include "lib/ir/window.h"
#include "lib/kernels/matrix.h"

#include <sys/param.h>

bool qp_ir_is_pointwise(const qp_ir_op *layer)
{
    const qp_ir_window *w = &layer->params.window;
    return layer->code == QP_IR_DENSE || (w->size[0] == 1 && w->size[1] == 1 && w->stride[0] == 1 &&
                                          w->stride[1] == 1 && qp_ir_is_unpadded(w));
}

static size_t element_size(const qp_ir_bands *b)
{
    return b->dots ? b->dots->element_size : sizeof(float);
}

/* What `count` positions of the window cover along one side. */
static size_t extent(const qp_ir_bands *b, int side, size_t count)
{
    return (count - 1) * (size_t)b->window.stride[side] +
           (size_t)qp_ir_window_reach(&b->window, side);
}

static void plan_copies(qp_ir_bands *b)
{
    size_t rows =
        qp_rows_at_a_time(b->packed_size * sizeof(float), b->groups * (b->inputs + b->outputs));
    /* Neighbouring bands overlap, and no line should be copied more than twice. */
    size_t lines = MAX(rows / b->out_width, extent(b, 0, 1) / (size_t)b->window.stride[0]);
    b->most_lines = howmany(b->out_height, howmany(b->out_height, MAX(lines, 1)));
    b->copy_width = extent(b, 1, b->out_width);
    double size = (double)extent(b, 0, b->most_lines) * (double)b->copy_width *
                  (double)(b->groups * b->inputs * element_size(b));
    b->scratch_size =
        ((size_t)fmin(size, (double)(SIZE_MAX / 8)) / QP_CACHE_LINE + 3) * QP_CACHE_LINE;
}

qp_ir_bands qp_ir_bands_of(const qp_simd *simd, const qp_ir_op *layer, const qp_tiles *dots)
{
    const qp_ir_value *x = layer->in[0], *weights = layer->in[1];
    qp_ir_bands b = { dots,
                      { { 1, 1 }, { 1, 1 }, { 1, 1 }, { 0 }, { 0 } },
                      .images = 1,
                      .width = 1,
                      .out_width = 1 };
    b.height = b.out_height = x->count / qp_ir_channels(x);
    if (!qp_ir_is_pointwise(layer)) {
        b.window = layer->params.window;
        b.images = (size_t)x->shape.dims[0];
        b.height = (size_t)x->shape.dims[1];
        b.width = (size_t)x->shape.dims[2];
        b.out_height = (size_t)layer->out->shape.dims[1];
        b.out_width = (size_t)layer->out->shape.dims[2];
    }
    b.inputs = (size_t)weights->shape.dims[weights->shape.rank - 2];
    b.groups = qp_ir_channels(x) / b.inputs;
    b.outputs = qp_ir_channels(weights) / b.groups;
    b.depth = weights->count / qp_ir_channels(weights);
    b.stretch =
        b.inputs * (b.groups == 1 && b.window.dilation[1] == 1 ? (size_t)b.window.size[1] : 1);
    b.packed_size = dots ? qp_packed_codes_size(dots, b.depth, b.outputs, b.stretch)
                         : qp_packed_size(simd, b.depth, b.outputs);
    b.most_lines = b.out_height;
    if (dots || !qp_ir_is_unpadded(&b.window))
        plan_copies(&b);
    return b;
}

bool qp_ir_next_band(const qp_ir_call *call, qp_ir_bands *b)
{
    b->line += b->lines;
    b->lines = MIN(b->most_lines, b->out_height - b->line % b->out_height);
    return b->line < b->images * b->out_height && !(b->line && qp_must_stop(call->ctx));
}

static char *copy(const qp_simd *simd, const qp_digit *digit, const float *from, size_t count,
                  char *to)
{
    if (digit)
        simd->narrow(digit, from, count, to);
    else
        memcpy(to, from, count * sizeof(float));
    return to + count * (digit ? digit->size : sizeof(float));
}

static char *pad(const qp_digit *digit, size_t count, char *to)
{
    size_t size = digit ? digit->size : sizeof(float);
    int16_t zero = (int16_t)(digit ? qp_digit_of(digit, 0) : 0);
    if (size == sizeof zero)
        for (size_t i = 0; i < count; i++)
            ((int16_t *)to)[i] = zero;
    else
        memset(to, zero, count * size);
    return to + count * size;
}

/* `top` is the first line that the band reads, which may lie above the image. */
static void copy_band(const qp_simd *simd, const qp_ir_bands *b, const qp_digit *digit,
                      const float *image, int64_t top, char *to)
{
    size_t channels = b->groups * b->inputs, lines = extent(b, 0, b->lines);
    size_t before = MIN((size_t)b->window.before[1], b->copy_width);
    size_t inside = MIN(b->width, b->copy_width - before), after = b->copy_width - before - inside;
    for (int64_t y = top, end = top + (int64_t)lines, count; y < end; y += count) {
        count = 1;
        if (y < 0 || y >= (int64_t)b->height) {
            to = pad(digit, b->copy_width * channels, to);
            continue;
        }
        if (inside == b->width && inside == b->copy_width)
            count = MIN(end, (int64_t)b->height) - y;
        to = pad(digit, before * channels, to);
        to = copy(simd, digit, image + (size_t)y * b->width * channels,
                  (size_t)count * inside * channels, to);
        to = pad(digit, after * channels, to);
    }
}

void qp_ir_multiply_band(const qp_ir_call *call, const qp_ir_bands *b, const qp_digit *digit,
                         const void *bias)
{
    const qp_ir_window *w = &b->window;
    size_t channels = b->groups * b->inputs, out_stride = b->groups * b->outputs;
    size_t line_size = (b->copy_width ? b->copy_width : b->width) * channels;
    const float *image =
        (const float *)call->in[0] + b->line / b->out_height * b->height * b->width * channels;
    const char *left = (const char *)image;
    if (b->copy_width) {
        int64_t top = (int64_t)(b->line % b->out_height) * w->stride[0] - w->before[0];
        copy_band(call->simd, b, digit, image, top, qp_cache_aligned(call->scratch));
        left = qp_cache_aligned(call->scratch);
    }
    qp_windows windows = { .width = b->out_width,
                           .line_step = line_size * (size_t)w->stride[0],
                           .length = b->stretch,
                           .across = b->inputs * (size_t)w->size[1] / b->stretch,
                           .across_step = channels * (size_t)w->dilation[1],
                           .down_step = line_size * (size_t)w->dilation[0] };
    qp_product p = { .rows = b->lines * b->out_width,
                     .depth = b->depth,
                     .columns = b->outputs,
                     .left_stride = channels * (size_t)w->stride[1],
                     .out_stride = out_stride,
                     .clamp = call->clamp,
                     .windows = &windows,
                     .dots = b->dots };
    uint64_t steps = 0;
    for (size_t group = 0; group < b->groups; group++) {
        p.left = left + group * b->inputs * element_size(b);
        p.right = (const float *)qp_cache_aligned(call->prepared->packed) + group * b->packed_size;
        p.bias = bias ? (const float *)bias + group * b->outputs : NULL;
        p.out = (float *)call->out + b->line * b->out_width * out_stride + group * b->outputs;
        qp_multiply(call->simd, call->ctx, &p);
        if (b->groups > 1 && qp_ir_stops_after(call, p.rows * p.depth * p.columns, &steps))
            return;
    }
}
