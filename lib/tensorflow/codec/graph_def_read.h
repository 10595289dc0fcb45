/* A binary GraphDef to a graph. */
#ifndef QP_TENSORFLOW_CODEC_GRAPH_DEF_READ_H
#define QP_TENSORFLOW_CODEC_GRAPH_DEF_READ_H

#include "lib/tensorflow/graph/graph.h"

/* What a GraphDef holds beside its nodes and functions, as whole fields. */
typedef struct qp_graph_extras {
    qp_strs of_graph, of_library;
    bool has_library; /* even an empty one */
} qp_graph_extras;

/* The bytes must have passed qp_schema_check. */
qp_graph *qp_graph_def_read(qp_ctx *ctx, qp_str graph_def, qp_graph_extras *extras);

#endif
