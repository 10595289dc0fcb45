/* The patches are dealt into parts, whose number does not depend on the threads. Each part takes
 * its patches in a few at a time, and keeps only sums. */
#include "lib/measure/statistics/patches.h"

#include "lib/kernels/matrix.h"

#include <sys/param.h>

enum { MOST_PARTS = 4, PILOT_PATCHES = 16 };
/* The lists of sums: for the even and the odd runs of the float model, then of the quantized one.
 */
enum { QUANTIZED_SUMS = 2, SUMS = 4 };

typedef struct part {
    double *sums;
    size_t counts[2];
    float *products; /* `inputs`, and then `errors` */
} part;

typedef struct gatherer {
    qp_patches result;
    const qp_lockstep *floats, *codes;
    const qp_ir_op *layer, *quantized;
    size_t rows, stride, matrices;
    size_t at_once; /* the patches that are multiplied together */
    uint32_t
        *places; /* by row: where it lies in a patch, which has all channels of a tap together */
    /* Rough means of the inputs and then of the errors. They are taken out before the products,
     * which would lose their precision otherwise. */
    float *shifts;
    char *scratch;
    qp_workspaces workspaces; /* of which that is the first */
    size_t part_count;
    part parts[MOST_PARTS];
    atomic_size_t next_part;
} gatherer;

static size_t row_count(const qp_patches *p)
{
    return p->layer.depth * p->layer.groups;
}

static size_t products_size(const qp_patches *p, size_t matrices)
{
    return matrices * row_count(p) * p->block_rows * sizeof(float);
}

/* For one thread: a patch of each model, and the shifted inputs and errors of `at_once` patches. */
static size_t scratch_size(const gatherer *g)
{
    return (2 + g->matrices * g->at_once) * g->stride * sizeof(float) + QP_CACHE_LINE;
}

/* Copies a patch of both models. Returns 0 or 1, for an even run or an odd one. */
static size_t take_patch(const gatherer *g, size_t index, float *real, float *restrict code)
{
    const qp_patches *p = &g->result;
    size_t pixel = qp_scattered_index(index, p->pixels, p->layer.pixels * p->runs);
    size_t run = pixel / p->layer.pixels, channels = qp_ir_channels(g->layer->in[0]);
    qp_ir_patch(g->layer, qp_lockstep_data(g->floats, run, g->layer->in[0]),
                pixel % p->layer.pixels, 0, channels, real);
    qp_ir_patch(g->layer, qp_lockstep_data(g->codes, run, g->quantized->in[0]),
                pixel % p->layer.pixels, 0, channels, code);
    p->ir->simd->span[QP_SPAN_MULTIPLY](&(qp_span){
        { code, &g->quantized->in[0]->quantization.scale }, { 1 }, code, g->rows, QP_UNBOUNDED });
    return (p->runs > 1 ? run : index) % 2;
}

static void find_shifts(const gatherer *g)
{
    size_t count = MIN(g->result.pixels, PILOT_PATCHES);
    float *real = qp_cache_aligned(g->scratch), *code = real + g->stride;
    for (size_t i = 0; i < count; i++) {
        take_patch(g, i * g->result.pixels / count, real, code);
        for (size_t place = 0; place < g->rows; place++) {
            g->shifts[place] += code[place] / (float)count;
            g->shifts[g->rows + place] += (real[place] - code[place]) / (float)count;
        }
    }
}

static void add_to(double *restrict sums, const float *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sums[i] += values[i];
}

/* Writes values - shifts, in the order of the rows. It overwrites `values`. */
static void store_shifted(const gatherer *g, float *values, const float *shifts, float *restrict to)
{
    bool is_in_order = g->result.layer.groups == 1;
    g->result.ir->simd->span[QP_SPAN_SUBTRACT](&(qp_span){
        { values, shifts }, { 1, 1 }, is_in_order ? to : values, g->rows, QP_UNBOUNDED });
    for (size_t row = 0; !is_in_order && row < g->rows; row++)
        to[row] = values[g->places[row]];
}

/* `shifted` has `count` patches of the inputs and of the errors. Of the products of the inputs,
 * which are symmetric, it computes the lower triangle. */
