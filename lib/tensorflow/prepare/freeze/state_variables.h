/* Turns the variables that a model keeps its state in into plain tensors.
 *
 *     v = VarHandleOp; a = Read(v); s = Assign(v, f(a)); b = Read(v, ^s)
 *  => v = Placeholder; a = Identity(v); s = Identity(f(a)); b = Identity(s)
 *
 * A node sees the last assignment that it waits for, and the old value if it waits for none. */
#ifndef QP_TENSORFLOW_PREPARE_FREEZE_STATE_VARIABLES_H
#define QP_TENSORFLOW_PREPARE_FREEZE_STATE_VARIABLES_H

#include "lib/tensorflow/import/import.h"
#include "lib/tensorflow/prepare/freeze/restores.h"

/* The assignments that a call of the signature runs. A model that is cut short still needs them. */
qp_tensors qp_find_signature_updates(qp_ctx *ctx, const qp_graph *graph);

/* The graph must be pruned to what runs. Refuses an assignment in a loop or a cond, and two in no
 * order. */
qp_import_variables qp_extract_states(qp_restores *restores, qp_graph *graph, qp_nodes variables);

#endif
