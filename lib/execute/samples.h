/* The caller's sample inputs: which array feeds which input, and in what shape. */
#ifndef QP_EXECUTE_SAMPLES_H
#define QP_EXECUTE_SAMPLES_H

#include "lib/formats/npy.h"
#include "lib/ir/ir.h"

typedef struct qp_sample_input {
    qp_str key, tensor_name;
    qp_dtype dtype;
    qp_shape shape; /* with open sizes, until it is bound */

    const qp_array *array;
    size_t length; /* the samples in the array */
    size_t batch;  /* the samples of one run */
} qp_sample_input;

typedef struct qp_samples {
    QP_VEC(qp_sample_input) inputs; /* in the order of the IR's */
    size_t runs;                    /* 0 if there are no samples */
} qp_samples;

/* Gives each input its array and all its sizes, and checks every value. With no arrays, only the
 * batch may be open. Fails with invalid_samples. */
void qp_samples_bind(qp_ctx *ctx, qp_samples *samples, const qp_arrays *arrays);

/* Writes the data of one run, as the IR holds values of the input's type. A last batch that is not
 * full starts over with the first samples. */
void qp_samples_fill(const qp_sample_input *input, size_t run, void *out);

/* For messages: "sample 5", or "the batch that starts with sample 4". */
qp_str qp_samples_of_run(qp_ctx *ctx, const qp_samples *samples, size_t run);

#endif
