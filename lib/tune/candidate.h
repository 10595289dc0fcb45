/* A candidate is one quantized model that could become the file, with what it was made from and how
 * close it is to the float model. A job makes a plain one, a tuned one, and more for min_snr. */
#ifndef QP_TUNE_CANDIDATE_H
#define QP_TUNE_CANDIDATE_H

#include "lib/measure/accuracy.h"
#include "lib/measure/harm.h"
#include "lib/tune/calibrated_model.h"

typedef struct qp_candidate {
    qp_recipe recipe;
    const qp_calibration *calibration; /* of the recipe's model; NULL if there are no samples */
    qp_str precision;                  /* the option that gives this candidate */
    bool is_tuned;
    qp_lowered lowered;
    qp_accuracy accuracy;
    qp_harms harms; /* empty until qp_rank_tensors is called */
} qp_candidate;

/* Lowers the model, fits its layers if it is tuned, and measures it if there are samples. The job's
 * progress advances by `progress_share` of what is left. */
qp_candidate qp_make_candidate(const qp_calibrated_model *model, qp_str precision,
                               double progress_share);

/* Fills in `harms`. */
void qp_rank_tensors(qp_candidate *candidate, const qp_samples *samples,
                     uint64_t most_multiply_adds, double progress_share);

#endif