static void add_products(const gatherer *g, const float *shifted, size_t count, float *products)
{
    enum { COLUMNS = 64 };
    const qp_patches *p = &g->result;
    qp_product product = { .depth = count,
                           .left_stride = 1,
                           .out_stride = p->block_rows,
                           .clamp = QP_UNBOUNDED,
                           .adds_to_out = true,
                           .right_stride = g->stride,
                           .left_step = g->stride };
    for (size_t first = 0, size; first < g->rows; first += size) {
        size = MIN(p->block_rows, p->layer.depth - first % p->layer.depth);
        for (size_t matrix = 0; matrix < g->matrices; matrix++)
            for (size_t column = 0; column < size; column += COLUMNS) {
                size_t row = matrix ? 0 : column;
                product.left = shifted + first + row;
                product.right = shifted + matrix * g->at_once * g->stride + first + column;
                product.out = products + (matrix * g->rows + first + row) * p->block_rows + column;
                product.rows = size - row;
                product.columns = MIN(size - column, COLUMNS);
                qp_multiply(p->ir->simd, p->ir->ctx, &product);
            }
    }
}

static void gather_part(const gatherer *g, size_t index, part *own, float *scratch)
{
    const qp_patches *p = &g->result;
    float *real = scratch, *code = real + g->stride, *shifted = code + g->stride;
    size_t end = p->pixels * (index + 1) / g->part_count;
    for (size_t first = p->pixels * index / g->part_count; first < end && !qp_must_stop(p->ir->ctx);
         first += g->at_once) {
        size_t count = MIN(g->at_once, end - first);
        for (size_t i = 0; i < count; i++) {
            size_t half = take_patch(g, first + i, real, code);
            own->counts[half]++;
            add_to(own->sums + half * g->rows, real, g->rows);
            add_to(own->sums + (QUANTIZED_SUMS + half) * g->rows, code, g->rows);
            if (g->matrices > 1) {
                p->ir->simd->span[QP_SPAN_SUBTRACT](
                    &(qp_span){ { real, code }, { 1, 1 }, real, g->rows, QP_UNBOUNDED });
                store_shifted(g, real, g->shifts + g->rows, shifted + (g->at_once + i) * g->stride);
            }
            if (g->matrices > 0)
                store_shifted(g, code, g->shifts, shifted + i * g->stride);
        }
        if (g->matrices)
            add_products(g, shifted, count, own->products);
    }
}

static void gather_on_thread(void *argument, size_t thread)
{
    gatherer *g = argument;
    char *scratch = memset(g->workspaces.of[thread], 0, scratch_size(g));
    for (size_t index; (index = g->next_part++) < g->part_count;)
        gather_part(g, index, &g->parts[index], qp_cache_aligned(scratch));
}

/* Leaves the totals in the first part. */
static void add_up_parts(gatherer *g)
{
    qp_ctx *ctx = g->result.ir->ctx;
    size_t size = products_size(&g->result, g->matrices);
    part *total = g->parts;
    for (const part *own = g->parts + 1; own < g->parts + g->part_count; own++) {
        for (size_t i = 0; i < SUMS * g->rows; i++)
            total->sums[i] += own->sums[i];
        for (size_t i = 0; i < size / sizeof(float); i++)
            total->products[i] += own->products[i];
        total->counts[0] += own->counts[0];
        total->counts[1] += own->counts[1];
        qp_release(ctx, own->sums, SUMS * g->rows * sizeof(double));
        qp_release(ctx, own->products, size);
    }
}

static void set_means(const gatherer *g)
{
    const part *total = g->parts;
    for (size_t row = 0; row < g->rows; row++)
        for (size_t half = 0; half < 2; half++) {
            const double *sum = total->sums + half * g->rows + g->places[row];
            double count = (double)MAX(total->counts[half], 1);
            g->result.means[row].in_float[half] = (float)(*sum / count);
            g->result.means[row].quantized[half] = (float)(sum[QUANTIZED_SUMS * g->rows] / count);
        }
}

