#include "lib/tensorflow/prepare/freeze/remove_dropout.h"

#include "lib/tensorflow/graph/random.h"
#include "lib/tensorflow/recognize/noise.h"

void qp_remove_dropout(qp_ctx *ctx, qp_graph *graph)
{
    qp_index *index = qp_index_build(ctx, graph);
    qp_kinds kinds = qp_kinds_find(ctx, graph, index, (qp_tensors){ 0 });
    qp_strs removed = { 0 };
    QP_EACH (node, graph->nodes) {
        qp_noise noise = qp_noise_match(&kinds, *node);
        if (!noise.is_dropout)
            continue;
        qp_node_make_identity(ctx, *node, noise.input, qp_node_type(*node));
        qp_push(ctx, &removed, (*node)->name);
    }
    qp_kinds_release(&kinds);
    qp_index_release(ctx, index);
    qp_warn_of_training(ctx, "dropout_removed",
                        "dropout is for training, and now keeps every value", removed);
}
