/* The line of NumPy that mends samples which were saved in a form that quantd does not read. */
#ifndef QP_FORMATS_SAMPLE_ADVICE_H
#define QP_FORMATS_SAMPLE_ADVICE_H

#include "lib/base/types.h"

/* Fails with invalid_samples if the bytes are a table of numbers as text. `input` is the shape of
 * the model's input, or NULL if it has several. */
void qp_refuse_csv(qp_ctx *ctx, qp_str bytes, const qp_shape *input);

/* For a .npz file with an array for each sample. */
#define QP_STACKING_ADVICE                                                                         \
    "If each array is one sample, stack them: numpy.save(\"samples.npy\", "                        \
    "numpy.stack(list(numpy.load(\"samples.npz\").values())))"

#endif
