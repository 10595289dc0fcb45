#include "lib/tflite/micro/kernel_memory.h"

#include <sys/param.h>

static size_t size_at(const qp_lite_tensor *t, int axis)
{
    return (size_t)t->shape.dims[axis < 0 ? t->shape.rank + axis : axis];
}

static size_t element_count(const qp_lite_tensor *t)
{
    return (size_t)qp_shape_count(&t->shape);
}

static size_t channels_of(const qp_lite_node *node)
{
    return size_at(node->outputs.items[0], -1);
}

/* The value of a field of its options, or 0 if it has no such field. */
static size_t option(const qp_lite_node *node, qp_option_field field)
{
    const uint8_t *slot = memchr(node->row->options, (int)field, sizeof node->row->options);
    return slot ? qp_flat_number(qp_flat_child(node->table, OPERATOR_OPTIONS),
                                 (int)(slot - node->row->options), 4)
                : 0;
}

/* A multiplier and a shift for each channel. */
static size_t rescaling(const qp_lite_node *node)
{
    return 2 * qp_micro_aligned(4 * channels_of(node));
}

/* The reference kernels unpack weights of 4 bits at each run. */
static size_t unpacked_weights(const qp_lite_node *node)
{
    const qp_lite_tensor *weights = node->inputs.items[1];
    return weights->type == INT4_TYPE ? element_count(weights) : 0;
}

/* CMSIS-NN copies the patches of up to four positions, padded to whole vectors. */
static size_t patches(const qp_lite_tensor *image, size_t taps)
{
    return 4 * qp_micro_aligned(taps * size_at(image, -1) * qp_dtype_size(image->dtype));
}

static size_t taps_of(const qp_lite_node *node)
{
    return size_at(node->inputs.items[1], 1) * size_at(node->inputs.items[1], 2);
}

static void convolution(const qp_lite_node *node, qp_kernel_memory *m)
{
    m->lasting += rescaling(node);
    m->reference_scratch = unpacked_weights(node);
    if (node->inputs.items[0]->has_scales)
        m->cmsis_scratch = patches(node->inputs.items[0], taps_of(node));
}

static void depthwise(const qp_lite_node *node, qp_kernel_memory *m)
{
    enum { HELIUM_CHANNELS = 124 };
    const qp_lite_tensor *image = node->inputs.items[0];
    size_t taps = taps_of(node), channels = size_at(image, -1);
    m->lasting += rescaling(node);
    m->reference_scratch = unpacked_weights(node);
    if (image->dtype != QP_INT8)
        return;
    /* With Helium, one input channel makes it a plain convolution with transposed weights. */
    if (channels == 1 && channels_of(node) > 1)
        m->cmsis_scratch = patches(image, taps) + taps * channels_of(node);
    else if (channels == channels_of(node) && size_at(image, 0) == 1 &&
             option(node, QP_FIELD_DILATION_X) == 1 && option(node, QP_FIELD_DILATION_Y) == 1)
        m->cmsis_scratch = taps * MAX((size_t)4 * HELIUM_CHANNELS, 2 * channels);
}

static void transposed_convolution(const qp_lite_node *node, qp_kernel_memory *m)
{
    enum { MOST_CHANNELS_BY_ROWS = 16 };
    const qp_lite_tensor *weights = node->inputs.items[1], *image = node->inputs.items[2];
    m->lasting += rescaling(node);
    if (!image->has_scales)
        return;
    /* The sums of the whole result. */
    m->reference_scratch = 4 * qp_lite_tensor_size(node->outputs.items[0]);
    size_t across = option(node, QP_FIELD_STRIDE_X), down = option(node, QP_FIELD_STRIDE_Y);
    if (image->dtype != QP_INT8)
        m->cmsis_scratch = m->reference_scratch;
    else if (across <= 2 && down <= 2 && size_at(image, -1) > MOST_CHANNELS_BY_ROWS)
        m->cmsis_scratch = patches(image, taps_of(node)) + qp_micro_aligned(element_count(weights));
    else /* the sums of the rows that one row of the image reaches */
        m->cmsis_scratch = 4 * channels_of(node) * MAX(size_at(weights, 1), down) *
                           ((size_at(image, 2) - 1) * across + MAX(size_at(weights, 2), down));
}

static void dense(const qp_lite_node *node, qp_kernel_memory *m)
{
    const qp_lite_tensor *weights = node->inputs.items[1];
    bool is_per_channel =
        qp_flat_list(qp_flat_child(weights->table, TENSOR_QUANTIZATION), QUANTIZATION_SCALES, 4)
            .count > 1;
    m->loads_tensors_once = true;
    m->lasting += is_per_channel ? rescaling(node) : 0;
    m->reference_scratch = unpacked_weights(node);
    if (node->inputs.items[0]->dtype != QP_INT8 || weights->type == INT4_TYPE)
        return;
    /* CMSIS-NN takes it for a 1x1 convolution if it can, and else keeps each channel's sum. */
    if (node->outputs.items[0]->shape.rank > 2 && size_at(weights, 1) % 4 == 0)
        m->cmsis_scratch = 4 * size_at(weights, 1) + (is_per_channel ? 0 : rescaling(node));
    else
        m->lasting += qp_micro_aligned(4 * channels_of(node));
}

