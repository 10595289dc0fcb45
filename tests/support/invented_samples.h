/* Samples that fit a model, whatever a fuzzer has made of its inputs. */
#ifndef TESTS_SUPPORT_INVENTED_SAMPLES_H
#define TESTS_SUPPORT_INVENTED_SAMPLES_H

#include "lib/tensorflow/codec/model.h"

/* Returns an archive with an array of `runs` batches for each placeholder that is small enough.
 * The same model always gets the same samples. Its data is NULL if the model cannot be read. */
qp_str invent_samples(qp_ctx *ctx, const qp_model_request *source, size_t runs);

#endif
