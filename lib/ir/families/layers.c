#include "lib/ir/families/layers.h"

#include "lib/ir/window.h"
#include "lib/kernels/matrix.h"
#include "lib/kernels/walk.h"
#include "lib/kernels/winograd.h"

enum { MOST_UNPOLLED_STEPS = 1 << 26 };

qp_ir_layer qp_ir_layer_of(const qp_ir_op *op)
{
    const qp_shape *weights = &op->in[1]->shape;
    qp_ir_layer layer = { .pixels = op->out->count / qp_ir_channels(op->out),
                          .taps = qp_shape_product(weights, 0, weights->rank - 2),
                          .inputs = (size_t)weights->dims[weights->rank - 2] };
    layer.groups = qp_ir_channels(op->in[0]) / layer.inputs;
    layer.outputs = qp_ir_channels(op->out) / layer.groups;
    layer.depth = layer.taps * layer.inputs;
    return layer;
}

/* Shapes */

static void require_weights(qp_ir *ir, const qp_ir_op *op, int rank, bool has_groups)
{
    const qp_ir_value *x = op->in[0], *weights = op->in[1];
    qp_ir_require(ir,
                  x->count && !qp_ir_is_integer(x) && (weights->weights || qp_ir_is_real(weights)),
                  "it multiplies integers, or an empty tensor");
    bool fits = weights->shape.rank == rank && weights->count > 0 && x->shape.rank > 0;
    size_t inputs = fits ? (size_t)weights->shape.dims[rank - 2] : 1;
    size_t groups = qp_ir_channels(x) / inputs;
    qp_ir_require(ir,
                  fits && qp_ir_channels(x) % inputs == 0 && (has_groups || groups == 1) &&
                      qp_ir_channels(weights) % groups == 0,
                  "its weights do not fit the channels of its operand");
}

void qp_ir_conv_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    require_weights(ir, op, 4, true);
    result->shape = qp_ir_slide(ir, &op->params.window, op->in[0]);
    result->shape.dims[3] = op->in[1]->shape.dims[3];
}

/* The window is that of the convolution from the result back to the operand. */
void qp_ir_transposed_conv_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    require_weights(ir, op, 4, false);
    int64_t count = qp_shape_count(&result->shape);
    qp_ir_value image = { QP_FLOAT32, result->shape, .count = count > 0 ? (size_t)count : 0 };
    qp_shape back = qp_ir_slide(ir, &op->params.window, &image);
    bool fits = back.dims[3] == op->in[1]->shape.dims[3];
    back.dims[3] = op->in[1]->shape.dims[2];
    qp_ir_require(ir, fits && qp_shapes_equal(&back, &op->in[0]->shape),
                  "the shape that it is given does not fit its operand");
}

void qp_ir_dense_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    require_weights(ir, op, 2, false);
    result->shape = op->in[0]->shape;
    result->shape.dims[result->shape.rank - 1] = op->in[1]->shape.dims[1];
}

static qp_shape batch_of(const qp_ir_value *matrices)
{
    qp_shape batch = matrices->shape;
    batch.rank -= 2;
    return batch;
}

void qp_ir_matmul_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    const qp_ir_value *a = op->in[0], *b = op->in[1];
    qp_ir_require(ir, a->count && b->count && !qp_ir_is_integer(a) && a->dtype == b->dtype,
                  "it multiplies integers, or an empty tensor");
    qp_shape other = batch_of(b), *shape = &result->shape;
    *shape = batch_of(a);
    qp_ir_require(ir,
                  shape->rank >= 0 && other.rank >= 0 && qp_broadcast_shapes(shape, &other) &&
                      qp_ir_channels(a) == (size_t)b->shape.dims[other.rank],
                  "the shapes of its matrices do not fit");
    shape->dims[shape->rank++] = a->shape.dims[a->shape.rank - 2];
    shape->dims[shape->rank++] = b->shape.dims[b->shape.rank - 1];
}

/* Packing */

static float *aligned_floats(void *block)
{
    return qp_cache_aligned(block);
}

