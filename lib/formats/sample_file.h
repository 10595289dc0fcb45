/* What was sent as samples: NumPy's arrays or pictures, packed or not. */
#ifndef QP_FORMATS_SAMPLE_FILE_H
#define QP_FORMATS_SAMPLE_FILE_H

#include "lib/formats/npy.h"
#include "lib/formats/pictures/pictures.h"
#include "lib/formats/pictures/pixels.h"

typedef struct qp_sample_file {
    qp_str bytes;   /* `data` is NULL if nothing was sent */
    qp_files files; /* of a folder, in place of the bytes */
    qp_pixels pixels;
} qp_sample_file;

/* One of the two is empty. */
typedef struct qp_sample_content {
    qp_arrays arrays;
    qp_pictures pictures;
} qp_sample_content;

/* The content borrows from the file, unless that was compressed. Fails with invalid_samples.
 * `input` is the shape of the model's only input, for advice; it may be NULL. */
qp_sample_content qp_sample_file_read(qp_ctx *ctx, qp_sample_file file, const qp_shape *input);

#endif
