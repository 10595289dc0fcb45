/* Lets `scope`, `exclude` and `precision` name a Keras layer or a PyTorch module. */
#ifndef QP_OPTIONS_LAYER_NAMES_H
#define QP_OPTIONS_LAYER_NAMES_H

#include "lib/options/options.h"

/* "dense" for "dense_1". */
qp_str qp_without_counter(qp_str name);

/* Replaces each pattern that matches none of the nodes' `names`, but is the name of a layer, by the
 * scopes that hold that layer's nodes. So a pattern that matches as it is keeps its meaning. */
void qp_expand_layer_names(qp_ctx *ctx, qp_options *options, qp_strs names);

#endif
