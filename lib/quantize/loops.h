/* What a loop asks of ranges and codings. A value of its body has one range for all steps, and a
 * state has one coding at both ends of a step. */
#ifndef QP_QUANTIZE_LOOPS_H
#define QP_QUANTIZE_LOOPS_H

#include "lib/quantize/recipe.h"

/* Whether an op only takes a value out of its loop. It does so in that value's own coding. */
static inline bool qp_leaves_loop(const qp_ir_op *op)
{
    return op->code == QP_IR_COLLECT || op->code == QP_IR_AFTER_LOOP;
}

/* Sets the codings that the loop dictates for an op's operands and result, if it does. */
void qp_set_loop_codings(qp_recipe *recipe, const qp_ir_op *op);

/* As qp_adopt_state_codings, for the states that loops carry. */
bool qp_adopt_carried_codings(qp_recipe *recipe);

#endif
