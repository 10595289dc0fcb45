/* Finds the tensors whose rounding harms the outputs most. Each suspect is quantized alone in the
 * float model, together with the weights of the layer that computes it, and the outputs are
 * measured.
 */
#ifndef QP_MEASURE_HARM_H
#define QP_MEASURE_HARM_H

#include "lib/lower/lower.h"
#include "lib/measure/calibrate.h"

/* The results of one TensorFlow node. In an unrolled loop, it has one for each turn. */
typedef struct qp_harm {
    qp_str node;
    qp_ir_values values;
    double snr_db; /* of the worst output */
} qp_harm;

typedef QP_VEC(qp_harm) qp_harms;

/* The worst comes first. Where `most_multiply_adds` does not allow a trial of every tensor, it
 * tries those whose channels are rounded most coarsely for their spread. */
qp_harms qp_measure_harm(qp_program *program, const qp_lowered *lowered,
                         const qp_calibration *calibration, uint64_t most_multiply_adds,
                         double progress_share);

#endif
