/* Gives an error score room. An output that is a sum or a mean of squared or absolute differences
 * is calibrated on normal data, and is there to pass every value that those show.
 *
 * A score may be weighted, joined with others, put through a function and compared on its way to an
 * output. It may not pass a layer or be spread over a tensor again, as a norm's variance is. */
#ifndef QP_QUANTIZE_SCORES_H
#define QP_QUANTIZE_SCORES_H

#include "lib/quantize/recipe.h"

/* Widens the measured ranges from the differences to the outputs, for differences that are three
 * times the largest one seen. Any value that is compared with a constant gets room to pass it. */
void qp_make_room_for_scores(qp_recipe *recipe);

#endif
