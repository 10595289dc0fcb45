#include "lib/base/arena.h"

#include "lib/base/context.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>

/* Under AddressSanitizer every request is a block of its own, so that overruns show. */
#if defined(__SANITIZE_ADDRESS__)
#define SANITIZED 1
#elif defined(__has_feature)
#define SANITIZED __has_feature(address_sanitizer)
#else
#define SANITIZED 0
#endif

enum {
    ALIGNMENT = 8,
    LARGE = SANITIZED ? 1 : 32 << 10,
    FIRST_CHUNK = 64 << 10,
    USUAL_CHUNK = 1 << 20,
    HUGE_JOB = 32 << 20, /* aligned chunks would leave holes in the heap that lesser jobs share */
    HUGE_PAGE = 2 << 20,
    REQUESTS_PER_POLL = 256,
};

struct qp_block {
    qp_block *next;
    qp_block **link; /* what points at this block */
    size_t size;
    char memory[];
};

void qp_fail_for_memory(qp_ctx *ctx)
{
    qp_fail_with_remedy(ctx, QP_ERR_NO_MEMORY, QP_ADVICE("Try again later"),
                        "the system has no more memory");
}

/* On small pages, the faults of a new tensor or graph cost more than computing it does. So a block
 * that makes the job grow is aligned to huge pages. Any other is left to find the place of one that
 * was freed: an aligned block does not fit there, and the heap would grow without end. */
static void *take_memory(size_t size, bool is_growth)
{
#ifdef MADV_HUGEPAGE
    if (size >= HUGE_PAGE) {
        void *memory;
        if (!is_growth || posix_memalign(&memory, HUGE_PAGE, size) != 0)
            memory = malloc(size);
        size_t head = -(uintptr_t)memory % HUGE_PAGE;
        if (memory)
            madvise((char *)memory + head, (size - head) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
        return memory;
    }
#endif
    return malloc(size);
}

static bool account_for(const qp_arena *arena, int64_t bytes)
{
    return !arena->account || arena->account(arena->account_user, bytes);
}

/* The account has granted these bytes. NULL if the system has not. */
static char *link_block(qp_arena *arena, size_t size)
{
    qp_block *block = take_memory(sizeof *block + size, arena->held + size > arena->most_held);
    if (!block) {
        account_for(arena, -(int64_t)size);
        return NULL;
    }
    *block = (qp_block){ arena->blocks, &arena->blocks, size };
    if (block->next)
        block->next->link = &block->next;
    arena->blocks = block;
    arena->held += size;
    arena->most_held = MAX(arena->most_held, arena->held);
    return block->memory;
}

static char *add_block(qp_ctx *ctx, size_t size)
{
    qp_arena *arena = &ctx->arena;
    uint64_t limit = ctx->limits[QP_LIMIT_MEMORY_BYTES];
    if (size > SIZE_MAX / 2 || arena->held + size > limit)
        qp_fail_with_remedy(ctx, QP_ERR_LIMIT_EXCEEDED,
                            QP_ADVICE("Raise the limit (--max-memory), or send a smaller model"),
                            "the job needs more than its memory limit of %" PRIu64 " bytes", limit);
    qp_poll(ctx);

    char *memory = account_for(arena, (int64_t)size) ? link_block(arena, size) : NULL;
    if (!memory)
        qp_fail_for_memory(ctx);
    return memory;
}

uint64_t qp_memory_limit(const qp_ctx *ctx)
{
    uint64_t limit = ctx->limits[QP_LIMIT_MEMORY_BYTES], budget = ctx->arena.budget;
    return budget && budget < limit ? budget : limit;
}

/* Chunks grow with the job, but no large one takes it over its limit. */
static size_t next_chunk_size(const qp_ctx *ctx)
{
    uint64_t held = ctx->arena.held;
    size_t size = held < USUAL_CHUNK ? FIRST_CHUNK + held / 2
                  : held < HUGE_JOB  ? USUAL_CHUNK
                                     : (size_t)4 * HUGE_PAGE - sizeof(qp_block);
    return held + size > qp_memory_limit(ctx) ? FIRST_CHUNK : size;
}

void *qp_alloc_raw(qp_ctx *ctx, size_t size)
{
    qp_arena *arena = &ctx->arena;
    if (++arena->requests == arena->failing_request)
        qp_fail_for_memory(ctx);
    if (arena->requests % REQUESTS_PER_POLL == 0)
        qp_poll(ctx);
    if (size >= LARGE)
        return add_block(ctx, size);

    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (size >= arena->left) {
        size_t chunk = next_chunk_size(ctx);
        arena->next = add_block(ctx, chunk);
        arena->left = chunk;
    }
    char *memory = arena->next;
    arena->next += size;
    arena->left -= size;
    return memory;
}

void *qp_alloc(qp_ctx *ctx, size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total))
        total = SIZE_MAX / 2 + 1;
    return memset(qp_alloc_raw(ctx, total), 0, total);
}

static void free_block(qp_arena *arena, qp_block *block)
{
    size_t size = block->size;
    *block->link = block->next;
    if (block->next)
        block->next->link = block->link;
    arena->held -= size;
    free(block);
    account_for(arena, -(int64_t)size);
}

static qp_block *block_of(void *memory)
{
    return (qp_block *)((char *)memory - offsetof(qp_block, memory));
}

void qp_release(qp_ctx *ctx, void *memory, size_t size)
{
    if (size >= LARGE)
        free_block(&ctx->arena, block_of(memory));
}

void *qp_alloc_spare(qp_ctx *ctx, size_t size)
{
    qp_arena *arena = &ctx->arena;
    qp_memory_account *account = arena->spare_account ? arena->spare_account : arena->account;
    if (size > SIZE_MAX / 2 || arena->held + size > qp_memory_limit(ctx) ||
        (account && !account(arena->account_user, (int64_t)size)))
        return NULL;
    return link_block(arena, size);
}

void qp_release_spare(qp_ctx *ctx, void *memory)
{
    free_block(&ctx->arena, block_of(memory));
}

/* The list of blocks is in the order of time, so two empty blocks mark a section's ends. */
qp_section qp_section_begin(qp_ctx *ctx)
{
    qp_section section = { block_of(add_block(ctx, 0)), NULL, ctx->arena.next, ctx->arena.left };
    ctx->arena.left = 0;
    return section;
}

void qp_section_end(qp_ctx *ctx, qp_section *section)
{
    section->last = block_of(add_block(ctx, 0));
    ctx->arena.next = section->outer_next;
    ctx->arena.left = section->outer_left;
}

void qp_section_release(qp_ctx *ctx, const qp_section *section)
{
    for (qp_block *block = section->last, *end = section->first->next, *next; block != end;
         block = next) {
        next = block->next;
        free_block(&ctx->arena, block);
    }
}

void qp_arena_free(qp_arena *arena)
{
    for (qp_block *block = arena->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    account_for(arena, -(int64_t)arena->held);
    *arena = (qp_arena){ 0 };
}
