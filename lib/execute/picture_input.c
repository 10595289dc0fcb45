#include "lib/execute/picture_input.h"

#include "lib/kernels/elements.h"

#include <stdlib.h>

enum { LEVELS = 256, NO_AXIS = QP_MAX_RANK };

/* Which of the input's axes are a picture's. */
typedef struct layout {
    int rows, columns, channels;
    bool has_batch;
} layout;

struct qp_picture_input {
    qp_pictures pictures;
    qp_picture_cache *cache;
    layout axes;
    size_t channels;
    float values[3][LEVELS]; /* by channel and level */
};

static bool counts_channels(int64_t size)
{
    return size == 1 || size == 3;
}

static qp_remedy give_sizes(qp_ctx *ctx, const qp_sample_input *input, bool are_channels_first)
{
    return (qp_remedy){ .text = qp_format(
                            ctx, "Give its sizes in the option \"inputs\", as in %.*s@1x%s",
                            QP_SHOW(input->key), are_channels_first ? "3x224x224" : "224x224x3") };
}

static layout find_layout(qp_ctx *ctx, const qp_sample_input *input)
{
    const int64_t *dims = input->shape.dims;
    int rank = input->shape.rank;
    if (rank == 4 && counts_channels(dims[3]))
        return (layout){ 1, 2, 3, true };
    if (rank == 4 && counts_channels(dims[1]))
        return (layout){ 2, 3, 1, true };
    if (rank == 3 && dims[0] > 3 && counts_channels(dims[2]))
        return (layout){ 0, 1, 2, false };
    if (rank == 3 && dims[0] == 3)
        return (layout){ 1, 2, 0, false };
    if (rank == 3)
        return (layout){ 1, 2, NO_AXIS, true };
    bool is_open = rank < 0 || (rank == 4 && (dims[1] < 0 || dims[3] < 0));
    qp_fail_with_remedy(ctx, QP_ERR_INVALID_SAMPLES,
                        is_open ? give_sizes(ctx, input, false)
                                : QP_ADVICE("Prepare the samples as the model's inputs are "
                                            "prepared, and save them with numpy.save"),
                        "the samples are pictures, and the input \"%.*s\" wants %s, which is no "
                        "picture of 1 or 3 channels",
                        QP_SHOW(input->key), qp_shape_text(ctx, &input->shape).data);
}

static qp_picture_size upright_size(const qp_picture *picture)
{
    return qp_turned_size(picture->header.size, picture->header.orientation);
}

/* An open size is the pictures' own, if they agree. */
static qp_picture_size settle_size(qp_ctx *ctx, qp_sample_input *input, layout axes,
                                   qp_pictures pictures)
{
    int64_t *width = &input->shape.dims[axes.columns], *height = &input->shape.dims[axes.rows];
    qp_picture_size first = upright_size(pictures.items);
    QP_EACH (picture, pictures) {
        qp_picture_size own = upright_size(picture);
        if ((*width < 0 && own.width != first.width) || (*height < 0 && own.height != first.height))
            qp_fail_with_remedy(ctx, QP_ERR_INVALID_SAMPLES,
                                give_sizes(ctx, input, axes.channels < axes.rows),
                                "the input \"%.*s\" has sizes that are open (%s), and the pictures "
                                "differ in size",
                                QP_SHOW(input->key), qp_shape_text(ctx, &input->shape).data);
    }
    *width = *width < 0 ? (int64_t)first.width : *width;
    *height = *height < 0 ? (int64_t)first.height : *height;
    input->shape.dims[0] = input->shape.dims[0] < 0 ? 1 : input->shape.dims[0];
    if (qp_shape_count(&input->shape) <= 0)
        qp_fail(ctx, QP_ERR_INVALID_SAMPLES, "no picture fits the input \"%.*s\", which wants %s",
                QP_SHOW(input->key), qp_shape_text(ctx, &input->shape).data);
    return (qp_picture_size){ (size_t)*width, (size_t)*height };
}

