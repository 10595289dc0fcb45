/* Serves the options min_r2 and min_snr: finds few tensors to raise to 16 bits, and then to float,
 * so that every output reaches a goal. Inputs and outputs become float only if nothing else will
 * do, and never if the caller has set the option `io`.
 *
 * The tensors are ranked by their harm, and the search looks for the shortest head of that list
 * that will do. Each trial makes and measures a whole candidate. The tensors' noises roughly add
 * up, so their sum foretells the length, and a large model gets by with a few trials. A small one
 * can afford to find it exactly, and then to drop the tensors that the others make up for. */
#ifndef QP_TUNE_SEARCH_H
#define QP_TUNE_SEARCH_H

#include "lib/tune/candidate.h"

/* `start` is a candidate that falls short, of `model` or of its plain form. Returns one of `model`
 * that reaches `aim`, or else `least`, or else the most precise one. */
qp_candidate qp_search_precision(const qp_calibrated_model *model, const qp_candidate *start,
                                 qp_goal aim, qp_goal least);

#endif
