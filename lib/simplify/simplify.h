/* Fuses the ops of an imported model. The result computes the same, apart from rounding. What
 * decides a whole number, an index or a truth value keeps its rounding too: see decisions.h. */
#ifndef QP_SIMPLIFY_SIMPLIFY_H
#define QP_SIMPLIFY_SIMPLIFY_H

#include "lib/ir/ir.h"

typedef struct qp_simplification {
    /* The ranges will be measured, so a rule may add values that no ranges file could name. */
    bool has_samples;
    bool fuses_l2_norm; /* the runtime has that kernel for 8 bits only */
    bool keeps_pools;   /* the device computes a pool faster than a mean */
} qp_simplification;

void qp_simplify(qp_ir *ir, qp_simplification how);

#endif