/* Makes room for this many floats of packed weights. Returns whether they are yet to be packed. */
static bool needs_packing(const qp_ir *ir, qp_ir_prepared *prepared, size_t count)
{
    if (prepared->packed)
        return false;
    prepared->packed_size = count * sizeof(float) + QP_CACHE_LINE;
    prepared->packed = qp_alloc_raw(ir->ctx, prepared->packed_size);
    return true;
}

/* Packs `count` matrices of the size of `part`, which lie `step` elements apart in the weights. */
static void pack_weights(const qp_ir *ir, const qp_ir_op *op, qp_ir_prepared *prepared,
                         qp_matrix part, size_t count, size_t step)
{
    const qp_ir_value *weights = op->in[1];
    size_t size = qp_packed_size(ir->simd, part.rows, part.columns);
    if (!needs_packing(ir, prepared, count * size))
        return;
    part.stride = qp_ir_channels(weights);
    for (size_t i = 0; i < count; i++) {
        if (weights->weights)
            part.codes = weights->weights->codes + i * step;
        else
            part.floats = (const float *)weights->data + i * step;
        qp_pack_in_parallel(ir->ctx, ir->simd, &part, aligned_floats(prepared->packed) + i * size);
    }
}

/* An integer layer adds its bias when it rescales. */
static const float *bias_of(const qp_ir_call *call)
{
    return call->op->in_count > 2 && qp_ir_is_real(call->op->in[2]) ? call->in[2] : NULL;
}

/* Convolutions */

/* Where a tap of a pixel lies in the operand, along one side; -1 if it lies outside. */
static int64_t tap_position(const qp_ir_op *op, int side, int64_t position, int64_t tap)
{
    const qp_ir_window *w = &op->params.window;
    int64_t offset = tap * w->dilation[side] - w->before[side], stride = w->stride[side];
    int64_t found = op->code != QP_IR_TRANSPOSED_CONV ? position * stride + offset
                    : (position - offset) % stride    ? -1
                                                      : (position - offset) / stride;
    return found >= 0 && found < op->in[0]->shape.dims[side + 1] ? found : -1;
}

void qp_ir_patch(const qp_ir_op *op, const float *image, size_t pixel, size_t first, size_t count,
                 float *patch)
{
    size_t channels = qp_ir_channels(op->in[0]);
    if (qp_ir_is_pointwise(op)) {
        memcpy(patch, image + pixel * channels + first, count * sizeof(float));
        return;
    }
    const qp_ir_window *w = &op->params.window;
    const int64_t *in = op->in[0]->shape.dims, *out = op->out->shape.dims;
    uint32_t line = (uint32_t)pixel / (uint32_t)out[2], column = (uint32_t)(pixel - line * out[2]);
    uint32_t number = line / (uint32_t)out[1], row = (uint32_t)(line - number * out[1]);
    image += number * in[1] * in[2] * in[3] + first;

    /* Where the taps of a row are all inside and lie side by side, one copy takes them all. */
    int64_t left = tap_position(op, 1, column, 0),
            right = tap_position(op, 1, column, w->size[1] - 1);
    int64_t run = count == channels && left >= 0 && right - left == w->size[1] - 1 ? w->size[1] : 1;
    size_t size = (size_t)run * count;
    for (int64_t i = 0; i < w->size[0]; i++) {
        int64_t y = tap_position(op, 0, row, i);
        for (int64_t j = 0; j < w->size[1]; j += run, patch += size) {
            int64_t x = j ? tap_position(op, 1, column, j) : left;
            if (y < 0 || x < 0)
                memset(patch, 0, size * sizeof(float));
            else
                memcpy(patch, image + (y * in[2] + x) * in[3], size * sizeof(float));
        }
    }
}