static void check_scale(qp_ctx *ctx, const qp_sample_input *input, qp_pixels pixels,
                        size_t channels)
{
    bool is_real = qp_dtype_is_float(input->dtype);
    if (!is_real && qp_dtype_greatest(input->dtype) < LEVELS - 1)
        qp_fail_with_remedy(ctx, QP_ERR_INVALID_SAMPLES,
                            QP_ADVICE("Prepare the samples as the model's inputs are prepared, and "
                                      "save them with numpy.save"),
                            "the input \"%.*s\" takes %s values, which cannot hold pixels",
                            QP_SHOW(input->key), qp_dtype_name(input->dtype));
    if (!is_real && pixels != QP_PIXELS_0_TO_255)
        qp_fail_with_remedy(
            ctx, QP_ERR_INVALID_SAMPLES,
            (qp_remedy){ QP_STR("Set the option \"pixels\" to 0..255"),
                         { { "pixels", QP_STR("0..255") } } },
            "the samples are pictures, and the input \"%.*s\" takes their pixels as %s values",
            QP_SHOW(input->key), qp_dtype_name(input->dtype));
    if (pixels == QP_PIXELS_UNKNOWN)
        qp_fail_with_remedy(
            ctx, QP_ERR_INVALID_SAMPLES,
            QP_ADVICE("Set the option \"pixels\" as in training: 0..1, -1..1, 0..255 (also for a "
                      "model that rescales its input itself), or imagenet (torchvision's means and "
                      "standard deviations)"),
            "the samples are pictures, and nothing says on what scale the input \"%.*s\" takes "
            "their pixels",
            QP_SHOW(input->key));
    if (pixels == QP_PIXELS_IMAGENET && channels != 3)
        qp_fail_with_remedy(ctx, QP_ERR_INVALID_SAMPLES,
                            QP_ADVICE("Choose another scale, or save the samples with numpy.save"),
                            "pixels=imagenet is for three channels, and the input \"%.*s\" has one",
                            QP_SHOW(input->key));
}

/* In float32, as training computes them. */
static float value_of(qp_pixels pixels, size_t channel, float level)
{
    static const float means[] = { 0.485F, 0.456F, 0.406F }, spreads[] = { 0.229F, 0.224F, 0.225F };
    return pixels == QP_PIXELS_0_TO_1         ? level / 255
           : pixels == QP_PIXELS_MINUS_1_TO_1 ? level / 127.5F - 1
           : pixels == QP_PIXELS_IMAGENET     ? (level / 255 - means[channel]) / spreads[channel]
                                              : level;
}

void qp_bind_pictures(qp_ctx *ctx, qp_sample_input *input, qp_pictures pictures, qp_pixels pixels)
{
    qp_picture_input *p = qp_new(ctx, qp_picture_input);
    p->pictures = pictures;
    p->axes = find_layout(ctx, input);
    p->channels = p->axes.channels == NO_AXIS ? 1 : (size_t)input->shape.dims[p->axes.channels];
    check_scale(ctx, input, pixels, p->channels);
    for (size_t c = 0; c < p->channels; c++)
        for (size_t level = 0; level < LEVELS; level++)
            p->values[c][level] = value_of(pixels, c, (float)level);
    p->cache = qp_picture_cache_new(ctx, pictures, settle_size(ctx, input, p->axes, pictures),
                                    p->channels);
    input->pictures = p;
    input->length = pictures.count;
    input->batch = p->axes.has_batch ? (size_t)input->shape.dims[0] : 1;
}

/* From one element to the next along each of the source's axes, as the IR holds the input. */
static void find_strides(const qp_sample_input *input, size_t strides[NO_AXIS + 1])
{
    size_t stride = input->moves_channels ? (size_t)input->shape.dims[1] : 1;
    strides[1] = 1;
    for (int axis = input->shape.rank - 1; axis >= 0; axis--) {
        if (axis == 1 && input->moves_channels)
            continue;
        strides[axis] = stride;
        stride *= (size_t)input->shape.dims[axis];
    }
}

void qp_fill_picture(const qp_sample_input *input, size_t sample, const qp_ir_value *type,
                     void *out, size_t first)
{
    const qp_picture_input *p = input->pictures;
    size_t strides[NO_AXIS + 1] = { 0 };
    find_strides(input, strides);
    size_t height = (size_t)input->shape.dims[p->axes.rows];
    size_t width = (size_t)input->shape.dims[p->axes.columns];
    bool is_integer = qp_ir_is_integer(type);
    qp_lent_picture lent = qp_picture_cache_get(p->cache, sample);
    for (size_t y = 0, i = 0; y < height; y++)
        for (size_t x = 0; x < width; x++)
            for (size_t c = 0; c < p->channels; c++, i++) {
                uint8_t level = lent.pixels ? lent.pixels[i] : 0;
                size_t place = first + y * strides[p->axes.rows] + x * strides[p->axes.columns] +
                               c * strides[p->axes.channels];
                if (is_integer)
                    ((int64_t *)out)[place] = level;
                else
                    ((float *)out)[place] = p->values[c][level];
            }
    free(lent.copy);
}

qp_str qp_name_of_picture(qp_ctx *ctx, const qp_sample_input *input, size_t sample)
{
    return qp_picture_name(ctx, &input->pictures->pictures.items[sample].file);
}
