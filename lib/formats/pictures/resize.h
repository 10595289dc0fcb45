/* Stretches a picture to another size as its rows arrive, so that it is never whole in memory.
 *
 * The filter is a triangle that widens as the picture shrinks: bilinear, with antialiasing. The
 * sums are exact integers, so rows may come in any order, and in parts that are zero elsewhere, as
 * those of an interlaced file do. Nothing here uses the job's arena, so any thread may resize. */
#ifndef QP_FORMATS_PICTURES_RESIZE_H
#define QP_FORMATS_PICTURES_RESIZE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct qp_picture_size {
    size_t width, height;
} qp_picture_size;

/* The rows or the columns of the source that make up one of the result. */
typedef struct qp_window {
    size_t first, count;
    const uint32_t *weights;
} qp_window;

typedef struct qp_resizer {
    qp_picture_size to; /* before it is turned */
    size_t channels;    /* of the result: 1 or 3 */

    qp_picture_size from;
    uint8_t *row; /* for the decoder, with room for four bytes a pixel */
    uint64_t *sums;
    qp_window *columns, *rows;
    uint32_t *line;
} qp_resizer;

/* The bytes that qp_resizer_start takes. */
size_t qp_resizer_memory(const qp_resizer *resizer, qp_picture_size from);

/* For a resizer whose first two members are set. The rows will hold the picture `whole` at a
 * `reduction`th of its size, rounded up. False if there is no memory. */
bool qp_resizer_start(qp_resizer *resizer, qp_picture_size whole, size_t reduction);

/* Adds the RGB pixels in `row`, and may change them. */
void qp_resizer_add(qp_resizer *resizer, size_t y);

/* Writes the result with its channels last, turned as an EXIF orientation says. */
void qp_resizer_finish(const qp_resizer *resizer, int orientation, uint8_t *out);

void qp_resizer_free(qp_resizer *resizer);

static inline qp_picture_size qp_turned_size(qp_picture_size size, int orientation)
{
    return orientation > 4 ? (qp_picture_size){ size.height, size.width } : size;
}

#endif
