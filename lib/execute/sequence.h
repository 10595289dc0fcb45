/* The samples of a model with state are one sequence: each run starts from the state that the run
 * before it left.
 *
 * A pass therefore does its runs in the order of the sequence, on one thread, and feeds back what
 * its own program computed. A pass that starts in the middle, or that skips far ahead, takes up the
 * state that the float model had there. That is recorded once, for every `stride`th run. */
#ifndef QP_EXECUTE_SEQUENCE_H
#define QP_EXECUTE_SEQUENCE_H

#include "lib/execute/program.h"

struct qp_sequence {
    size_t stride;
    char **recorded; /* by input: its value at each of those runs; NULL if it is no state */
};

/* Runs a pruned float model over all the samples of one file, and makes them a sequence. It does
 * nothing if the model has no state. */
void qp_record_sequence(const qp_ir *ir, qp_samples *samples);

/* Writes an input's state as it was last recorded at or before a run, in floats or as the IR holds
 * integers. Returns false if the input is no state. */
bool qp_sequence_fill(qp_pick pick, size_t index, const qp_ir_value *input, void *out);

/* The nearest run, at or before this one, for which qp_sequence_fill gives the run's own state. */
static inline size_t qp_recorded_run(const qp_samples *samples, size_t run)
{
    qp_pick pick = samples->picks[run];
    size_t since = pick.sequence ? pick.batch % pick.sequence->stride : 0;
    return since <= run ? run - since : run;
}

/* qp_program_run for a model with state. */
void qp_sequence_run(const qp_program *program, const qp_pass *pass);

#endif
