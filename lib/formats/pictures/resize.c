#include "lib/formats/pictures/resize.h"

#include <math.h>
#include <stdlib.h>

/* The weights of a window add up to 1 << BITS, so a weighted sum of bytes fits in 32 bits. */
enum { BITS = 22 };

static size_t most_weights(size_t from, size_t to)
{
    return 2 * (from > to ? from : to) + 2 * to;
}

size_t qp_resizer_memory(const qp_resizer *r, qp_picture_size from)
{
    size_t line = r->to.width * r->channels;
    size_t weights =
        most_weights(from.width, r->to.width) + most_weights(from.height, r->to.height);
    return line * r->to.height * sizeof *r->sums + (r->to.width + r->to.height) * sizeof *r->rows +
           (line + weights) * sizeof *r->line + 4 * from.width;
}

static double triangle(size_t index, double centre, double radius)
{
    return fmax(1 - fabs((double)index + 0.5 - centre) / radius, 0);
}

/* The picture spans `extent` pixels, of which the last may be a part. Returns the weights' end. */
static uint32_t *plan_windows(qp_window *windows, size_t count, double extent, uint32_t *weights)
{
    double step = extent / (double)count, radius = fmax(step, 1);
    for (size_t i = 0; i < count; i++) {
        double centre = ((double)i + 0.5) * step, total = 0, so_far = 0;
        size_t first = (size_t)fmax(centre - radius + 0.5, 0);
        size_t end = (size_t)fmin(centre + radius + 0.5, ceil(extent));
        windows[i] = (qp_window){ first, end - first, weights };
        for (size_t k = first; k < end; k++)
            total += triangle(k, centre, radius);
        uint32_t dealt = 0;
        for (size_t k = first; k < end; k++) {
            so_far += triangle(k, centre, radius);
            *weights = (uint32_t)lround(so_far / total * (1 << BITS)) - dealt;
            dealt += *weights++;
        }
    }
    return weights;
}

bool qp_resizer_start(qp_resizer *r, qp_picture_size whole, size_t reduction)
{
    r->from = (qp_picture_size){ (whole.width + reduction - 1) / reduction,
                                 (whole.height + reduction - 1) / reduction };
    r->sums = calloc(1, qp_resizer_memory(r, r->from));
    if (!r->sums)
        return false;
    r->columns = (qp_window *)(r->sums + r->to.width * r->channels * r->to.height);
    r->rows = r->columns + r->to.width;
    r->line = (uint32_t *)(r->rows + r->to.height);
    uint32_t *next = plan_windows(r->columns, r->to.width, (double)whole.width / (double)reduction,
                                  r->line + r->to.width * r->channels);
    r->row = (uint8_t *)plan_windows(r->rows, r->to.height,
                                     (double)whole.height / (double)reduction, next);
    return true;
}

/* With the luma weights of ITU-R BT.601, as Pillow, OpenCV and TensorFlow have them. */
static void make_grey(uint8_t *row, size_t width)
{
    for (size_t x = 0; x < width; x++) {
        const uint8_t *p = row + 3 * x;
        row[x] = (uint8_t)((19595 * p[0] + 38470 * p[1] + 7471 * p[2] + 32768) >> 16);
    }
}

static inline void resize_row(const qp_resizer *r, size_t channels)
{
    for (size_t x = 0; x < r->to.width; x++) {
        qp_window w = r->columns[x];
        const uint8_t *p = r->row + w.first * channels;
        uint32_t sums[3] = { 0 };
        for (size_t k = 0; k < w.count; k++)
            for (size_t c = 0; c < channels; c++)
                sums[c] += w.weights[k] * p[k * channels + c];
        for (size_t c = 0; c < channels; c++)
            r->line[x * channels + c] = sums[c];
    }
}

void qp_resizer_add(qp_resizer *r, size_t y)
{
    if (r->channels == 1) {
        make_grey(r->row, r->from.width);
        resize_row(r, 1);
    } else {
        resize_row(r, 3);
    }
    size_t length = r->to.width * r->channels;
    const uint32_t *line = r->line;
    for (size_t i = 0; i < r->to.height && r->rows[i].first <= y; i++) {
        qp_window w = r->rows[i];
        uint32_t weight = y - w.first < w.count ? w.weights[y - w.first] : 0;
        uint64_t *sums = r->sums + i * length;
        for (size_t x = 0; weight && x < length; x++)
            sums[x] += (uint64_t)weight * line[x];
    }
}

void qp_resizer_finish(const qp_resizer *r, int orientation, uint8_t *out)
{
    /* Which of the stored axes are reversed. From 5 on, they also change places. */
    static const bool reverses_x[9] = { [2] = true, [3] = true, [7] = true, [8] = true };
    static const bool reverses_y[9] = { [3] = true, [4] = true, [6] = true, [7] = true };
    const uint64_t *sum = r->sums, half = UINT64_C(1) << (2 * BITS - 1);
    for (size_t y = 0; y < r->to.height; y++)
        for (size_t x = 0; x < r->to.width; x++) {
            size_t across = reverses_x[orientation] ? r->to.width - 1 - x : x;
            size_t down = reverses_y[orientation] ? r->to.height - 1 - y : y;
            size_t place =
                orientation > 4 ? across * r->to.height + down : down * r->to.width + across;
            for (size_t c = 0; c < r->channels; c++)
                out[place * r->channels + c] = (uint8_t)((*sum++ + half) >> (2 * BITS));
        }
}

void qp_resizer_free(qp_resizer *r)
{
    free(r->sums);
}
