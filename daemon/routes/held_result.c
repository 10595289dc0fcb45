#include "daemon/routes/held_result.h"

#include <stdlib.h>
#include <string.h>

enum { TOLERATED_WASTE = 256 << 10, TOLERATED_SHARE = 16 };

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
    if (rewrite->account.held <= size + size / TOLERATED_SHARE + TOLERATED_WASTE ||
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
    free(result->copy);
    qd_account_release(&result->account, result->account.held);
}
