/* All that a model came with beside its graph, kept to be written back. Private to the codec. */
#ifndef QP_TENSORFLOW_CODEC_ENVELOPE_H
#define QP_TENSORFLOW_CODEC_ENVELOPE_H

#include "lib/tensorflow/codec/graph_def_write.h"
#include "lib/tensorflow/codec/model.h"

typedef struct qp_envelope {
    qp_graph_extras extras;
    qp_str meta_graph;   /* empty for a bare GraphDef */
    qp_files companions; /* the files under a SavedModel's assets.extra/, by their paths in it */
} qp_envelope;

#endif