/* Codes need the plain sum, which is exact for them, and so does a decision on the last bit. */
static bool suits_winograd(const qp_ir_op *op, qp_winograd *found)
{
    const qp_ir_window *w = &op->params.window;
    if (op->code != QP_IR_CONV || op->in[1]->weights || op->out->is_exact ||
        op->in[0]->shape.dims[3] != op->in[1]->shape.dims[2])
        return false;
    for (int side = 0; side < 2; side++)
        if (w->size[side] != 3 || w->stride[side] != 1 || w->dilation[side] != 1)
            return false;
    const int64_t *in = op->in[0]->shape.dims, *out = op->out->shape.dims;
    *found =
        (qp_winograd){ (size_t)in[1],        (size_t)in[2],        (size_t)out[1], (size_t)out[2],
                       (size_t)w->before[0], (size_t)w->before[1], (size_t)in[3],  (size_t)out[3] };
    return qp_winograd_pays(found);
}

bool qp_ir_packs_alike(const qp_ir_op *a, const qp_ir_op *b)
{
    qp_winograd unused;
    return a->code == b->code && qp_ir_channels(a->in[0]) == qp_ir_channels(b->in[0]) &&
           a->in[0]->dtype == b->in[0]->dtype &&
           (a->code != QP_IR_CONV ||
            a->params.window.dilation[1] == b->params.window.dilation[1]) &&
           suits_winograd(a, &unused) == suits_winograd(b, &unused);
}

void qp_ir_conv_prepare(const qp_ir *ir, const qp_ir_op *op, qp_ir_prepared *prepared)
{
    qp_winograd w;
    if (suits_winograd(op, &w)) {
        if (needs_packing(ir, prepared, qp_winograd_packed_size(ir->simd, &w)))
            qp_winograd_pack(ir->simd, &w, op->in[1]->data, aligned_floats(prepared->packed));
        prepared->scratch_size = qp_winograd_scratch_size(&w);
        return;
    }
    qp_ir_layer l = qp_ir_layer_of(op);
    pack_weights(ir, op, prepared, (qp_matrix){ .rows = l.depth, .columns = l.outputs }, l.groups,
                 l.outputs);
    prepared->scratch_size = qp_ir_bands_of(ir->simd, op, NULL).scratch_size;
}

void qp_ir_pack_codes(const qp_ir *ir, const qp_ir_op *op, const qp_ir_bands *b,
                      qp_ir_prepared *prepared)
{
    if (!needs_packing(ir, prepared, b->groups * b->packed_size))
        return;
    for (size_t group = 0; group < b->groups; group++) {
        qp_matrix part = { NULL, op->in[1]->weights->codes + group * b->outputs, b->depth,
                           b->outputs, .stride = b->groups * b->outputs };
        qp_pack_codes(b->dots, &part, b->stretch,
                      aligned_floats(prepared->packed) + group * b->packed_size);
    }
}

static void run_winograd(const qp_ir_call *call, const qp_winograd *w)
{
    qp_winograd_operands o = { call->in[0],   aligned_floats(call->prepared->packed),
                               bias_of(call), call->out,
                               call->scratch, call->clamp };
    for (int64_t i = 0; i < call->op->out->shape.dims[0]; i++) {
        qp_winograd_run(call->simd, call->ctx, w, &o);
        o.image += w->height * w->width * w->inputs;
        o.out += w->out_height * w->out_width * w->outputs;
    }
}

void qp_ir_conv_run(qp_ir_call *call)
{
    qp_winograd w;
    if (suits_winograd(call->op, &w)) {
        run_winograd(call, &w);
        return;
    }
    qp_ir_bands bands = qp_ir_bands_of(call->simd, call->op, NULL);
    while (qp_ir_next_band(call, &bands))
        qp_ir_multiply_band(call, &bands, NULL, bias_of(call));
}

void qp_ir_depthwise_prepare(const qp_ir *ir, const qp_ir_op *op, qp_ir_prepared *prepared)
{
    const qp_ir_value *weights = op->in[1];
    qp_ir_layer l = qp_ir_layer_of(op);
    prepared->scratch_size =
        2 * l.taps * sizeof(float *) + (l.outputs > 1 ? qp_ir_size(op->in[0]) * l.outputs : 0);
    if (!needs_packing(ir, prepared, weights->count))
        return;
    for (size_t i = 0; i < weights->count; i++)
        aligned_floats(prepared->packed)[i] =
            weights->weights ? (float)weights->weights->codes[i] : ((float *)weights->data)[i];
}

