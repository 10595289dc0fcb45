/* A job's memory, freed all at once when the job ends.
 *
 * These calls never return NULL: they fail the job (see context.h). Small requests are cut from
 * shared chunks. Large ones have a block to themselves, which qp_release can give back early. */
#ifndef QP_BASE_ARENA_H
#define QP_BASE_ARENA_H

#include <string.h>

#include "lib/qp.h"

typedef struct qp_ctx qp_ctx;
typedef struct qp_block qp_block;

typedef struct qp_arena {
    char *next;
    size_t left;
    qp_block *blocks;
    uint64_t held;            /* bytes taken from the system */
    uint64_t most_held;       /* at any time */
    uint64_t requests;        /* made so far */
    uint64_t failing_request; /* tests: this one, counted from 1, finds no memory */
    uint64_t budget;          /* see qp_job_set_memory_budget; 0 if there is none */
    qp_memory_account *account, *spare_account;
    void *account_user;
} qp_arena;

/* Aligned for pointers and 64-bit numbers. qp_alloc zeroes the memory. */
void *qp_alloc_raw(qp_ctx *ctx, size_t size);
void *qp_alloc(qp_ctx *ctx, size_t count, size_t size);
#define qp_new(ctx, type) ((type *)qp_alloc(ctx, 1, sizeof(type)))
#define qp_new_array(ctx, type, count) ((type *)qp_alloc(ctx, count, sizeof(type)))

static inline void *qp_duplicate(qp_ctx *ctx, const void *data, size_t size)
{
    return memcpy(qp_alloc_raw(ctx, size), data, size);
}

/* A copy of a value, such as a compound literal. */
#define qp_clone(ctx, ...)                                                                         \
    __extension__({                                                                                \
        __auto_type qp_original = (__VA_ARGS__);                                                   \
        qp_duplicate(ctx, &qp_original, sizeof qp_original);                                       \
    })

/* `size` is the size that was asked for. */
void qp_release(qp_ctx *ctx, void *memory, size_t size);

/* For memory that the job can do without: NULL if there is none to spare. */
void *qp_alloc_spare(qp_ctx *ctx, size_t size);
void qp_release_spare(qp_ctx *ctx, void *memory);

/* The most that the job could ever hold. It depends on settings alone, so it may size buffers that
 * the result depends on. */
uint64_t qp_memory_limit(const qp_ctx *ctx);

/* All that was allocated between two calls, to be freed together. Nothing that is older may have
 * grown in that time, or come to point into it. */
typedef struct qp_section {
    qp_block *first, *last;
    char *outer_next;
    size_t outer_left;
} qp_section;

qp_section qp_section_begin(qp_ctx *ctx);
void qp_section_end(qp_ctx *ctx, qp_section *section);
void qp_section_release(qp_ctx *ctx, const qp_section *section);

/* For memory that another library could not get. */
_Noreturn void qp_fail_for_memory(qp_ctx *ctx);

void qp_arena_free(qp_arena *arena);

#endif
