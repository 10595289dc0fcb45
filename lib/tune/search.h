/* Serves the options min_r2 and min_snr: finds few tensors to raise to 16 bits, and then to float,
 * so that every output reaches a goal. Inputs and outputs become float only if nothing else will
 * do, and never if the caller has set the option `io`.
 *
 * The tensors are ranked by their harm. The search takes the shortest head of that list that will
 * do, and then drops those of it that the others make up for. Each trial makes and measures a whole
 * candidate. */
#ifndef QP_TUNE_SEARCH_H
#define QP_TUNE_SEARCH_H

#include "lib/tune/candidate.h"

/* `start` is a candidate that falls short, of `model` or of its plain form. Returns the option
 * `precision` that reaches `aim`, or else `least`, or else the most precise one. */
qp_str qp_search_precision(const qp_calibrated_model *model, const qp_candidate *start, qp_goal aim,
                           qp_goal least);

#endif
