/* The functions that a graph calls, each read once into a small graph of its own. */
#ifndef QP_TENSORFLOW_PREPARE_INLINE_BODIES_H
#define QP_TENSORFLOW_PREPARE_INLINE_BODIES_H

#include "lib/tensorflow/graph/calls.h"
#include "lib/tensorflow/graph/functions/ports.h"

enum { QP_ATTR_PLACEHOLDER = 9 }; /* of AttrValue: stands for an attribute of the function */

/* What a function holds, itself or in those that it calls. */
typedef enum qp_content { QP_HOLDS_LAYER = 1, QP_HOLDS_TRAINING_OP = 2 } qp_content;

typedef struct qp_body {
    const qp_function *function;
    qp_str obstacle; /* why it cannot be inlined; if there is one, the rest may be incomplete */

    qp_graph graph; /* a placeholder for each argument, then its nodes */
    qp_tensors results;
    qp_nodes effects;   /* every call must run them */
    qp_strs parameters; /* the function's attributes that its nodes use */
    bool has_switches;

    unsigned contents;
    uint64_t size; /* in nodes, with all that it calls; stops just past the job's limit */
    enum { QP_BODY_NEW, QP_BODY_OPEN, QP_BODY_MEASURED } state;
} qp_body;

/* All zeroes but for the first two is an empty one. */
typedef struct qp_library {
    qp_ctx *ctx;
    qp_graph *graph;
    qp_map op_outputs;
    qp_map bodies;
} qp_library;

typedef QP_VEC(qp_body *) qp_bodies;

/* Whether a node runs one function, once. */
bool qp_is_call(const qp_graph *graph, const qp_node *node);

/* The functions that a node runs: a call's one, a conditional's by the value that selects each, or
 * a loop's condition and body. None for any other node, or if one is missing. Fails on recursion.
 */
qp_bodies qp_library_callees(qp_library *library, const qp_node *node);

#endif
