/* Finds the steps of an unrolled recurrence, by structure alone: it makes no difference whether a
 * front end unrolled a loop, or the model came with one copy of the cell for each step. */
#ifndef QP_SIMPLIFY_LOOPS_RECURRENCE_H
#define QP_SIMPLIFY_LOOPS_RECURRENCE_H

#include "lib/ir/rewrite.h"

/* A value that each step has. */
typedef struct qp_step_role {
    enum { QP_STEP_STATE, QP_STEP_INPUT, QP_STEP_RESULT } kind;
    qp_ir_value *example; /* from one of the steps */
    size_t next;          /* of a state: the role that gives it to the next step */
    size_t *operands;     /* of a result: the role of each operand of its op */
    bool may_fold;        /* it is a constant in a step whose states are constants */
} qp_step_role;

/* Only the ops that lead from one step's states to the next one's belong to it. All else that they
 * read is an input, be it a constant. */
typedef struct qp_recurrence {
    QP_VEC(qp_step_role) roles;   /* each after its operands */
    QP_VEC(qp_ir_value **) steps; /* in order; for each, its values by role */
} qp_recurrence;

enum { QP_LEAST_MARKS = 3, QP_MOST_MARKS = 7 };

/* `marks` are ops that may have the same role in successive steps. The result has no steps if they
 * are in no recurrence. Constants may be added to the IR. */
qp_recurrence qp_find_recurrence(qp_ir *ir, const qp_ir_readers *readers, qp_ir_readers marks);

/* Whether two ops outside any loop do the same to their operands. Either may be NULL. */
bool qp_ops_are_alike(const qp_ir_op *a, const qp_ir_op *b);

/* Whether they are one value, or equal constants. */
bool qp_values_are_equal(const qp_ir_value *a, const qp_ir_value *b);

#endif
