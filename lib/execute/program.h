/* Runs an IR on samples, on as many threads as the job has.
 *
 * A run is one evaluation of the model, on one batch of samples. A pass is a number of runs that
 * one observer watches.
 *
 * The runs of a pass are dealt into parts, whose number does not depend on the threads. One thread
 * does a part's runs in order. So an observer that keeps its float sums by part, and adds those up
 * in order, gives the same bits with any number of threads. */
#ifndef QP_EXECUTE_PROGRAM_H
#define QP_EXECUTE_PROGRAM_H

#include "lib/base/workspaces.h"
#include "lib/execute/buffers.h"
#include "lib/execute/samples.h"

enum { QP_MOST_PARTS = 32 };

typedef struct qp_program {
    const qp_ir *ir;
    const qp_samples *samples;
    qp_ir_prepared *prepared; /* by op */
    qp_buffers buffers;
    size_t values_size; /* in a workspace: 0 where the caller holds the values */
    size_t scratch_size, most_operands;
    char *workspace; /* the first thread's memory for one run */
    uint64_t work;   /* of one run, in multiply-adds or their like */
} qp_program;

/* Packs the weights and plans the memory. The IR must not change while the program is in use. */
qp_program *qp_program_new(const qp_ir *ir, const qp_samples *samples);
void qp_program_release(qp_program *program);

/* A program that packs nothing yet, for a caller that holds the values and runs a few ops at a
 * time. It prepares those from `first` up to `end` before they run, and then forgets them. So they
 * may get other weights.
 */
qp_program *qp_program_plan(const qp_ir *ir, const qp_samples *samples);
void qp_program_prepare(qp_program *program, size_t first, size_t end);
void qp_program_forget(qp_program *program, size_t first, size_t end);

/* Workspaces for up to `most` threads. Each but the first has `more` bytes after its own. */
qp_workspaces qp_program_workspaces(const qp_program *program, size_t most, size_t more);

/* Copies one input of a run into `memory`, which holds all values of a run. Returns its place. */
void *qp_program_load(const qp_program *program, size_t index, size_t run, char *memory);

/* One thread at work on one run. */
typedef struct qp_runner {
    const qp_program *program;
    char *workspace;
    char *memory; /* of the run's values */
    qp_rounding rounding;
    uint64_t work;     /* since it last asked whether the job must stop */
    bool has_stopped;  /* and so the last result is not to be used */
    const char *fault; /* of the last op: see qp_ir_call */
    uint32_t step;     /* of the loop that it is in */
} qp_runner;

void qp_runner_run(qp_runner *runner, const qp_ir_op *op);

/* The id of the op to run after this one, which is an earlier one if a loop goes on. */
size_t qp_runner_next(qp_runner *runner, const qp_ir_op *op);

/* Which run an observer is shown. */
typedef struct qp_visit {
    size_t position; /* among the pass's runs */
    size_t part;
    void *tally;   /* this thread's */
    uint32_t step; /* of a loop, whose values are shown in each step */
} qp_visit;

/* Sees each input, and each result as soon as it is computed, and may change it. It runs on any
 * thread, and so it neither allocates nor fails. */
typedef void qp_observer(void *user, const qp_visit *visit, const qp_ir_value *value, void *data);

/* Lets passes that differ only from some op on share the work before it. Each starts from the
 * values that the last one saved, and saves them again before the op at `next`. */
typedef struct qp_snapshot {
    char *memory; /* by run; NULL if the runs are too large, or not a plain list of ops */
    size_t size;
    size_t saved, next; /* ids of ops; `next` never goes back */
} qp_snapshot;

qp_snapshot qp_snapshot_new(const qp_program *program, size_t runs);

/* What an observer keeps for each thread, where the order of the runs does not matter. The first
 * thread uses `memory`. Each other one starts with a copy, which is merged into it at the end. */
typedef struct qp_tally {
    void *memory;
    size_t size;
    void (*merge)(void *user, const void *copy);
} qp_tally;

typedef struct qp_pass {
    size_t count; /* of its runs, which are spread evenly over the samples */
    qp_observer *observe;
    void *user;
    const char *stage; /* for the job's progress; may be NULL */
    double share;      /* of what is left of the job */
    bool takes_first;  /* its runs are the first ones instead */
    qp_rounding rounding;
    bool is_one_part;      /* so one thread does all its runs, in order */
    qp_snapshot *snapshot; /* may be NULL */
    qp_tally tally;        /* may be empty */
} qp_pass;

/* Fails with invalid_samples if a kernel reports a fault. */
void qp_program_run(const qp_program *program, const qp_pass *pass);

static inline size_t qp_part_count(size_t runs)
{
    return runs < QP_MOST_PARTS ? runs : QP_MOST_PARTS;
}

/* The op at which a run went wrong. `op` is NULL for none. */
typedef struct qp_fault {
    const qp_ir_op *op;
    size_t run;
    const char *what; /* words that follow the op's name */
} qp_fault;

/* Of the first fault of each part, the one of the earliest sample; NULL if there is none. */
const qp_fault *qp_first_fault(const qp_samples *samples, const qp_fault by_part[QP_MOST_PARTS]);

/* Of `count` runs that are spread evenly over the samples: the one at this position. */
static inline size_t qp_run_at(const qp_samples *samples, size_t position, size_t count)
{
    return position * samples->runs / count;
}

/* An index in the one at `position` of `count` equal stretches of `total`, at a place that follows
 * no pattern of the data. */
static inline size_t qp_scattered_index(size_t position, size_t count, size_t total)
{
    size_t first = position * total / count, size = (position + 1) * total / count - first;
    return first + (size_t)((position * UINT64_C(0x9e3779b97f4a7c15)) >> 40) % size;
}

/* How many runs fit in an amount of work: at least `least`, and no more than there are. */
size_t qp_runs_within(const qp_samples *samples, uint64_t work, uint64_t budget, size_t least);

#endif
