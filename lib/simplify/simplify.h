/* Brings an imported model into few, fused ops. It computes the same, but for rounding. */
#ifndef QP_SIMPLIFY_SIMPLIFY_H
#define QP_SIMPLIFY_SIMPLIFY_H

#include "lib/ir/ir.h"

typedef struct qp_simplification {
    /* The ranges will be measured, so there may be values that the graph has no name for. */
    bool has_samples;
    bool fuses_l2_norm; /* the runtime has that kernel for 8 bits only */
} qp_simplification;

void qp_simplify(qp_ir *ir, qp_simplification how);

#endif
