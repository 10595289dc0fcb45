#include "lib/measure/patches.h"

#include "lib/kernels/matrix.h"

/* The patches that are transposed into columns at a time. */
enum { BLOCK = 16 };

static size_t row_count(const qp_patches *p)
{
    return p->layer.depth * p->layer.groups;
}

static size_t matrix_size(const qp_patches *p)
{
    return row_count(p) * p->pixels * sizeof(float);
}

static size_t packed_size(const qp_patches *p)
{
    size_t depth =
        p->layer.depth < QP_MOST_COVARIANCE_ROWS ? p->layer.depth : QP_MOST_COVARIANCE_ROWS;
    return qp_packed_size(p->ir->simd, p->pixels, depth) * sizeof(float);
}

/* Where a row lies in a patch, which has all channels of one tap together. */
static size_t place_in_patch(const qp_ir_layer *l, size_t row)
{
    size_t group = row / l->depth, tap = row % l->depth / l->inputs;
    return (tap * l->groups + group) * l->inputs + row % l->inputs;
}

/* Makes `length` patches into columns from `first`. */
static void store_columns(const qp_patches *p, const uint32_t *places, const float *patches,
                          size_t length, size_t first, float *matrix)
{
    for (size_t row = 0, rows = row_count(p); row < rows; row++)
        for (size_t i = 0; i < length; i++)
            matrix[row * p->pixels + first + i] = patches[i * rows + places[row]];
}

/* Sets the means and takes them out of the matrices. `errors` holds the float patches so far.
 * `sums` has four lists: the float model's for the even and the odd runs, then the quantized
 * model's. */
static void centre(qp_patches *p, const uint32_t *places, const double *sums, const size_t *counts)
{
    for (size_t row = 0, rows = row_count(p); row < rows; row++) {
        const double *sum = sums + places[row];
        double input_mean = (sum[2 * rows] + sum[3 * rows]) / (double)p->pixels;
        double error_mean = (sum[0] + sum[rows]) / (double)p->pixels - input_mean;
        for (size_t i = row * p->pixels; p->inputs && i < (row + 1) * p->pixels; i++) {
            p->errors[i] = p->errors[i] - p->inputs[i] - (float)error_mean;
            p->inputs[i] -= (float)input_mean;
        }
        for (size_t half = 0; half < 2; half++) {
            p->means[row].in_float[half] =
                counts[half] ? (float)(sum[half * rows] / (double)counts[half]) : 0;
            p->means[row].quantized[half] =
                counts[half] ? (float)(sum[(2 + half) * rows] / (double)counts[half]) : 0;
        }
    }
}

qp_patches qp_gather_patches(const qp_lockstep *floats, const qp_ir_op *layer,
                             const qp_lockstep *codes, const qp_ir_op *quantized, bool means_only)
{
    const qp_ir *ir = floats->program->ir;
    qp_patches p = { ir, qp_ir_layer_of(layer), .runs = floats->count };
    size_t rows = row_count(&p), total = p.layer.pixels * floats->count, counts[2] = { 0 };
    /* A covariance needs some patches for each of its rows. */
    size_t enough =
        (p.layer.depth < 32 ? 512 : 2048) +
        (means_only ? 0 : 4 * (p.layer.depth < QP_MOST_COVARIANCE_ROWS ? p.layer.depth : 0));
    p.pixels = enough < total ? enough : total;
    p.means = qp_new_array(ir->ctx, qp_patch_means, rows);
    double *sums = qp_new_array(ir->ctx, double, 4 * rows);
    uint32_t *places = qp_new_array(ir->ctx, uint32_t, rows);
    for (size_t row = 0; row < rows; row++)
        places[row] = (uint32_t)place_in_patch(&p.layer, row);
    if (!means_only) {
        p.inputs = qp_alloc_raw(ir->ctx, matrix_size(&p));
        p.errors = qp_alloc_raw(ir->ctx, matrix_size(&p));
        p.packed = qp_alloc_raw(ir->ctx, packed_size(&p));
    }
    size_t block_size = (size_t)2 * BLOCK * rows * sizeof(float),
           channels = qp_ir_channels(layer->in[0]);
    float *block = qp_alloc_raw(ir->ctx, block_size), scale = quantized->in[0]->quantization.scale;
    for (size_t i = 0; i < p.pixels; i++) {
        size_t pixel = qp_scattered_index(i, p.pixels, total), sample = pixel / p.layer.pixels;
        size_t half = (floats->count > 1 ? sample : i) % 2;
        float *restrict real = block + i % BLOCK * rows;
        float *restrict code = block + (BLOCK + i % BLOCK) * rows;
        double *restrict float_sums = sums + half * rows;
        double *restrict quantized_sums = sums + (2 + half) * rows;
        qp_ir_patch(layer, qp_lockstep_data(floats, sample, layer->in[0]), pixel % p.layer.pixels,
                    0, channels, real);
        qp_ir_patch(layer, qp_lockstep_data(codes, sample, quantized->in[0]),
                    pixel % p.layer.pixels, 0, channels, code);
        for (size_t row = 0; row < rows; row++) {
            float_sums[row] += real[row];
            quantized_sums[row] += code[row] *= scale;
        }
        counts[half]++;
        if (!means_only && (i % BLOCK == BLOCK - 1 || i + 1 == p.pixels)) {
            store_columns(&p, places, block, i % BLOCK + 1, i - i % BLOCK, p.errors);
            store_columns(&p, places, block + BLOCK * rows, i % BLOCK + 1, i - i % BLOCK, p.inputs);
        }
        qp_spend(ir->ctx, rows);
    }
    qp_release(ir->ctx, block, block_size);
    centre(&p, places, sums, counts);
    qp_release(ir->ctx, sums, 4 * rows * sizeof *sums);
    qp_release(ir->ctx, places, rows * sizeof *places);
    return p;
}

void qp_patches_release(const qp_patches *p)
{
    qp_release(p->ir->ctx, p->means, row_count(p) * sizeof *p->means);
    if (!p->inputs)
        return;
    qp_release(p->ir->ctx, p->inputs, matrix_size(p));
    qp_release(p->ir->ctx, p->errors, matrix_size(p));
    qp_release(p->ir->ctx, p->packed, packed_size(p));
}

void qp_patch_covariance(const qp_patches *p, const float *other, size_t first, size_t size,
                         float *covariance)
{
    const qp_ir *ir = p->ir;
    size_t start = first * p->pixels;
    qp_pack_matrix(ir->simd, &(qp_matrix){ other + start, NULL, p->pixels, size, p->pixels, true },
                   p->packed);
    qp_multiply(ir->simd, ir->ctx,
                &(qp_product){ p->inputs + start, p->packed, NULL, covariance, size, p->pixels,
                               size, p->pixels, size, .clamp = QP_UNBOUNDED });
    qp_poll(ir->ctx);
}
