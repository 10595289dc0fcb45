/* Copies a function's body into the graph, in the place of a node that runs it. */
#ifndef QP_TENSORFLOW_PREPARE_INLINE_INSTANCE_H
#define QP_TENSORFLOW_PREPARE_INLINE_INSTANCE_H

#include "lib/tensorflow/prepare/inline/bodies.h"

/* A node that runs functions. */
typedef struct qp_site {
    qp_node *node;
    qp_str scope;   /* under which its functions go */
    qp_node *pivot; /* runs just when the branch or iteration around it does; NULL if none is */
} qp_site;

typedef struct qp_inliner {
    qp_ctx *ctx;
    qp_graph *graph;
    QP_VEC(qp_site) sites; /* grows as bodies are copied */
    qp_map scopes;         /* by name: how often it was asked for */
} qp_inliner;

typedef struct qp_instance {
    const qp_body *body;
    const char *attr; /* of the site's node, which names the function; NULL if its op does */
    qp_str scope;
    const qp_tensor *arguments;
    qp_node *pivot; /* nodes that read no other node of the body wait for it; may be NULL */
    qp_node *gate;  /* all but constants wait for it; may be NULL */

    qp_tensors results, effects; /* filled in; the effects are control edges */
} qp_instance;

/* A scope that no other instance has: `leaf` under `parent`, with a counter if need be. */
qp_str qp_inliner_scope(qp_inliner *inliner, qp_str parent, qp_str leaf);

/* The same for a cond or a loop, whose own name is the scope of its functions. */
qp_str qp_inliner_node_scope(qp_inliner *inliner, const qp_site *site);

/* Adds a node that stands where the site's does. Its attribute T is `dtype`, if that is one. */
qp_node *qp_inliner_add(qp_inliner *inliner, const qp_site *site, qp_str name, qp_op op,
                        qp_dtype dtype, const qp_tensor *inputs, size_t count);

/* The value that a node gives to an attribute of its function; its `data` is NULL if none. */
qp_str qp_instance_binding(qp_ctx *ctx, const qp_node *node, const char *attr, qp_str name);

void qp_instance_copy(qp_inliner *inliner, const qp_site *site, qp_instance *instance);

/* Makes the site's node an Identity, IdentityN or NoOp of `inputs`: the results of `body`, and
 * control edges. */
void qp_site_return(qp_inliner *inliner, const qp_site *site, const qp_instance *instance,
                    qp_tensors inputs);

#endif
