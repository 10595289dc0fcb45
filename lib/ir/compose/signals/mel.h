/* Mel filter banks and cepstra. The formats place their triangles differently. */
#ifndef QP_IR_COMPOSE_SIGNALS_MEL_H
#define QP_IR_COMPOSE_SIGNALS_MEL_H

#include "lib/ir/build.h"

typedef struct qp_mel_bank {
    int64_t bands;
    double sample_rate, lowest, highest; /* in hertz */
} qp_mel_bank;

/* TensorFlow's Mfcc of a power spectrum along the last axis. Its triangles are linear in mels, and
 * weigh the magnitudes. */
qp_ir_value *qp_ir_mel_cepstrum(qp_ir *ir, qp_ir_value *power, qp_mel_bank bank,
                                int64_t coefficients);

/* ONNX's MelWeightMatrix for a transform of this length. Its triangles have their corners on bins.
 */
qp_ir_value *qp_ir_mel_matrix(qp_ir *ir, int64_t length, qp_mel_bank bank);

#endif
