/* Masks: the huge constants, such as -1e9, with which a model hides values from a softmax or a max
 * pool. A range that held them would leave one step for all else. So the values that they reach are
 * measured without them, and there they saturate, which hides them as well. */
#ifndef QP_QUANTIZE_MASKS_H
#define QP_QUANTIZE_MASKS_H

#include "lib/quantize/recipe.h"

/* An element of a masked value that is at least this large comes from the mask. */
#define QP_MASK_MAGNITUDE 5e3F

/* Marks the masks and what is computed from them, where only the largest values of that matter. A
 * mask is a huge constant that lowers some values and leaves the others: it is selected, or added,
 * or multiplied by a 0/1 value and then added. A huge factor, offset or bound of a clip is none. */
void qp_find_masked_values(qp_recipe *recipe);

/* The extremes of the elements that do not come from a mask. */
qp_interval qp_unmasked_extremes(const float *values, size_t count);

/* A constant's extremes. That of a mask ends at `mask_size`, where its huge values saturate. */
qp_interval qp_range_of_constant(const qp_recipe *recipe, const qp_ir_value *constant);

/* Widens the ranges of the masked values, which have left the masks out so far. */
void qp_make_room_for_masks(qp_recipe *recipe);

#endif