/* Lists the taps of a pixel that lie inside the image. Returns how many pixels of the row, from
 * this one on, have the same taps inside. */
static size_t list_taps(const qp_ir_call *call, const float *image, int64_t row, int64_t column,
                        qp_taps *t)
{
    const qp_ir_op *op = call->op;
    const qp_ir_window *w = &op->params.window;
    const float *weights = aligned_floats(call->prepared->packed);
    int64_t width = op->in[0]->shape.dims[2], remaining = op->out->shape.dims[2] - column;
    t->count = 0;
    for (int64_t i = 0; i < w->size[0]; i++) {
        int64_t y = tap_position(op, 0, row, i);
        for (int64_t j = 0; y >= 0 && j < w->size[1]; j++) {
            int64_t x = tap_position(op, 1, column, j);
            if (x < 0)
                continue;
            t->inputs[t->count] = image + (size_t)(y * width + x) * t->channels;
            t->weights[t->count++] = weights + (size_t)(i * w->size[1] + j) * t->channels;
        }
    }
    int64_t last = tap_position(op, 1, column, w->size[1] - 1);
    int64_t alike =
        last < 0 || tap_position(op, 1, column, 0) < 0 ? 1 : (width - 1 - last) / w->stride[1] + 1;
    int64_t most = (int64_t)(MOST_UNPOLLED_STEPS / (t->channels * t->count + 1)) + 1;
    alike = alike < most ? alike : most;
    return (size_t)(alike < remaining ? alike : remaining);
}

void qp_ir_depthwise_run(qp_ir_call *call)
{
    const qp_ir_op *op = call->op;
    const int64_t *in = op->in[0]->shape.dims, *out = op->out->shape.dims;
    qp_ir_layer l = qp_ir_layer_of(op);
    const float **pointers = call->scratch, *images = call->in[0];
    if (l.outputs > 1) {
        float *repeated = (float *)(pointers + 2 * l.taps);
        for (size_t i = 0; i < op->in[0]->count; i++)
            for (size_t j = 0; j < l.outputs; j++)
                repeated[i * l.outputs + j] = images[i];
        images = repeated;
    }
    qp_taps t = { .inputs = pointers,
                  .weights = pointers + l.taps,
                  .channels = (size_t)out[3],
                  .input_step = (size_t)(out[3] * op->params.window.stride[1]),
                  .bias = bias_of(call),
                  .out = call->out,
                  .clamp = call->clamp };
    uint64_t steps = 0;
    for (int64_t row = 0; row < out[0] * out[1]; row++) {
        const float *image = images + row / out[1] * in[1] * in[2] * out[3];
        for (int64_t column = 0; column < out[2]; column += (int64_t)t.pixels) {
            t.pixels = list_taps(call, image, row % out[1], column, &t);
            call->simd->depthwise(&t);
            t.out += t.pixels * t.channels;
            if (qp_ir_stops_after(call, t.pixels * t.channels * l.taps, &steps))
                return;
        }
    }
}

void qp_ir_transposed_conv_prepare(const qp_ir *ir, const qp_ir_op *op, qp_ir_prepared *prepared)
{
    qp_ir_layer l = qp_ir_layer_of(op);
    pack_weights(ir, op, prepared, (qp_matrix){ .rows = l.inputs, .columns = l.outputs }, l.taps,
                 l.inputs * l.outputs);
    prepared->scratch_size = (size_t)op->in[0]->shape.dims[2] * l.outputs * sizeof(float);
}

