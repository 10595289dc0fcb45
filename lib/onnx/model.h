/* An ONNX model, read in place: names and tensors point into the file's bytes. */
#ifndef QP_ONNX_MODEL_H
#define QP_ONNX_MODEL_H

#include "lib/base/map.h"
#include "lib/base/types.h"

enum { QP_ONNX_OLDEST_OPSET = 7, QP_ONNX_NEWEST_OPSET = 29 };

#define QP_ONNX_UNDEFINED "the graph reads the tensor \"%.*s\", which nothing defines"

typedef struct qp_onnx_graph qp_onnx_graph;

typedef struct qp_onnx_attribute {
    qp_str name;
    qp_str bytes;               /* the AttributeProto */
    qp_str reference;           /* in a function: the caller's attribute that it stands for */
    const qp_onnx_graph *graph; /* if it holds one */
} qp_onnx_attribute;

typedef QP_VEC(qp_onnx_attribute) qp_onnx_attributes;

typedef struct qp_onnx_node {
    qp_str name;             /* see node_names.h */
    qp_str op_name;          /* with its domain in front, unless that is ONNX's own */
    qp_strs inputs, outputs; /* an empty name stands for one that is absent */
    qp_strs reads;           /* its inputs, and what its graphs read from outside themselves */
    qp_onnx_attributes attributes;
    uint32_t id; /* its position in its graph */
} qp_onnx_node;

typedef QP_VEC(const qp_onnx_node *) qp_onnx_nodes;

/* A model's graph, a branch, a loop's body or a function. */
struct qp_onnx_graph {
    qp_onnx_nodes nodes;
    qp_strs inputs, outputs;
    qp_map producers;    /* the nodes, by the names of their results */
    qp_map initializers; /* each a qp_str with a TensorProto */
    qp_map types;        /* each a qp_str with a TypeProto */

    /* Of any but the model's graph. */
    qp_onnx_nodes order; /* the nodes that its outputs need, in an order in which they can run */
    qp_strs captures;    /* what those read from outside */

    qp_onnx_attributes defaults; /* of a function */
    int64_t opset;               /* of the model's graph, or of a function */
};

typedef struct qp_onnx_model {
    qp_onnx_graph graph;
    qp_map functions; /* each a graph, by the op_name of the nodes that call it */
} qp_onnx_model;

/* Fails with invalid_model if the bytes are malformed, with invalid_graph if a tensor is defined
 * twice, and with unsupported_graph for an opset that is too old or too new. */
qp_onnx_model *qp_onnx_read(qp_ctx *ctx, qp_str bytes);

/* The nodes that the outputs need, in an order in which they can run. What they read that no node
 * or initializer gives, or that is a key of `fed`, goes into `sources`, each name once. Fails with
 * invalid_graph on a cycle. */
qp_onnx_nodes qp_onnx_order(qp_ctx *ctx, const qp_onnx_graph *graph, qp_strs outputs,
                            const qp_map *fed, qp_strs *sources);

#endif
