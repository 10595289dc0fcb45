/* Rolls unrolled recurrences up into loops, so that neither the file nor the work of making it
 * grows with their steps. The loops compute what the steps did, op for op.
 *
 * Each recurrence gets a loop of its own, also where cells are stacked. A first or a last step that
 * differs from the others stays outside. */
#ifndef QP_SIMPLIFY_LOOPS_ROLL_H
#define QP_SIMPLIFY_LOOPS_ROLL_H

#include "lib/ir/ir.h"

typedef struct qp_rolling {
    bool fuses_lstms; /* so an LSTM is worth a loop however short it is */
    bool has_while;   /* else nothing but LSTMs is rolled up */
} qp_rolling;

/* The IR is as it was imported, and pruned. */
void qp_roll_loops(qp_ir *ir, qp_rolling how);

#endif
