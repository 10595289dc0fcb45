/* The process's memory budget, --max-total-memory. Any thread may make any of these calls.
 *
 * Whoever holds much memory counts it in an account. Nine tenths of the budget are for rewrites and
 * their unread results, and the rest is for the buffers of uploads and replies, so that neither
 * kind can starve the other.
 *
 * A rewrite does not know beforehand how much it needs. It asks for more as it goes, and waits when
 * the budget is used up. If all rewrites are waiting, that is a deadlock: the youngest is refused,
 * and its memory lets the others finish.
 *
 * While a rewrite holds little, that comes from a reserve within the buffers' part. So a small one
 * does not wait behind large ones, and never keeps memory from them. */
#ifndef QD_BASE_MEMORY_H
#define QD_BASE_MEMORY_H

#include <sys/queue.h>

#include "daemon/base/error.h"

/* Call it before other threads exist. Without it there is no limit. `most_running` is the number of
 * rewrites that may be at work at once. */
void qd_memory_set_limit(uint64_t bytes, size_t most_running);
uint64_t qd_memory_limit(void);
/* The most that one account can ever hold. */
uint64_t qd_account_limit(void);

/* What all accounts hold together. */
uint64_t qd_memory_held(void);
/* The number of rewrites that wait for more. */
size_t qd_memory_waiters(void);

/* Freed pages are kept for the next rewrite. Called every few seconds, this returns them to the
 * system once the time between two calls has passed without a need for them. */
void qd_memory_return_unused(void);

/* Buffers. They never wait, so their account is just the count of bytes that its owner holds. */

/* Whether this many more bytes would leave half of the buffers' part free. */
bool qd_buffers_can_spare(uint64_t bytes);
/* Fails with QD_ERR_QUEUE_FULL if the bytes do not fit beside those of other accounts. */
bool qd_buffers_take(uint64_t *account, uint64_t bytes, qd_error *error);
/* Takes the bytes even if they do not fit, as for a reply that must be sent. New requests are then
 * refused until enough has been released. */
void qd_buffers_overdraw(uint64_t *account, uint64_t bytes);
void qd_buffers_release(uint64_t *account);

/* Rewrites. All zeros is an empty account. */

typedef struct qd_account {
    TAILQ_ENTRY(qd_account) link;
    uint64_t held;
    double has_priority_until; /* it has had to wait, so younger rewrites may not start */
    bool working, waiting, cancelled;
    bool is_large;    /* what it holds is in the rewrites' part, and not in the reserve */
    bool never_waits; /* it gives way instead; set by its owner */
    bool gave_way;    /* it was refused for the sake of others, and may try again at once */
} qd_account;

/* Between these two calls the owner is running, so it is worth waiting for it to free memory. A
 * second call of either does nothing. */
void qd_account_begin_work(qd_account *account);
void qd_account_end_work(qd_account *account);

/* Between those calls this may wait, and may fail: with QD_ERR_LIMIT_EXCEEDED if the account could
 * never hold that much, and otherwise with a transient error. At other times it always succeeds. */
bool qd_account_take(qd_account *account, uint64_t bytes, qd_error *error);
/* For memory that the owner can do without. It never waits, and takes nothing that another rewrite
 * waits for. */
bool qd_account_take_spare(qd_account *account, uint64_t bytes);
/* After the memory has been freed. */
void qd_account_release(qd_account *account, uint64_t bytes);
/* For memory that changes its owner. `to` is empty. */
void qd_account_move(qd_account *from, qd_account *to, uint64_t bytes);
/* Ends this wait and any later one. */
void qd_account_cancel(qd_account *account);

#endif
