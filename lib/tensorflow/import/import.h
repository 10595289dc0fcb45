/* Translates a frozen graph to an IR, or refuses the nodes that it cannot translate. */
#ifndef QP_TENSORFLOW_IMPORT_IMPORT_H
#define QP_TENSORFLOW_IMPORT_IMPORT_H

#include "lib/tensorflow/import/dataflow.h"

/* An input or output. An input's shape has no open size. */
typedef struct qp_import_port {
    qp_str key;
    qp_tensor tensor;
    qp_dtype dtype;
    qp_shape shape;
} qp_import_port;

typedef QP_VEC(qp_import_port) qp_import_ports;

/* A variable that keeps state: the placeholder for its old value, and the node that computes its
 * next one. */
typedef struct qp_import_variable {
    qp_node *old, *next;
    qp_value first;
} qp_import_variable;

typedef QP_VEC(qp_import_variable) qp_import_variables;

typedef struct qp_import_request {
    const qp_graph *graph; /* with no calls left, and its conds and loops as Switch and Merge */
    qp_import_ports inputs, outputs;
    qp_import_variables variables;
    qp_dataflow_hooks hooks;
    qp_remedy remedy; /* for a node that cannot run; by default, to cut the model there */
    qp_ir_norm first_norm;
    bool omits_quantizers; /* those that the model was trained with */
} qp_import_request;

/* The IR is not pruned, so it also holds what the hooks saw. It fails with unsupported_graph if the
 * outputs need a node that cannot be translated. */
qp_ir *qp_import(qp_ctx *ctx, const qp_import_request *request);

/* Fails in the same way for the ops that no translation knows. It needs no shapes. */
void qp_import_check_ops(qp_ctx *ctx, const qp_import_request *request);

/* Fails with unsupported_graph for these nodes, with a remedy that cuts them off. */
_Noreturn void qp_import_refuse(qp_ctx *ctx, const qp_import_request *request, qp_nodes culprits,
                                qp_str reason);

#endif
