/* Trims the range of a value that only an activation reads to where that activation still changes:
 * a sigmoid is flat at both ends, and swish or GELU below zero. */
#ifndef QP_TUNE_METHODS_SATURATION_H
#define QP_TUNE_METHODS_SATURATION_H

#include "lib/quantize/recipe.h"

/* `ranges` is by id. */
void qp_trim_flat_ends(const qp_recipe *recipe, qp_interval *ranges);

#endif
