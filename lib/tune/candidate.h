/* A candidate is one quantized model that could become the file, with what it was made from and how
 * close it is to the float model. A job makes a plain one, a tuned one, and more for min_r2
 * and min_snr. */
#ifndef QP_TUNE_CANDIDATE_H
#define QP_TUNE_CANDIDATE_H

#include "lib/measure/accuracy.h"
#include "lib/measure/harm.h"
#include "lib/tune/calibrated_model.h"

typedef struct qp_candidate {
    qp_recipe recipe;
    const qp_reference *reference;
    const qp_calibration *calibration; /* of the recipe's model; NULL if there are no samples */
    qp_str precision;                  /* the option that gives this candidate */
    bool is_tuned;
    qp_lowered lowered;
    qp_accuracy accuracy;

    /* Of the one that is kept, if it was measured. */
    qp_harms harms;
    const double *layer_snr_db; /* see qp_measure_layers */
    qp_accuracy under_floor;    /* what it measured before it was raised for min_r2, if it was */
} qp_candidate;

/* Fills in a recipe, fits its layers if it is tuned, lowers it, and measures it if there are
 * samples, as far as it reaches `goal`. The job's progress advances by `progress_share` of what is
 * left. */
qp_candidate qp_make_candidate(const qp_calibrated_model *model, qp_str precision, qp_goal goal,
                               double progress_share);

/* Frees the constants of one that is not kept. */
void qp_candidate_release(const qp_candidate *candidate);

static inline bool qp_reaches(const qp_candidate *candidate, qp_goal goal)
{
    return qp_goal_margin(goal, candidate->accuracy.reached) >= 0;
}

qp_harms qp_rank_tensors(const qp_candidate *candidate, qp_ranking how);

/* Fills in `harms` and `layer_snr_db`. */
void qp_explain_errors(qp_candidate *candidate);

#endif
