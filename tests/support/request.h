/* A whole call of the library, described by one line of text, for the fuzzers and the tests that
 * inject failures. The line is options joined by "&", with no escapes, and may also hold:
 *
 *     model=NAME     a file or folder of tests/models, in place of the payload
 *     payload=FILE   the payload stands for this file of that model, or for "ranges" or "samples"
 *     samples=COUNT  that many invented samples, which fit the model's inputs
 *
 * With no ranges and no samples, mode=convert gets ranges for whatever mode=observe names. */
#ifndef TESTS_SUPPORT_REQUEST_H
#define TESTS_SUPPORT_REQUEST_H

#include "lib/tensorflow/codec/model.h"

typedef struct option_setting {
    const char *name, *value;
} option_setting;

typedef struct request {
    qp_ctx memory;
    QP_VEC(option_setting) settings;
    qp_model_request source;
    qp_str ranges, samples;
    uint64_t memory_limit;
} request;

/* The payload is borrowed. */
void request_init(request *, qp_str line, qp_str payload);
void request_free(request *);

/* One call. It uses only qp.h, so any allocation in it may fail. */
typedef struct attempt {
    qp_options *options;
    qp_job *job; /* NULL if the options were refused */
    qp_error error;
} attempt;

/* Leaves the job ready for qp_job_rewrite, or returns false. */
bool attempt_prepare(attempt *, const request *);
void attempt_free(attempt *);

/* The files of a model in tests/models, which are read once and never freed. */
qp_files model_files(qp_str name);

qp_str join_pieces(qp_ctx *ctx, const qp_bytes *pieces, size_t count);

#endif
