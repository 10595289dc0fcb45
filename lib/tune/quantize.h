/* From the float model to the best quantized one that the options and the samples allow. It makes a
 * plain candidate and a tuned one and keeps the better, raises precisions if that misses min_r2 or
 * min_snr, lowers them for max_flash, and ranks the tensors by their harm for the report. */
#ifndef QP_TUNE_QUANTIZE_H
#define QP_TUNE_QUANTIZE_H

#include "lib/tune/fit.h"

/* The IR is simplified and legal. The result may still fall short of min_r2 or min_snr, or not fit.
 * `footprint_of` is called only for max_flash and max_ram. */
qp_candidate qp_quantize(const qp_ir *ir, const qp_device *device, const qp_reference *reference,
                         const qp_options *options, qp_footprint_of *footprint_of);

#endif
