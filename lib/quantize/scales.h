/* Gives every tensor of the file its type and its grid, and every layer its rounded weights and
 * bias. A grid covers its value's range, and is made coarser wherever the device's kernels would
 * overflow or disagree with it. */
#ifndef QP_QUANTIZE_SCALES_H
#define QP_QUANTIZE_SCALES_H

#include "lib/quantize/recipe.h"

/* The ranges and the precisions must be set. */
void qp_recipe_set_scales(qp_recipe *recipe);

#endif