/* Each tap multiplies a row of the operand, and adds that to the pixels that it reaches. */
void qp_ir_transposed_conv_run(qp_ir_call *call)
{
    const qp_ir_op *op = call->op;
    const qp_ir_window *w = &op->params.window;
    const int64_t *in = op->in[0]->shape.dims, *out = op->out->shape.dims;
    qp_ir_layer l = qp_ir_layer_of(op);
    qp_product p = { .out = call->scratch,
                     .rows = (size_t)in[2],
                     .depth = l.inputs,
                     .columns = l.outputs,
                     .left_stride = l.inputs,
                     .out_stride = l.outputs,
                     .clamp = QP_UNBOUNDED };
    float *result = call->out;
    memset(result, 0, qp_ir_size(op->out));
    uint64_t steps = 0;
    for (int64_t row = 0; row < in[0] * in[1]; row++) {
        p.left = (const float *)call->in[0] + row * in[2] * in[3];
        for (int64_t tap = 0; tap < (int64_t)l.taps; tap++) {
            int64_t y =
                row % in[1] * w->stride[0] + tap / w->size[1] * w->dilation[0] - w->before[0];
            int64_t x = tap % w->size[1] * w->dilation[1] - w->before[1];
            if (qp_ir_stops_after(call, p.rows * p.depth * p.columns, &steps))
                return;
            if (y < 0 || y >= out[1])
                continue;
            p.right = aligned_floats(call->prepared->packed) +
                      (size_t)tap * qp_packed_size(call->simd, l.inputs, l.outputs);
            qp_multiply(call->simd, call->ctx, &p);
            float *line = result + (row / in[1] * out[1] + y) * out[2] * out[3];
            for (int64_t i = 0; i < in[2] && x < out[2]; i++, x += w->stride[1])
                for (int64_t c = 0; x >= 0 && c < out[3]; c++)
                    line[x * out[3] + c] += p.out[i * out[3] + c];
        }
    }
    const float *bias = bias_of(call);
    for (size_t pixel = 0; pixel < l.pixels; pixel++, result += l.outputs)
        for (size_t c = 0; c < l.outputs; c++)
            result[c] = qp_clamp(result[c] + (bias ? bias[c] : 0), call->clamp);
}

/* Products of two batches of matrices */

void qp_ir_matmul_prepare(const qp_ir *ir, const qp_ir_op *op, qp_ir_prepared *prepared)
{
    size_t size = qp_packed_size(ir->simd, qp_ir_channels(op->in[0]), qp_ir_channels(op->out));
    prepared->scratch_size = size * sizeof(float) + QP_CACHE_LINE;
}

void qp_ir_matmul_run(qp_ir_call *call)
{
    const qp_ir_op *op = call->op;
    qp_walk w = { .shape = batch_of(op->out) };
    qp_shape left = batch_of(op->in[0]), right = batch_of(op->in[1]);
    qp_broadcast_strides(&left, w.shape.rank, w.strides[0]);
    qp_broadcast_strides(&right, w.shape.rank, w.strides[1]);
    qp_product p = { .right = aligned_floats(call->scratch),
                     .out = call->out,
                     .rows = (size_t)op->out->shape.dims[w.shape.rank],
                     .depth = qp_ir_channels(op->in[0]),
                     .columns = qp_ir_channels(op->out),
                     .clamp = QP_UNBOUNDED };
    p.left_stride = p.depth;
    p.out_stride = p.columns;
    for (bool more = qp_walk_start(&w); more; more = qp_walk_next(&w)) {
        for (int64_t i = 0; i < (int64_t)w.length && !qp_must_stop(call->ctx); i++) {
            size_t a = (size_t)(w.offsets[0] + i * w.steps[0]);
            size_t b = (size_t)(w.offsets[1] + i * w.steps[1]);
            qp_matrix m = { (const float *)call->in[1] + b * p.depth * p.columns, NULL, p.depth,
                            p.columns, .stride = p.columns };
            qp_pack_matrix(call->simd, &m, aligned_floats(call->scratch));
            p.left = (const float *)call->in[0] + a * p.rows * p.depth;
            qp_multiply(call->simd, call->ctx, &p);
            p.out += p.rows * p.columns;
        }
    }
}
