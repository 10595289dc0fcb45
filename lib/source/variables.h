/* Adds a model's variables to its IR as states: see qp_ir. The inputs come before the first of
 * these calls, and the outputs before the first variable is closed. */
#ifndef QP_SOURCE_VARIABLES_H
#define QP_SOURCE_VARIABLES_H

#include "lib/ir/ir.h"

/* Returns the value that a run finds in the variable. `first` is a constant. */
qp_ir_value *qp_open_variable(qp_ir *ir, qp_str name, qp_ir_value *first);

/* Gives the value that a run leaves in the variable that was opened as number `index`. Variables
 * are closed in order. Refuses a value of another type or shape. */
void qp_close_variable(qp_ir *ir, size_t index, qp_ir_value *last);

/* Drops the variables whose old values reach no output, such as one that each run first assigns. */
void qp_drop_idle_variables(qp_ir *ir);

#endif
