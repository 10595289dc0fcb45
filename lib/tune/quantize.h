/* From the float model to the best file that the options and the samples allow. */
#ifndef QP_TUNE_QUANTIZE_H
#define QP_TUNE_QUANTIZE_H

#include "lib/tune/candidates.h"

/* The IR is simplified and legal. With min_snr, the result may still fall short of it. */
qp_quantized qp_quantize(const qp_ir *ir, const qp_samples *samples, const qp_options *options);

#endif