/* Takes what the shifts left of the means out of the products. */
static void centre(const gatherer *g)
{
    const qp_patches *p = &g->result;
    const size_t rows = g->rows, n = p->block_rows;
    float *inputs = qp_cache_aligned(g->scratch), *errors = inputs + g->stride;
    for (size_t row = 0; row < rows; row++) {
        const double *sum = g->parts->sums + g->places[row];
        double input = (sum[2 * rows] + sum[3 * rows]) / (double)p->pixels;
        double error = (sum[0] + sum[rows]) / (double)p->pixels - input;
        inputs[row] = (float)(input - g->shifts[g->places[row]]);
        errors[row] = (float)(error - g->shifts[rows + g->places[row]]);
    }
    for (size_t row = 0; row < rows; row++) {
        size_t own = row % p->layer.depth % n, first = row - own;
        float sum = inputs[row] * (float)p->pixels;
        for (size_t i = 0; i <= own; i++) {
            p->inputs[row * n + i] -= sum * inputs[first + i];
            p->inputs[(first + i) * n + own] = p->inputs[row * n + i];
        }
        for (size_t i = 0; p->errors && i < n; i++)
            p->errors[row * n + i] -= sum * errors[first + i];
    }
}

static void plan(gatherer *g, bool means_only)
{
    const size_t most_floats_at_once = 512 << 10, most_product_bytes = 12 << 20,
                 least_part = 1 << 17;
    qp_patches *p = &g->result;
    size_t depth = p->layer.depth, blocks = howmany(depth, QP_MOST_COVARIANCE_ROWS);
    /* A covariance needs some patches for each of its rows. */
    size_t enough = (depth < 32 ? 512 : 2048) +
                    (means_only || depth >= QP_MOST_COVARIANCE_ROWS ? 0 : 4 * depth);
    p->pixels = MIN(enough, p->layer.pixels * p->runs);
    p->block_rows = howmany(depth, blocks);
    g->rows = row_count(p);
    g->stride = qp_padded_stride(g->rows);
    g->matrices = means_only ? 0 : blocks > 1 ? 1 : 2;
    g->at_once = MAX(16, MIN(128, most_floats_at_once / g->stride));
    size_t parts = MIN(p->pixels * g->rows / least_part,
                       most_product_bytes / (products_size(p, g->matrices) + 1));
    g->part_count = parts >= MOST_PARTS ? MOST_PARTS : parts >= 2 ? 2 : 1;
}

qp_patches qp_gather_patches(const qp_lockstep *floats, const qp_ir_op *layer,
                             const qp_lockstep *codes, const qp_ir_op *quantized, bool means_only)
{
    const qp_ir *ir = floats->program->ir;
    qp_ctx *ctx = ir->ctx;
    gatherer g = { { ir, qp_ir_layer_of(layer), .runs = floats->count },
                   floats,
                   codes,
                   layer,
                   .quantized = quantized };
    qp_patches *p = &g.result;
    const qp_ir_layer *l = &p->layer;
    plan(&g, means_only);
    p->means = qp_new_array(ctx, qp_patch_means, g.rows);
    g.shifts = qp_new_array(ctx, float, 2 * g.rows);
    g.places = qp_new_array(ctx, uint32_t, g.rows);
    for (size_t row = 0; row < g.rows; row++)
        g.places[row] =
            (uint32_t)((row % l->depth / l->inputs * l->groups + row / l->depth) * l->inputs +
                       row % l->inputs);
    for (part *own = g.parts; own < g.parts + g.part_count; own++)
        *own = (part){ qp_new_array(ctx, double, (SUMS * g.rows)),
                       .products = qp_alloc(ctx, 1, products_size(p, g.matrices)) };
    g.scratch = qp_alloc_raw(ctx, scratch_size(&g));

    if (g.matrices)
        find_shifts(&g);
    g.workspaces = qp_workspaces_take(ctx, g.scratch, scratch_size(&g), g.part_count);
    qp_for_each(ctx, gather_on_thread, &g, g.workspaces.count);
    qp_workspaces_release(ctx, &g.workspaces);
    add_up_parts(&g);
    set_means(&g);
    p->inputs = g.matrices ? g.parts->products : NULL;
    p->errors = g.matrices > 1 ? p->inputs + g.rows * p->block_rows : NULL;
    if (g.matrices)
        centre(&g);

    qp_release(ctx, g.scratch, scratch_size(&g));
    qp_release(ctx, g.parts->sums, SUMS * g.rows * sizeof(double));
    qp_release(ctx, g.places, g.rows * sizeof *g.places);
    qp_release(ctx, g.shifts, 2 * g.rows * sizeof *g.shifts);
    return *p;
}

void qp_patches_release(const qp_patches *p)
{
    qp_release(p->ir->ctx, p->means, row_count(p) * sizeof *p->means);
    if (p->inputs)
        qp_release(p->ir->ctx, p->inputs, products_size(p, p->errors ? 2 : 1));
}
