/* Pictures as the samples of an input: its layout, its size, and the scale of its values. */
#ifndef QP_EXECUTE_PICTURE_INPUT_H
#define QP_EXECUTE_PICTURE_INPUT_H

#include "lib/execute/samples.h"
#include "lib/formats/pictures/cache.h"

/* Settles the input's sizes, and checks every picture. Fails with invalid_samples. */
void qp_bind_pictures(qp_ctx *ctx, qp_sample_input *input, qp_pictures pictures, qp_pixels pixels);

/* Writes one sample from element `first` of `out`, which holds values of this type. */
void qp_fill_picture(const qp_sample_input *input, size_t sample, const qp_ir_value *type,
                     void *out, size_t first);

/* For messages. */
qp_str qp_name_of_picture(qp_ctx *ctx, const qp_sample_input *input, size_t sample);

#endif
