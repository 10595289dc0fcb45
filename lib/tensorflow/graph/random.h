/* The ops that draw random numbers. In a trained model they are mostly left over from training. */
#ifndef QP_TENSORFLOW_GRAPH_RANDOM_H
#define QP_TENSORFLOW_GRAPH_RANDOM_H

#include "lib/tensorflow/graph/node.h"

/* The remedy for them, and for whatever else a model does only in training. */
#define QP_EXPORT_FOR_INFERENCE                                                                    \
    QP_ADVICE("Export the model with training=False. In Keras, export "                            \
              "keras.Model(model.inputs, model(model.inputs, training=False))")

/* The op table has only the common ones, and TensorFlow names the others regularly. */
static inline bool qp_draws_random_numbers(const qp_node *node)
{
    return qp_has_trait(node, QP_RANDOM) ||
           (node->op == QP_OP_UNKNOWN && qp_str_contains(node->op_name, QP_STR("Random")));
}

#endif
