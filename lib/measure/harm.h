/* Finds the tensors whose rounding harms the outputs most. Each suspect is quantized alone in the
 * float model, together with the weights of the layer that computes it, and the outputs are
 * measured.
 */
#ifndef QP_MEASURE_HARM_H
#define QP_MEASURE_HARM_H

#include "lib/lower/lower.h"
#include "lib/measure/accuracy.h"
#include "lib/measure/statistics/calibrate.h"

/* The results of one of the source's nodes. In an unrolled loop, it has one for each turn. */
typedef struct qp_harm {
    qp_str node;
    qp_ir_values values;
    double snr_db; /* of the worst output */
    double margin; /* to the goal that the tensors are ranked by */
    size_t guess;  /* its rank before the trials, which breaks ties */
} qp_harm;

typedef QP_VEC(qp_harm) qp_harms;

typedef struct qp_ranking {
    qp_goal goal;
    /* Where this does not allow a trial of every tensor, those are tried whose channels are rounded
     * most coarsely for their spread. */
    uint64_t most_multiply_adds;
    size_t most_runs;
    double progress_share;
} qp_ranking;

/* The worst comes first. `program` runs on the reference's samples. `calibration` may be NULL. */
qp_harms qp_measure_harm(qp_program *program, const qp_lowered *lowered,
                         const qp_calibration *calibration, const qp_reference *reference,
                         qp_ranking how);

#endif
