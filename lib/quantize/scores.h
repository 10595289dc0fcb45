/* Gives an error score room. An output that is a sum or a mean of squared or absolute differences
 * is calibrated on normal data, and is there to pass every value that those show. */
#ifndef QP_QUANTIZE_SCORES_H
#define QP_QUANTIZE_SCORES_H

#include "lib/quantize/recipe.h"

/* Widens the measured ranges from the differences to the score, for differences that are three
 * times the largest one seen. */
void qp_make_room_for_scores(qp_recipe *recipe);

#endif
