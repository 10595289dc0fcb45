/* Builds variables, reads them and assigns to them, whether they are reference variables
 * (VariableV2) or resource variables (VarHandleOp). */
#ifndef QP_TENSORFLOW_REWRITE_EMIT_TRAINING_ASSIGNMENTS_H
#define QP_TENSORFLOW_REWRITE_EMIT_TRAINING_ASSIGNMENTS_H

#include "lib/tensorflow/rewrite/emit/builder.h"

/* A variable of the kind that the options ask for, with its initializer and snapshot, listed in the
 * plan. `initial` is a Const of its own, so that a caller can feed it. */
qp_variable_def qp_build_variable(qp_builder *b, const char *name, qp_tensor initial);

/* The variable's value, read once `after` has run. `after` may be NULL. */
qp_tensor qp_build_read(qp_builder *b, const char *name, qp_node *variable, qp_node *after);

/* The op that changes the variable by `value`, once `after` has run. `after` may be NULL. `kind` is
 * the form for resource variables, such as QP_OP_ASSIGN_VARIABLE. */
qp_node *qp_build_assignment(qp_builder *b, const char *name, qp_op kind, qp_node *variable,
                             qp_tensor value, qp_node *after);

/* The same, but returns the variable's new value. No gradient flows from that to `value`. */
qp_tensor qp_build_update(qp_builder *b, const char *name, qp_op kind, qp_node *variable,
                          qp_tensor value, qp_node *after);

/* A scalar that is true from this step on, which ends a delay. The count of steps goes up before it
 * is read, in each run that reads it; a graph has only one. */
qp_tensor qp_build_step_reached(qp_builder *b, const char *name, int64_t step);

#endif
