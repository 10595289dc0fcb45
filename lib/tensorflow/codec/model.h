/* Bytes to a graph and back, in every container. */
#ifndef QP_TENSORFLOW_CODEC_MODEL_H
#define QP_TENSORFLOW_CODEC_MODEL_H

#include "lib/formats/archive/unpack.h"
#include "lib/options/options.h"
#include "lib/tensorflow/graph/graph.h"

typedef struct qp_model_request {
    qp_upload upload;       /* open or not */
    qp_str tags, signature; /* which part of a SavedModel; empty for the default */
    bool needs_signature;   /* the options name no outputs */
} qp_model_request;

typedef struct qp_model {
    qp_graph *graph;
    qp_container container;
    qp_encoding encoding;
    struct qp_envelope *envelope; /* all else that it came with, to be written back */
    bool keeps_endpoints; /* its signature is as it came, so `serve` and the like can stay */
} qp_model;

typedef struct qp_written {
    QP_VEC(qp_bytes) pieces;
    uint64_t size;
    uint64_t unpacked_size; /* of the files in it, if it is an archive; else its size */
    const char *suffix;
    qp_strs tags; /* of a SavedModel */
} qp_written;

/* Every input of the graph's nodes exists. Cycles are left to qp_index_build. */
qp_model qp_model_read(qp_ctx *ctx, const qp_model_request *source);

/* The graph must be swept, and neither form may be "same". */
qp_written qp_model_write(qp_ctx *ctx, const qp_model *model, qp_container container,
                          qp_encoding encoding);

#endif
