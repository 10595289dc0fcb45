/* A candidate is one quantized model that could become the file, with what it was made from and how
 * close it is to the float model. A job makes a plain one, a tuned one, and more for min_r2
 * and min_snr. */
#ifndef QP_TUNE_CANDIDATE_H
#define QP_TUNE_CANDIDATE_H

#include "lib/measure/accuracy.h"
#include "lib/measure/harm.h"
#include "lib/tune/calibrated_model.h"

/* A file that has to be raised is raised to this, well clear of the floor. */
#define QP_AIMED_R2 0.99

/* The weakest output of a candidate that is under min_r2. */
typedef struct qp_shortfall {
    bool exists;
    size_t output;
    double r2;
} qp_shortfall;

typedef struct qp_candidate {
    qp_recipe recipe;
    const qp_reference *reference;
    const qp_calibration *calibration; /* of the recipe's model; NULL if there are no samples */
    qp_str precision;                  /* the option that gives this candidate */
    bool is_tuned;
    qp_lowered lowered;
    qp_accuracy accuracy;
    qp_section memory;

    /* Of the one that is kept, if it was measured. */
    qp_harms harms;
    const double *layer_snr_db; /* see qp_measure_layers */
    qp_shortfall under_floor;   /* before it was raised for min_r2 */
} qp_candidate;

/* Fills in a recipe, fits its layers if it is tuned, lowers it, and measures it if there are
 * samples, as far as it reaches `goal`. The job's progress advances by `progress_share` of what is
 * left. */
qp_candidate qp_make_candidate(const qp_calibrated_model *model, qp_str precision, qp_goal goal,
                               double progress_share);

/* Compares a tuned candidate with the plain one and, if it has gained little, with one that is not
 * refitted. Another is kept only if neither of its figures is worse on held-out samples. So if
 * the tuned one reaches a goal, so does the one that is kept; and the choice depends on no goal, or
 * the report's `precision` would not give the same file. On the very samples that plain extremes
 * were taken from they clip nothing, so those cannot decide. `first` is one of `model`. */
qp_candidate qp_keep_better(const qp_calibrated_model *model, qp_candidate first);

/* The better of the model's candidate and the plain one. */
qp_candidate qp_make_best_candidate(const qp_calibrated_model *model, qp_str precision);

/* Neither fitted nor measured, and so a quick way to the size and the types of a candidate. */
qp_candidate qp_sketch_candidate(const qp_calibrated_model *model, qp_str precision);

/* Frees all that was allocated while it was made, so nothing may be cached from then. */
void qp_candidate_release(const qp_candidate *candidate);

static inline bool qp_reaches(const qp_candidate *candidate, qp_goal goal)
{
    return qp_goal_margin(goal, candidate->accuracy.reached) >= 0;
}

qp_shortfall qp_shortfall_of(const qp_candidate *candidate);

qp_harms qp_rank_tensors(const qp_candidate *candidate, qp_ranking how);

/* Fills in `harms` and `layer_snr_db`. */
void qp_explain_errors(qp_candidate *candidate);

#endif
