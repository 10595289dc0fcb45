/* From the float model to the best file that the options and the samples allow. */
#ifndef QP_TUNE_QUANTIZE_H
#define QP_TUNE_QUANTIZE_H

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

/* The IR is simplified and legal. With min_snr, the result may still fall short of it. */
qp_quantized qp_quantize(const qp_ir *ir, const qp_samples *samples, const qp_options *options);

#endif
