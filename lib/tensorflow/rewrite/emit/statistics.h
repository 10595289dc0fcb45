/* The mean and variance that a folded batch norm works with. */
#ifndef QP_TENSORFLOW_REWRITE_EMIT_STATISTICS_H
#define QP_TENSORFLOW_REWRITE_EMIT_STATISTICS_H

#include "lib/tensorflow/graph/rewire.h"
#include "lib/tensorflow/rewrite/emit/builder.h"

typedef struct qp_statistics {
    qp_channels mean, variance; /* in use; none for arithmetic on stored ones, which has its own */
    qp_tensor moving_variance;  /* a vector; only if those are the batch's */
} qp_statistics;

/* `frozen`, if it has a node, is a scalar: while it is true the moving statistics stand in for the
 * batch's, and are not updated. `rewire` gets what replaces a fused op's statistics. */
qp_statistics qp_build_statistics(qp_builder *b, const qp_fold *fold, qp_tensor frozen,
                                  qp_rewire *rewire);

/* The numbers as a vector, or a scalar. */
qp_tensor qp_build_flat(qp_builder *b, const char *name, qp_channels channels);

#endif
