/* Finds the fewest tensors to raise to 16 bits, and then to float, for the outputs to reach a
 * ratio.
 *
 * The tensors are ranked by their harm. The search takes the shortest head of that list that will
 * do, and then drops those of it that the others make up for. Each trial is a whole file, measured.
 */
#ifndef QP_TUNE_SEARCH_H
#define QP_TUNE_SEARCH_H

#include "lib/tune/candidates.h"

/* Returns the option `precision`. If nothing reaches the ratio, it is the most precise one. */
qp_str qp_search_precision(const qp_source_model *model, qp_quantized *start, double least_snr);

#endif
