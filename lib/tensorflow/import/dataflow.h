/* Runs a graph's dataflow at import, as TensorFlow would at run time, but on the IR's values.
 *
 * It works backwards from the tensors that are asked for. A Switch needs a constant predicate, and
 * sends a dead tensor down its other side. A loop's frame is run once for each iteration, which
 * unrolls it. A node that cannot be translated does not fail the job: what depends on it gets its
 * error in place of a value, and the caller decides. */
#ifndef QP_TENSORFLOW_IMPORT_DATAFLOW_H
#define QP_TENSORFLOW_IMPORT_DATAFLOW_H

#include "lib/tensorflow/graph/graph.h"
#include "lib/tensorflow/import/translate.h"

typedef struct qp_dataflow qp_dataflow;

typedef struct qp_dataflow_hooks {
    /* The value of a tensor that the graph does not compute, or that cannot be translated; NULL if
     * there is none. It must not fail. May be NULL. */
    qp_ir_value *(*supply)(void *user, qp_tensor tensor);
    /* Is told each value of each tensor; a tensor in a loop has several. May be NULL. */
    void (*see)(void *user, qp_tensor tensor, qp_ir_value *value);
    void *user;
} qp_dataflow_hooks;

/* The graph's frames must be set, as qp_index_build does. If the translator needs shapes only, both
 * sides of each cond are taken, and the first iteration of each loop. */
qp_dataflow *qp_dataflow_open(qp_translator *t, const qp_graph *graph, qp_dataflow_hooks hooks);

/* Gives a tensor its value, so that what computes it is not looked at. */
void qp_dataflow_feed(qp_dataflow *flow, qp_tensor tensor, qp_ir_value *value);

qp_operand qp_dataflow_get(qp_dataflow *flow, qp_tensor tensor);

/* What a node gave when it last ran, with no further work; all NULL if it has not run. */
qp_operand qp_dataflow_peek(const qp_dataflow *flow, qp_tensor tensor);

/* Whether a node hands on its operands, and so needs no translation. */
bool qp_dataflow_routes(const qp_node *node);

#endif
