/* Gives each op the width of its values and weights, by the options, by the quantizers that the
 * model was trained with, and by the kernels that the runtime has. */
#ifndef QP_QUANTIZE_PRECISIONS_H
#define QP_QUANTIZE_PRECISIONS_H

#include "lib/quantize/recipe.h"

/* The ranges must be set. `precision` stands in for the option of that name. An op that only moves
 * or compares codes takes the width of its operands. Fails if an input has no range. */
void qp_recipe_set_precisions(qp_recipe *recipe, qp_str precision);

/* Whether an op takes the width of its operands, unless an option names it. */
bool qp_takes_operands_bits(const qp_recipe *recipe, const qp_ir_op *op);

/* Whether an op reads or gives real numbers. */
bool qp_works_on_reals(const qp_ir_op *op);

#endif
