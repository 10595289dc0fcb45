#include "lib/ir/families/images.h"

#include "lib/ir/window.h"

/* Pools */

void qp_ir_pool_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    const qp_ir_window *w = &op->params.window;
    result->shape = qp_ir_slide(ir, w, op->in[0]);
    qp_ir_require(ir, qp_ir_is_unpadded(w) || qp_ir_is_padded_same(w, &op->in[0]->shape),
                  "its padding is neither SAME nor VALID");
}

/* The part of a window that lies inside the image. */
static void clip_window(const qp_ir_op *op, int side, int64_t position, int64_t *first,
                        int64_t *end)
{
    const qp_ir_window *w = &op->params.window;
    int64_t start = position * w->stride[side] - w->before[side];
    int64_t size = op->in[0]->shape.dims[side + 1];
    *first = start < 0 ? 0 : start;
    *end = start + w->size[side] < size ? start + w->size[side] : size;
}

/* The runtime rounds the mean of the codes themselves, with ties away from zero. */
static void divide(const qp_ir_value *result, float *sums, size_t channels, int64_t cells)
{
    double zero = result->quantization.zero_point;
    for (size_t c = 0; c < channels; c++)
        sums[c] = qp_ir_is_quantized(result) ? (float)(round(sums[c] / (double)cells + zero) - zero)
                                             : sums[c] / (float)cells;
}

void qp_ir_pool_run(qp_ir_call *call)
{
    const qp_ir_op *op = call->op;
    const int64_t *in = op->in[0]->shape.dims, *out = op->out->shape.dims;
    size_t channels = (size_t)in[3];
    qp_span span = {
        .steps = { 1, 1 }, .out = call->out, .count = channels, .clamp = QP_UNBOUNDED
    };
    uint64_t steps = 0;
    for (int64_t row = 0; row < out[0] * out[1]; row++) {
        const float *image = (const float *)call->in[0] + row / out[1] * in[1] * in[2] * in[3];
        int64_t top, bottom, left, right;
        clip_window(op, 0, row % out[1], &top, &bottom);
        for (int64_t column = 0; column < out[2]; column++, span.out += channels) {
            clip_window(op, 1, column, &left, &right);
            memcpy(span.out, image + (top * in[2] + left) * in[3], channels * sizeof(float));
            span.in[0] = span.out;
            for (int64_t y = top; y < bottom; y++)
                for (int64_t x = left + (y == top); x < right; x++) {
                    span.in[1] = image + (y * in[2] + x) * in[3];
                    call->simd->span[qp_ir_info_of(op)->span](&span);
                }
            int64_t cells = (bottom - top) * (right - left);
            if (qp_ir_has(op, QP_IR_AVERAGES))
                divide(op->out, span.out, channels, cells);
            if (qp_ir_stops_after(call, (uint64_t)cells * channels, &steps))
                return;
        }
    }
}

/* Resizing */

void qp_ir_resize_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    qp_ir_require_image(ir, op->in[0]);
    qp_ir_require(ir, result->shape.dims[1] > 0 && result->shape.dims[2] > 0, "its size is empty");
    qp_ir_require(ir, !(op->params.resize.align_corners && op->params.resize.half_pixel_centers),
                  "it has both align_corners and half_pixel_centers");
}

/* The distance between the result's pixels, in the operand's. */
static float pixel_step(const qp_ir_op *op, int axis)
{
    int64_t from = op->in[0]->shape.dims[axis], to = op->out->shape.dims[axis];
    int corner = op->params.resize.align_corners && to > 1;
    return (float)(from - corner) / (float)(to - corner);
}

static int64_t inside(const qp_ir_op *op, int axis, float position)
{
    int64_t last = op->in[0]->shape.dims[axis] - 1;
    return position < 0 ? 0 : (int64_t)position > last ? last : (int64_t)position;
}

static const float *pixel_at(const qp_ir_call *call, int64_t image, int64_t y, int64_t x)
{
    const int64_t *in = call->op->in[0]->shape.dims;
    return (const float *)call->in[0] + ((image * in[1] + y) * in[2] + x) * in[3];
}

static int64_t nearest_index(const qp_ir_op *op, int axis, int64_t index)
{
    float centre = op->params.resize.half_pixel_centers ? 0.5F : 0;
    float position = ((float)index + centre) * pixel_step(op, axis);
    return inside(op, axis, op->params.resize.align_corners ? roundf(position) : position);
}

void qp_ir_nearest_run(qp_ir_call *call)
{
    const qp_ir_op *op = call->op;
    const int64_t *out = op->out->shape.dims;
    float *to = call->out;
    for (int64_t row = 0; row < out[0] * out[1]; row++)
        for (int64_t y = nearest_index(op, 1, row % out[1]), x = 0; x < out[2]; x++, to += out[3])
            memcpy(to, pixel_at(call, row / out[1], y, nearest_index(op, 2, x)),
                   (size_t)out[3] * sizeof(float));
}

