/* The data flow of a graph, from which every analysis starts.
 *
 * Each tensor has a kind, by what its values depend on. The path is the data that the outputs are
 * computed from. It skips the ops that only forward a value (identities, the switch of a
 * delayed quantizer, dropout), so a training graph and its eval graph have the same path. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_FLOW_FLOW_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_FLOW_FLOW_H

#include "lib/tensorflow/import/shapes.h"
#include "lib/tensorflow/recognize/kinds.h"
#include "lib/tensorflow/recognize/pattern.h"
#include "lib/tensorflow/rewrite/plan/plan.h"

/* An edge of the path. An output of the model is a use with no reader. */
typedef struct qp_use {
    qp_edge edge;
    int32_t port;
    const struct qp_use *next;
} qp_use;

typedef struct qp_facts {
    qp_tensor source;              /* the value that it forwards; no node if it computes one */
    const qp_use *uses;            /* of any of its ports */
    bool is_plain, is_plain_known; /* see shape_queries.c */
    bool is_input, is_dropout;
    bool on_path;
} qp_facts;

typedef enum qp_shape_set {
    QP_PARAMETER_SHAPES,
    QP_SMALL_SHAPES,
    QP_LARGE_SHAPES,
    QP_SHAPE_SET_COUNT
} qp_shape_set;

typedef struct qp_flow {
    qp_ctx *ctx;
    const qp_graph *graph;
    const qp_index *index;
    qp_kinds kinds;
    qp_facts *facts; /* by id */
    qp_terminals inputs;
    qp_shapes *shapes[QP_SHAPE_SET_COUNT]; /* opened by the first question */
} qp_flow;

/* Finds the kinds. Placeholders, iterators and queues are inputs, beside those that are given. */
qp_flow qp_flow_open(qp_ctx *ctx, const qp_graph *graph, const qp_index *index,
                     qp_terminals inputs);

/* Finds the path, and its uses. */
void qp_flow_trace(qp_flow *flow, qp_terminals outputs);

void qp_flow_close(qp_flow *flow);

static inline qp_facts *qp_facts_of(const qp_flow *flow, const qp_node *node)
{
    return &flow->facts[node->id];
}

static inline qp_kind qp_kind_of(const qp_flow *flow, qp_tensor tensor)
{
    return qp_tensor_kind(&flow->kinds, tensor);
}

static inline qp_kind qp_kind_of_node(const qp_flow *flow, const qp_node *node)
{
    return flow->kinds.of[node->id].kind;
}

static inline bool qp_is_data(const qp_flow *flow, qp_tensor tensor)
{
    return qp_kind_of(flow, tensor) == QP_DATA;
}

/* The tensor on the path whose value this one forwards, or else itself. */
qp_tensor qp_source_of(const qp_flow *flow, qp_tensor tensor);

/* Whether dropout or other noise lies between a tensor and its source. */
bool qp_noise_before(const qp_flow *flow, qp_tensor tensor);

/* A node's only use. The edge has no reader if there are several, or if the use is as an output. */
qp_edge qp_sole_use(const qp_flow *flow, const qp_node *node);

/* Whether a node works on floats of any width, as far as its attributes tell. */
bool qp_works_on_floats(const qp_node *node);

#endif
