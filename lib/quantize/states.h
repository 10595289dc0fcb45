/* The two ends of a state share one range and one coding, so that its codes can be fed back as they
 * are. */
#ifndef QP_QUANTIZE_STATES_H
#define QP_QUANTIZE_STATES_H

#include "lib/quantize/recipe.h"

/* Gives both ends the range that one of them was given, or else one that covers both of theirs and
 * the first value. */
void qp_share_state_ranges(qp_recipe *recipe);

/* If one end of a state is to be float, so is the other. */
void qp_share_float_ends(qp_recipe *recipe);

/* Whether its codes reach both ends of a range, to within a step. */
bool qp_coding_holds(qp_coding coding, qp_interval range);

/* After the scales are chosen: gives each state's input the coding in which its next value is
 * computed. Then nothing is rounded on the way back, and a ring buffer keeps its codes however long
 * they stay in it. Returns whether any changed, so that the scales must be chosen again. */
bool qp_adopt_state_codings(qp_recipe *recipe);

#endif
