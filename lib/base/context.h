/* What every step of a job shares: its memory, its limits, its warnings and its one error.
 *
 * A failure ends the job: qp_fail records it and jumps to the enclosing qp_try. That leaks nothing,
 * because the arena owns all memory; a handle from another library is registered with qp_defer.
 * So no caller checks for errors, and no allocation returns NULL. Never fail from inside another
 * library's callback, or from a qp_for_each task. */
#ifndef QP_BASE_CONTEXT_H
#define QP_BASE_CONTEXT_H

#include "lib/base/arena.h"
#include "lib/base/map.h"
#include "lib/base/str.h"
#include "lib/base/vec.h"
#include "lib/qp.h"

#include <setjmp.h>
#include <stdatomic.h>

enum { QP_LIMIT_COUNT = QP_LIMIT_MILLISECONDS + 1 };

/* A node that the error is about. */
typedef struct qp_culprit {
    qp_str name, op;
} qp_culprit;

/* An option with its value, as a caller would send it. */
typedef struct qp_setting {
    const char *name;
    qp_str value;
} qp_setting;

/* What the user can do about a skipped op, a warning or a failure. With no text there is none.
 * The options, where there are any, replace the request's own and do all that the text says. */
typedef struct qp_remedy {
    qp_str text;
    qp_setting options[3]; /* up to the first with no name */
} qp_remedy;

/* A remedy that is a fixed sentence, with no options. */
#define QP_ADVICE(literal) ((qp_remedy){ .text = QP_STR_INIT(literal) })

typedef struct qp_warning {
    const char *code;
    qp_str detail;
    qp_remedy remedy;
} qp_warning;

typedef struct qp_cleanup qp_cleanup;

struct qp_ctx {
    qp_arena arena;
    qp_error error;
    QP_VEC(qp_culprit) culprits;
    qp_remedy remedy; /* for the error; set it just before qp_fail */
    QP_VEC(qp_warning) warnings;
    qp_map interned;
    jmp_buf *escape;
    qp_cleanup *cleanups;

    uint64_t limits[QP_LIMIT_COUNT];
    uint64_t started; /* milliseconds; 0 while neither time nor cancelling can end a step */
    atomic_bool cancelled, lacks_memory;
    uint64_t work; /* counted by qp_spend since it last polled */

    qp_parallel *parallel;
    void *parallel_user;
    size_t threads;           /* the most that `parallel` uses */
    size_t malloc_per_thread; /* what another library may take on each of them */
    size_t most_lanes;        /* tests: no kernel uses vectors of more floats than this */

    _Atomic(const char *) stage;
    _Atomic double fraction;
};

void qp_ctx_init(qp_ctx *ctx);
void qp_ctx_free(qp_ctx *ctx);

/* Runs `step` and returns how it ended. Calls may nest; ctx->error stays set after a failure. */
qp_code qp_try(qp_ctx *ctx, void (*step)(qp_ctx *ctx, void *argument), void *argument);

/* The same within a step, but only a failure with `code` returns. It returns false, and leaves its
 * message but not its code. Any other failure ends the enclosing step too. */
bool qp_try_unless(qp_ctx *ctx, qp_code code, void (*step)(qp_ctx *ctx, void *argument),
                   void *argument);

_Noreturn void qp_fail(qp_ctx *ctx, qp_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The same, where the user can do something. The remedy's text also ends the message, which is all
 * that some callers see. */
_Noreturn void qp_fail_with_remedy(qp_ctx *ctx, qp_code code, qp_remedy remedy, const char *format,
                                   ...) __attribute__((format(printf, 4, 5)));

/* Adds a warning to the report. `code` is a stable word in snake case. */
void qp_warn(qp_ctx *ctx, const char *code, qp_str detail);
void qp_warn_with_remedy(qp_ctx *ctx, const char *code, qp_str detail, qp_remedy remedy);

/* Warns of these names, if there are any, in a list after the text. */
void qp_warn_of(qp_ctx *ctx, const char *code, const char *text, qp_strs names, qp_remedy remedy);

/* Fills an error that belongs to no job, and returns its code. */
qp_code qp_error_set(qp_error *error, qp_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* A copy that lasts as long as the job, and is the same one for all equal bytes. It is aligned. */
qp_str qp_intern(qp_ctx *ctx, qp_str bytes);

/* Returns a slot for a handle. If it is not NULL when the job is freed, `release` gets it. */
void **qp_defer(qp_ctx *ctx, void (*release)(void *handle));

void qp_clock_start(qp_ctx *ctx);

/* Fails if the job is cancelled or out of time. The arena polls as it is used, so only long loops
 * that do not allocate need to. */
void qp_poll(qp_ctx *ctx);

/* Counts steps of a few nanoseconds each, and polls about every millisecond. It belongs in each
 * loop whose cost the request can multiply, as when each of many nodes scans a list that they
 * share. */
static inline void qp_spend(qp_ctx *ctx, uint64_t steps)
{
    enum { STEPS_PER_POLL = 1 << 18 };
    ctx->work += steps;
    if (ctx->work >= STEPS_PER_POLL) {
        ctx->work = 0;
        qp_poll(ctx);
    }
}

/* Whether qp_poll would fail. A long qp_for_each task asks this, and returns early if so. */
bool qp_must_stop(const qp_ctx *ctx);

/* For a qp_for_each task that could not get memory of its own. The job fails at its next poll. */
static inline void qp_stop_for_memory(qp_ctx *ctx)
{
    ctx->lacks_memory = true;
}

/* Publishes how far the job has come. `stage` is a static word. */
void qp_set_progress(qp_ctx *ctx, const char *stage, double fraction);

/* Calls task(argument, i) for each i below `count`, on idle threads if the job has any. Tasks
 * must not use the context. */
void qp_for_each(qp_ctx *ctx, qp_task *task, void *argument, size_t count);

#endif
