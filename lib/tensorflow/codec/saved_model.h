/* A SavedModel: MetaGraphDefs told apart by their tags, and the folder around them. */
#ifndef QP_TENSORFLOW_CODEC_SAVED_MODEL_H
#define QP_TENSORFLOW_CODEC_SAVED_MODEL_H

#include "lib/formats/archive/pack.h"
#include "lib/tensorflow/codec/locate.h"
#include "lib/tensorflow/codec/meta_graph.h"

/* The MetaGraphDef with exactly these comma-separated tags; with none, the only one or `serve`. */
qp_str qp_saved_model_choose(qp_ctx *ctx, qp_str saved_model, qp_str tags);

/* Gives the graph its assets. The location may be empty. */
void qp_saved_model_find_assets(qp_ctx *ctx, qp_graph *graph, qp_str meta_graph,
                                const qp_location *location);

/* Notes the files that go back out with the model. */
void qp_saved_model_keep_files(qp_ctx *ctx, qp_envelope *envelope, const qp_location *location);

/* The files for a graph with no variables, and with its one signature. Unless the model keeps its
 * endpoints they have no object graph, so TensorFlow 2 loads them as it does a 1.x model. */
qp_members qp_saved_model_write(qp_ctx *ctx, const qp_model *model, qp_encoding encoding);

/* The tags that it is written with. */
qp_strs qp_saved_model_tags(qp_ctx *ctx, const qp_envelope *envelope);

#endif
