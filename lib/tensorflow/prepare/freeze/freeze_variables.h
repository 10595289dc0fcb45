/* Puts a checkpoint's values in the place of variables. */
#ifndef QP_TENSORFLOW_PREPARE_FREEZE_FREEZE_VARIABLES_H
#define QP_TENSORFLOW_PREPARE_FREEZE_FREEZE_VARIABLES_H

#include "lib/tensorflow/prepare/freeze/restores.h"

/* Makes every variable a constant, and rewrites its readers. */
void qp_freeze_variables(qp_restores *restores, qp_graph *graph);

/* The checkpoint's value for each of these variables. Fails if it lacks any. */
qp_value *qp_restore_variables(qp_restores *restores, const qp_graph *graph, qp_nodes variables);

/* Rewrites a node whose input was a variable, and is to be its value, or refuses the node. Returns
 * whether it hands the variable on. */
bool qp_take_value(qp_ctx *ctx, qp_graph *graph, qp_node *node, uint32_t slot, qp_dtype dtype,
                   bool is_handle);

#endif
