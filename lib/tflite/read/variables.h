/* The variables of a .tflite file. CALL_ONCE gives them their first values. One that the chosen
 * part assigns becomes a state, and any other is a constant. */
#ifndef QP_TFLITE_READ_VARIABLES_H
#define QP_TFLITE_READ_VARIABLES_H

#include "lib/tflite/read/translate.h"

qp_lite_translation qp_lite_call_once, qp_lite_var_handle, qp_lite_read_variable,
    qp_lite_assign_variable;

/* Flags, by id, the nodes of a subgraph that must run because those flagged read variables. Returns
 * whether there were any more. */
bool qp_lite_flag_assignments(qp_ctx *ctx, const qp_lite_model *model, const qp_lite_graph *graph,
                              bool *runs);

/* Before the first node: notes the variable of a node that is going to assign one. */
void qp_lite_expect_assignment(qp_lite_translator *t, const qp_lite_node *node);

/* After the outputs. */
void qp_lite_close_variables(qp_lite_translator *t);

#endif
