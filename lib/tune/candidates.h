/* Makes files of a model, with plain ranges or tuned, and measures them. */
#ifndef QP_TUNE_CANDIDATES_H
#define QP_TUNE_CANDIDATES_H

#include "lib/tune/measure/accuracy.h"
#include "lib/tune/measure/harm.h"

/* A file, with what it was made from and what was measured of it. */
typedef struct qp_quantized {
    qp_recipe recipe;
    const qp_calibration *calibration; /* of the recipe's model; NULL if there are no samples */
    qp_str precision;                  /* the option that gives this file */
    bool is_tuned;
    qp_lowered lowered;
    qp_accuracy accuracy;
    qp_harms harms;
} qp_quantized;

/* A float model and all that is known of it, from which files in any precision can be made. */
typedef struct qp_source_model {
    const qp_recipe *recipe;
    const qp_samples *samples;
    const qp_calibration *calibration; /* NULL if there are no samples */
    const qp_interval *tuned_ranges;   /* by id; NULL for plain extremes and plain rounding */
} qp_source_model;

/* Runs the model on all samples, if there are any. Fails if it computes NaN or infinity. */
qp_source_model qp_plain_model(const qp_ir *ir, const qp_samples *samples,
                               const qp_options *options);

/* A copy with its channels equalised, and with ranges by their error. */
qp_source_model qp_tuned_model(const qp_source_model *plain);

/* `share` is of what is left of the job. */
qp_quantized qp_make_file(const qp_source_model *model, qp_str precision, double share);

/* Fills in the tensors that harm the file most. `budget` is in multiply-adds. */
void qp_explain_file(qp_quantized *file, const qp_samples *samples, uint64_t budget, double share);

#endif
