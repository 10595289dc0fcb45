#include "lib/execute/placement.h"

#include <stdlib.h>
#include <sys/param.h>

typedef struct planner {
    qp_ctx *ctx;
    qp_block **order;
    size_t count;
    uint32_t *earliest; /* by position in the order: the first use of any block from there on */
    qp_block *placed;   /* by offset: copies of those that a block yet to come may meet */
} planner;

static planner open_planner(qp_ctx *ctx, qp_block *blocks, size_t count)
{
    planner p = { ctx, qp_new_array(ctx, qp_block *, count), 0, qp_new_array(ctx, uint32_t, count),
                  qp_new_array(ctx, qp_block, count) };
    for (size_t i = 0; i < count; i++)
        if (blocks[i].size)
            p.order[p.count++] = &blocks[i];
    return p;
}

static void close_planner(const planner *p, size_t count)
{
    qp_release(p->ctx, p->order, count * sizeof(qp_block *));
    qp_release(p->ctx, p->earliest, count * sizeof *p->earliest);
    qp_release(p->ctx, p->placed, count * sizeof *p->placed);
}

static size_t place_in_order(const planner *p)
{
    for (size_t i = p->count; i-- > 0;)
        p->earliest[i] =
            MIN(p->order[i]->first, i + 1 < p->count ? p->earliest[i + 1] : UINT32_MAX);
    size_t size = 0, held = 0;
    for (size_t i = 0; i < p->count; i++) {
        qp_block *block = p->order[i];
        size_t offset = 0, kept = 0;
        for (const qp_block *other = p->placed; other < p->placed + held; other++) {
            if (other->first <= block->last && block->first <= other->last &&
                other->offset < offset + block->size)
                offset = MAX(offset, other->offset + other->size);
            if (other->last >= p->earliest[i])
                p->placed[kept++] = *other;
        }
        block->offset = offset;
        size = MAX(size, offset + block->size);
        for (held = kept + 1; kept > 0 && p->placed[kept - 1].offset > offset; kept--)
            p->placed[kept] = p->placed[kept - 1];
        p->placed[kept] = *block;
        qp_spend(p->ctx, held);
    }
    return size;
}

static int compare_times(const void *a, const void *b)
{
    const qp_block *x = *(qp_block *const *)a, *y = *(qp_block *const *)b;
    return x->first != y->first ? (x->first < y->first ? -1 : 1) : (x > y) - (x < y);
}

static int compare_sizes(const void *a, const void *b)
{
    const qp_block *x = *(qp_block *const *)a, *y = *(qp_block *const *)b;
    return x->size != y->size ? (x->size > y->size ? -1 : 1) : (x < y) - (x > y);
}

typedef int comparison(const void *, const void *);

static void sort(const planner *p, comparison *compare)
{
    if (p->count)
        qsort(p->order, p->count, sizeof(qp_block *), compare);
}

static size_t place_sorted(qp_ctx *ctx, qp_block *blocks, size_t count, comparison *compare)
{
    planner p = open_planner(ctx, blocks, count);
    sort(&p, compare);
    size_t size = place_in_order(&p);
    close_planner(&p, count);
    return size;
}

size_t qp_place_by_time(qp_ctx *ctx, qp_block *blocks, size_t count)
{
    return place_sorted(ctx, blocks, count, compare_times);
}

size_t qp_place_by_size(qp_ctx *ctx, qp_block *blocks, size_t count)
{
    return place_sorted(ctx, blocks, count, compare_sizes);
}

static size_t most_in_use(const planner *p)
{
    size_t times = 0, in_use = 0, most = 0;
    for (size_t i = 0; i < p->count; i++)
        times = MAX(times, (size_t)p->order[i]->last + 2);
    size_t *changes = qp_new_array(p->ctx, size_t, times);
    for (size_t i = 0; i < p->count; i++) {
        changes[p->order[i]->first] += p->order[i]->size;
        changes[p->order[i]->last + 1] -= p->order[i]->size;
    }
    for (size_t time = 0; time < times; time++) {
        in_use += changes[time];
        most = MAX(most, in_use);
    }
    qp_release(p->ctx, changes, times * sizeof *changes);
    return most;
}

/* Moves each block that ends past the limit forward in the order, so that others give way to it.
 * How far is a matter of seeded chance, or the same few orders would recur. */
static void promote_late_blocks(const planner *p, size_t limit, uint64_t *seed)
{
    for (size_t i = 1; i < p->count; i++) {
        qp_block *block = p->order[i];
        if (block->offset + block->size <= limit)
            continue;
        *seed = *seed * UINT64_C(6364136223846793005) + 1;
        size_t place = (size_t)(*seed >> 33) % i;
        memmove(p->order + place + 1, p->order + place, (i - place) * sizeof(qp_block *));
        p->order[place] = block;
    }
}

size_t qp_place_tightly(qp_ctx *ctx, qp_block *blocks, size_t count)
{
    enum { MOST_ORDERS = 2000, MOST_COMPARISONS = 100000000 };
    size_t best_size = qp_place_by_time(ctx, blocks, count);
    qp_block *trial = qp_duplicate(ctx, blocks, count * sizeof *blocks);
    planner p = open_planner(ctx, trial, count);
    size_t least = most_in_use(&p),
           orders = MIN(MOST_ORDERS, MOST_COMPARISONS / (p.count * p.count / 2 + 1));
    uint64_t seed = 1;
    sort(&p, compare_sizes);
    for (; orders > 0 && best_size > least; orders--) {
        size_t size = place_in_order(&p);
        if (size < best_size)
            memcpy(blocks, trial, count * sizeof *blocks);
        best_size = MIN(best_size, size);
        promote_late_blocks(&p, least, &seed);
    }
    close_planner(&p, count);
    qp_release(ctx, trial, count * sizeof *trial);
    return best_size;
}
