/* Serves the option min_snr: finds few tensors to raise to 16 bits, and then to float, so that
 * every output reaches that signal-to-noise ratio.
 *
 * The tensors are ranked by their harm. The search takes the shortest head of that list that will
 * do, and then drops those of it that the others make up for. Each trial makes and measures a whole
 * candidate. */
#ifndef QP_TUNE_SEARCH_H
#define QP_TUNE_SEARCH_H

#include "lib/tune/candidate.h"

/* `start` is a candidate that falls short, of `model` or of its plain form. Returns the option
 * `precision`. If nothing reaches the ratio, it is the most precise one. */
qp_str qp_search_precision(const qp_calibrated_model *model, qp_candidate *start, double least_snr);

#endif