/* It keeps a transposed copy of its right operand. */
static void matrix_product(const qp_lite_node *node, qp_kernel_memory *m)
{
    if (option(node, QP_FIELD_TRANSPOSES_LEFT))
        m->lasting += qp_micro_aligned(qp_lite_tensor_size(node->inputs.items[0]));
    if (!option(node, QP_FIELD_TRANSPOSES_RIGHT))
        m->lasting += qp_micro_aligned(qp_lite_tensor_size(node->inputs.items[1]));
    if (node->inputs.items[0]->dtype == QP_INT8)
        m->cmsis_scratch = 4 * channels_of(node);
}

static void average_pool(const qp_lite_node *node, qp_kernel_memory *m)
{
    m->cmsis_scratch = node->inputs.items[0]->has_scales ? 4 * channels_of(node) : 0;
}

/* Two lists with a number for each axis. */
static void walks_axes(const qp_lite_node *node, qp_kernel_memory *m)
{
    m->reference_scratch = m->cmsis_scratch =
        2 * qp_micro_aligned(4 * (size_t)node->inputs.items[0]->shape.rank);
}

static void sum(const qp_lite_node *node, qp_kernel_memory *m)
{
    walks_axes(node, m);
    if (node->inputs.items[0]->has_scales)
        m->reference_scratch = m->cmsis_scratch += 4 * element_count(node->outputs.items[0]);
}

/* In int16 it makes tables of exp(x) and 1 / (1 + x). */
static void softmax(const qp_lite_node *node, qp_kernel_memory *m)
{
    enum { TABLE_SIZE = 513 * 2 };
    m->lasting += node->inputs.items[0]->dtype == QP_INT16 ? 2 * qp_micro_aligned(TABLE_SIZE) : 0;
}

/* Four buffers like the cell's state. CMSIS-NN also keeps two sums for each unit of each gate. */
static void lstm(const qp_lite_node *node, qp_kernel_memory *m)
{
    enum { CELL_STATE = 19 };
    const qp_lite_tensor *input = node->inputs.items[0];
    m->loads_tensors_once = true;
    m->reference_scratch = m->cmsis_scratch =
        4 * qp_micro_aligned(qp_lite_tensor_size(node->inputs.items[CELL_STATE]));
    if (input->has_scales)
        m->lasting += 8 * qp_micro_aligned(4 * qp_dtype_size(input->dtype) * channels_of(node));
}

typedef struct row {
    const char *name;
    uint16_t records; /* the bytes of its structs */
    uint8_t scratch_count;
    void (*add_buffers)(const qp_lite_node *node, qp_kernel_memory *m);
} row;

enum { RECORDS_OF_OTHERS = 96 };

/* clang-format off */
static const row rows[] = {
    { "CONV_2D",                      128, 1, convolution },
    { "DEPTHWISE_CONV_2D",            128, 1, depthwise },
    { "TRANSPOSE_CONV",               176, 2, transposed_convolution },
    { "FULLY_CONNECTED",              144, 2, dense },
    { "BATCH_MATMUL",                 240, 1, matrix_product },
    { "UNIDIRECTIONAL_SEQUENCE_LSTM", 1280, 4, lstm },
    { "AVERAGE_POOL_2D",              112, 1, average_pool },
    { "MAX_POOL_2D",                  112, 0, NULL },
    { "SOFTMAX",                      128, 0, softmax },
    { "MEAN",                          96, 3, sum },
    { "SUM",                           96, 3, sum },
    { "REDUCE_MAX",                    96, 2, walks_axes },
    { "REDUCE_MIN",                    96, 2, walks_axes },
    { "REDUCE_ALL",                    96, 2, walks_axes },
    { "MIRROR_PAD",                    64, 2, walks_axes },
    { "STRIDED_SLICE",                128, 0, NULL },
    { "RESHAPE",                       48, 0, NULL },
    { "QUANTIZE",                      48, 0, NULL },
    { "DEQUANTIZE",                    48, 0, NULL },
    { "MUL",                           64, 0, NULL },
    { "CONCATENATION",                 80, 0, NULL },
    { "LOGISTIC",                      32, 0, NULL },
    { "TANH",                          32, 0, NULL },
    { "CAST",                          16, 0, NULL },
    { "GATHER",                        48, 0, NULL },
    { "TRANSPOSE",                     16, 0, NULL },
};
/* clang-format on */

qp_kernel_memory qp_kernel_memory_of(const qp_lite_node *node)
{
    for (const row *r = rows; r < rows + QP_LENGTH(rows); r++) {
        if (!qp_str_is(node->op_name, r->name))
            continue;
        qp_kernel_memory m = { r->records, .scratch_count = r->scratch_count };
        if (r->add_buffers)
            r->add_buffers(node, &m);
        m.reference_scratch = qp_micro_aligned(m.reference_scratch);
        m.cmsis_scratch = qp_micro_aligned(m.cmsis_scratch);
        m.scratch_count = m.reference_scratch || m.cmsis_scratch ? m.scratch_count : 0;
        return m;
    }
    return (qp_kernel_memory){ .lasting = RECORDS_OF_OTHERS };
}
