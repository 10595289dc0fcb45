/* Binds a file of samples to a model's inputs: which array feeds which input, and in what shape. */
#ifndef QP_EXECUTE_BINDING_H
#define QP_EXECUTE_BINDING_H

#include "lib/execute/samples.h"

/* Gives each input its array or its pictures from the file, and all its sizes, and checks every
 * value. With no file, only the batch may be open. Fails with invalid_samples. */
void qp_samples_bind(qp_ctx *ctx, qp_samples *samples, qp_sample_file file);

/* The samples of a second file, which must have the sizes that `bound` has settled. */
qp_samples qp_samples_bind_validation(qp_ctx *ctx, const qp_samples *bound, qp_sample_file file);

#endif
