/* Several runs of a program that advance together, some ops at a time, so that the caller can look
 * at the values of all of them in between. Each run has memory of its own.
 *
 * Pairs of runs round in one way and in another in turn, so that what is fitted to them suits every
 * set of kernels, and so that the even and the odd runs are alike. */
#ifndef QP_EXECUTE_LOCKSTEP_H
#define QP_EXECUTE_LOCKSTEP_H

#include "lib/execute/program.h"

typedef struct qp_lockstep {
    qp_program *program;
    size_t count; /* of its runs, which are spread evenly over the samples */
    size_t next_op;
    char **memories; /* by run */
    qp_rounding roundings[2];
} qp_lockstep;

/* The program is from qp_program_plan. */
qp_lockstep qp_lockstep_new(qp_program *program, size_t count, qp_rounding first,
                            qp_rounding second);
void qp_lockstep_release(const qp_lockstep *lockstep);

/* Runs the ops up to the one at position `end`, but not that one. In a loop, the runs stop there at
 * different steps, which are the same in every program. */
void qp_lockstep_advance(qp_lockstep *lockstep, size_t end);

/* A value that the next op reads, in the run at a position below `count`. */
const void *qp_lockstep_data(const qp_lockstep *lockstep, size_t position,
                             const qp_ir_value *value);

#endif
