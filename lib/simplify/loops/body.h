/* Builds the body of a loop from the values that its steps have while it is unrolled. */
#ifndef QP_SIMPLIFY_LOOPS_BODY_H
#define QP_SIMPLIFY_LOOPS_BODY_H

#include "lib/ir/build.h"

typedef struct qp_body {
    qp_ir *ir;
    size_t steps;
    qp_ir_value *step; /* the result of its LOOP */
    size_t series_count;
    bool reads_sequence, reads_earlier_loop;
} qp_body;

/* Adds the LOOP. */
qp_body qp_body_open(qp_ir *ir, size_t steps);

/* A series has one value for each step. This adds what computes them in the body: rows of a
 * sequence, and the ops that all steps apply to those. It returns NULL if the steps differ in more
 * than that. `reader` is an op that reads one of them. */
qp_ir_value *qp_body_read(qp_body *body, qp_ir_value *const *series, const qp_ir_op *reader);

/* Adds an op like `model` that computes a series from these operands of the body. It has the nodes
 * and the given ranges of all steps. */
qp_ir_value *qp_body_add(const qp_body *body, const qp_ir_op *model, qp_ir_value **in,
                         qp_ir_value *const *series);

/* Computes a value of the body for all steps at once, along a new first axis and outside the loop.
 * It returns NULL if the value depends on a state, or on an op that cannot take a further axis. */
qp_ir_value *qp_body_all_at_once(const qp_body *body, qp_ir_value *x);

/* Adds an op on a value and on the step, or on the loop's end. It is named after that value. */
qp_ir_value *qp_body_link(const qp_body *body, qp_ir_code code, qp_ir_value *x, qp_ir_value *with);

#endif