typedef struct neighbours {
    int64_t first, second;
    double share; /* of the second */
} neighbours;

/* The runtime's integer kernel counts positions in 1,024ths of a pixel. */
static neighbours find_neighbours(const qp_ir_op *op, int axis, int64_t index)
{
    bool is_quantized = qp_ir_is_quantized(op->out);
    float step = pixel_step(op, axis);
    step = is_quantized ? roundf(step * 1024) / 1024 : step;
    float position = (float)index * step;
    if (op->params.resize.half_pixel_centers)
        position = is_quantized ? position + floorf(step * 512) / 1024 - 0.5F
                                : ((float)index + 0.5F) * step - 0.5F;
    return (neighbours){ inside(op, axis, position), inside(op, axis, ceilf(position)),
                         position - floorf(position) };
}

void qp_ir_bilinear_run(qp_ir_call *call)
{
    const qp_ir_op *op = call->op;
    const int64_t *out = op->out->shape.dims;
    double zero = op->out->quantization.zero_point;
    bool is_quantized = qp_ir_is_quantized(op->out);
    float *to = call->out;
    for (int64_t row = 0; row < out[0] * out[1]; row++) {
        neighbours y = find_neighbours(op, 1, row % out[1]);
        for (int64_t column = 0, image = row / out[1]; column < out[2]; column++, to += out[3]) {
            neighbours x = find_neighbours(op, 2, column);
            const float *a = pixel_at(call, image, y.first, x.first);
            const float *b = pixel_at(call, image, y.first, x.second);
            const float *c = pixel_at(call, image, y.second, x.first);
            const float *d = pixel_at(call, image, y.second, x.second);
            for (int64_t i = 0; i < out[3]; i++) {
                double top = a[i] + (b[i] - a[i]) * x.share,
                       bottom = c[i] + (d[i] - c[i]) * x.share;
                double value = top + (bottom - top) * y.share;
                to[i] = (float)(is_quantized ? round(value + zero) - zero : value);
            }
        }
    }
}

/* SpaceToBatchND and BatchToSpaceND. params.window holds the block as its size, and the paddings
 * or the crops as its padding. */

static void require_blocks(qp_ir *ir, bool holds)
{
    qp_ir_require(ir, holds, "its blocks do not divide its operand");
}

static void require_block_window(qp_ir *ir, const qp_ir_op *op)
{
    const qp_ir_window *w = &op->params.window;
    qp_ir_require_image(ir, op->in[0]);
    for (int side = 0; side < 2; side++)
        require_blocks(ir, w->size[side] > 0 && w->size[side] <= INT16_MAX &&
                               w->before[side] >= 0 && w->after[side] >= 0);
}

void qp_ir_space_to_batch_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    const qp_ir_window *w = &op->params.window;
    require_block_window(ir, op);
    result->shape = op->in[0]->shape;
    for (int side = 0; side < 2; side++) {
        int64_t padded = result->shape.dims[side + 1] + w->before[side] + w->after[side];
        require_blocks(ir, padded % w->size[side] == 0);
        result->shape.dims[side + 1] = padded / w->size[side];
        result->shape.dims[0] *= w->size[side];
    }
}

void qp_ir_batch_to_space_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    const qp_ir_window *w = &op->params.window;
    require_block_window(ir, op);
    result->shape = op->in[0]->shape;
    for (int side = 0; side < 2; side++) {
        int64_t *size = &result->shape.dims[side + 1];
        *size = *size * w->size[side] - w->before[side] - w->after[side];
        require_blocks(ir, result->shape.dims[0] % w->size[side] == 0 && *size > 0);
        result->shape.dims[0] /= w->size[side];
    }
}

void qp_ir_blocks_run(qp_ir_call *call)
{
    const qp_ir_op *op = call->op;
    const qp_ir_window *w = &op->params.window;
    bool to_batch = op->code == QP_IR_SPACE_TO_BATCH;
    const int64_t *space = (to_batch ? op->in[0] : op->out)->shape.dims;
    const int64_t *batch = (to_batch ? op->out : op->in[0])->shape.dims;
    size_t size = (size_t)space[3] * sizeof(float);
    memset(call->out, 0, qp_ir_size(op->out));
    for (int64_t i = 0; i < space[0] * space[1] * space[2]; i++) {
        int64_t y = i / space[2] % space[1] + w->before[0], x = i % space[2] + w->before[1];
        int64_t block = y % w->size[0] * w->size[1] + x % w->size[1];
        int64_t image = block * space[0] + i / (space[1] * space[2]);
        int64_t j = (image * batch[1] + y / w->size[0]) * batch[2] + x / w->size[1];
        memcpy((char *)call->out + (to_batch ? j : i) * size,
               (const char *)call->in[0] + (to_batch ? i : j) * size, size);
    }
}
