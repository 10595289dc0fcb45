/* Gives pictures at one size to any thread. It keeps as many decoded as a share of the job's memory
 * holds, which are those that are asked for first, and decodes the others each time. */
#ifndef QP_FORMATS_PICTURES_CACHE_H
#define QP_FORMATS_PICTURES_CACHE_H

#include "lib/formats/pictures/pictures.h"

typedef struct qp_picture_cache qp_picture_cache;

/* Decodes every picture once, and fails for the first that is broken. `channels` is 1 or 3. */
qp_picture_cache *qp_picture_cache_new(qp_ctx *ctx, qp_pictures pictures, qp_picture_size size,
                                       size_t channels);

typedef struct qp_lent_picture {
    const uint8_t *pixels; /* upright, with the channels last; NULL if the job must stop */
    uint8_t *copy;         /* for the caller to free; NULL if the cache keeps the pixels */
} qp_lent_picture;

qp_lent_picture qp_picture_cache_get(qp_picture_cache *cache, size_t index);

#endif
