/* Gives each value its range: from training, else from the caller, else from the samples, else from
 * its neighbours. */
#ifndef QP_QUANTIZE_RANGES_H
#define QP_QUANTIZE_RANGES_H

#include "lib/quantize/recipe.h"

/* `measured` is by id, and may be NULL. A value whose one reader copies codes takes that reader's
 * range, so that it is rounded once. */
void qp_recipe_set_ranges(qp_recipe *recipe, const qp_interval *measured);

/* The reader whose result's range a value takes in place of its own; NULL if there is none. */
const qp_ir_op *qp_range_inherited_from(const qp_recipe *recipe, const qp_ir_value *value);

/* Whether a value's grid follows from the range that the samples show. */
bool qp_has_measured_range(const qp_recipe *recipe, const qp_ir_value *value);

#endif
