/* Serves the options max_flash and max_ram. Layers get weights of 4 bits, in the order of the error
 * that each adds for the bytes that it saves, until the file fits; then those go back to 8 bits
 * that the later ones have made room for. If the file then misses min_r2 or min_snr, other layers
 * are raised to make up for it. Fewer bits never save RAM, but raising less may. */
#ifndef QP_TUNE_FIT_H
#define QP_TUNE_FIT_H

#include "lib/tune/candidate.h"

typedef struct qp_footprint {
    uint64_t flash, ram;
} qp_footprint;

/* What the file of a candidate takes, which depends on its format. */
typedef qp_footprint qp_footprint_of(const qp_candidate *candidate);

/* `best` is the candidate that the other options give, and is released unless it is returned.
 * If no file both fits and is close enough to float, the result is
 * the smallest that is close enough, which the same call returns when the limits allow it. */
qp_candidate qp_fit_limits(const qp_calibrated_model *model, qp_candidate best,
                           qp_footprint_of *footprint_of);

#endif
