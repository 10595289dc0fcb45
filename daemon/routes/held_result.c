#include "daemon/routes/held_result.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_WASTE = 24 << 20, /* for all replies together */
    WASTE_SHARE = 32,      /* and no more than 1/32 of the budget */
    NEGLIGIBLE_SHARE = 16, /* waste under 1/16 of the result's size is not counted */
};

/* What results that were not copied hold beyond their own bytes. */
static atomic_uint_least64_t all_waste;

/* A copy adds a tenth or more to the time of a quick rewrite, whose client usually reads at once.
 * So all replies together may waste a little. */
static bool tolerate_waste(qd_held_result *result, uint64_t waste)
{
    uint64_t total = atomic_fetch_add(&all_waste, waste) + waste;
    if (total > MOST_WASTE || total > qd_memory_limit() / WASTE_SHARE) {
        atomic_fetch_sub(&all_waste, waste);
        return false;
    }
    result->waste = waste;
    return true;
}

static bool lies_in(qp_bytes piece, qp_bytes whole)
{
    return (uintptr_t)piece.data - (uintptr_t)whole.data < whole.size;
}

static qp_bytes copy_piece(qp_bytes piece, uint8_t **next)
{
    qp_bytes copy = { *next, piece.size };
    if (piece.size > 0)
        *next = mempcpy(*next, piece.data, piece.size);
    return copy;
}

bool qd_held_result_copy(qd_held_result *result, qd_rewrite *rewrite, qp_bytes upload)
{
    size_t size = result->count * sizeof *result->model + result->report.size + 1;
    for (size_t i = 0; i < result->count; i++)
        size += lies_in(result->model[i], upload) ? 0 : result->model[i].size;
    qd_error ignored;
    if (rewrite->account.held <= size + size / NEGLIGIBLE_SHARE ||
        tolerate_waste(result, rewrite->account.held - size) ||
        !qd_account_take(&rewrite->account, size, &ignored))
        return false;

    qp_bytes *pieces = result->copy = malloc(size);
    if (!pieces) {
        qd_account_release(&rewrite->account, size);
        return false;
    }
    qd_account_move(&rewrite->account, &result->account, size);

    uint8_t *next = (uint8_t *)(pieces + result->count);
    for (size_t i = 0; i < result->count; i++) {
        bool stays = lies_in(result->model[i], upload);
        pieces[i] = stays ? result->model[i] : copy_piece(result->model[i], &next);
        result->needs_upload |= stays;
    }
    result->model = pieces;
    result->report = copy_piece(result->report, &next);
    return true;
}

void qd_held_result_release(qd_held_result *result)
{
    atomic_fetch_sub(&all_waste, result->waste);
    free(result->copy);
    qd_account_release(&result->account, result->account.held);
}
