/* Runs ONNX's graphs node by node, so that each node adds its ops to an IR. Nodes on constants add
 * none, branches are decided, loops are unrolled and functions are inlined. */
#ifndef QP_ONNX_TRANSLATE_H
#define QP_ONNX_TRANSLATE_H

#include "lib/onnx/operands.h"

typedef struct qp_onnx_translator {
    qp_ir *ir;
    const qp_onnx_model *model;
    qp_folder *folder;
    qp_onnx_nodes nodes;   /* those of the model's graph that its outputs need */
    bool omits_quantizers; /* those that the model was trained with */
    qp_map rows;           /* of all families, by the name of the op */
    qp_map constants; /* by the address of their TensorProto, so that a loop's steps share them */
    qp_map codes;     /* for quantizers.c */
    uint64_t steps;   /* nodes and graphs that were run */

    const qp_onnx_node *outermost; /* the node of the model's graph that is being translated */
    qp_map outermost_nodes;        /* those, by the name of any node that ran as a part of one */
    uint64_t images; /* as bits, the inputs that a node took for images with their channels first */
} qp_onnx_translator;

/* One run of a graph. */
typedef struct qp_onnx_scope {
    qp_onnx_translator *translator;
    const qp_onnx_graph *graph;
    struct qp_onnx_scope *outer; /* whose values it may read */
    qp_map values;
    int64_t opset;
    unsigned depth;
    const qp_onnx_call *caller;    /* of the function that it lies in, if any */
    const qp_onnx_graph *function; /* likewise */
    qp_str prefix;                 /* of its nodes' names */
} qp_onnx_scope;

/* The scope of the model's graph. */
qp_onnx_scope *qp_onnx_open(qp_ir *ir, const qp_onnx_model *model, qp_folder *folder);

bool qp_onnx_can_translate(const qp_onnx_translator *t, const qp_onnx_node *node);

/* A name keeps its first value, so that a tensor that is fed stays so. */
void qp_onnx_set(qp_onnx_scope *scope, qp_str name, qp_onnx_value value);
qp_onnx_value qp_onnx_get(qp_onnx_scope *scope, qp_str name);

/* Makes the node the one that new ops come from, and that a refusal names. */
void qp_onnx_enter(qp_onnx_scope *scope, const qp_onnx_node *node);

void qp_onnx_translate(qp_onnx_scope *scope, const qp_onnx_node *node);

/* Runs the graph in one of the node's attributes, and returns its outputs. */
qp_onnx_values qp_onnx_run_graph(qp_onnx_call *c, const char *attribute, qp_onnx_values inputs);

/* The tensor in one of the node's attributes; NULL if it has none of that name. */
qp_ir_value *qp_onnx_tensor_attribute(qp_onnx_call *c, const char *name);

#endif
