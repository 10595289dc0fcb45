#include "daemon/base/memory.h"

#include <inttypes.h>
#include <malloc.h>
#include <math.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <uv.h>

#include "daemon/base/clock.h"
#include "daemon/base/mappings.h"

enum {
    BUFFERS_SHARE = 10,     /* buffers have 1/10 of the budget */
    RESERVE_SHARE = 4,      /* the reserve for small rewrites is 1/4 of that */
    LEAST_TRIM_SHARE = 16,  /* a trim in the middle of work needs 1/16 of it to have been freed */
    LEAST_UNUSED = 1 << 20, /* fewer bytes are not worth returning to the system */
    UNLOAD_STEP = 32 << 20, /* mapped inputs leave the process each time it has grown so much */

    /* How long a rewrite waits for memory */
    WAIT_FOR_READERS = 1000, /* when only clients can free any, by reading their replies */
    WAIT_IN_DEADLOCK = 20,   /* when all rewrites are waiting, and it is the youngest */

    RECHECK_PERIOD = 10,
    PRIORITY_PERIOD = 1000, /* after it has waited, younger rewrites are held back this long */
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t released;
    uint64_t limit;
    size_t most_running; /* rewrites, each of which may take an equal part of the reserve */
    uint64_t buffers, rewrites, reserve;        /* what each kind holds */
    TAILQ_HEAD(accounts, qd_account) working;   /* oldest first */
    uint64_t freed_since_trim, peak_since_trim; /* bounds on what malloc has kept */
    uint64_t recent_peak;                       /* since the last qd_memory_return_unused */
    uint64_t peak_at_unload;
    bool may_use_huge_pages, avoids_huge_pages;
} budget = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, UINT64_MAX, 1,
             .working = TAILQ_HEAD_INITIALIZER(budget.working) };

void qd_memory_set_limit(uint64_t bytes, size_t most_running)
{
    budget.most_running = most_running;
    budget.limit = bytes;
    uv_cond_init(&budget.released); /* for timeouts by the steady clock */
    budget.may_use_huge_pages = prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0) == 0;
    /* Faulting in new pages takes longer than the rewrite that uses them, so malloc is told to keep
     * the pages that are freed. */
#ifdef __GLIBC__
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
    mallopt(M_ARENA_MAX, 1); /* otherwise each thread keeps that much */
#endif
}

uint64_t qd_memory_limit(void)
{
    return budget.limit;
}

static uint64_t buffers_limit(void)
{
    return budget.limit / BUFFERS_SHARE;
}

static uint64_t rewrites_limit(void)
{
    return budget.limit - buffers_limit();
}

uint64_t qd_account_limit(void)
{
    return rewrites_limit();
}

static bool fail_budget_taken(qd_error *error)
{
    return qd_fail(error, QD_ERR_QUEUE_FULL,
                   "other work holds the daemon's %" PRIu64 " bytes of memory (--max-total-memory)",
                   budget.limit);
}

/* The caller of these holds the lock. */

/* A huge page is resident as a whole however little of it is used, which the accounts miss. */
static void avoid_huge_pages_if_tight(void)
{
    bool tight = budget.recent_peak > budget.limit / 2;
    if (budget.may_use_huge_pages && tight != budget.avoids_huge_pages)
        prctl(PR_SET_THP_DISABLE, (unsigned long)tight, 0, 0, 0);
    budget.avoids_huge_pages = tight;
}

static uint64_t held_by_all(void)
{
    return budget.buffers + budget.rewrites + budget.reserve;
}

static size_t count_waiters(void)
{
    size_t count = 0;
    const qd_account *each;
    TAILQ_FOREACH (each, &budget.working, link)
        count += each->waiting;
    return count;
}

static void add(uint64_t *kind, uint64_t *account, uint64_t bytes)
{
    *kind += bytes;
    *account += bytes;
    if (held_by_all() > budget.recent_peak)
        budget.recent_peak = held_by_all();
    if (held_by_all() > budget.peak_since_trim)
        budget.peak_since_trim = held_by_all();
    if (!budget.avoids_huge_pages)
        avoid_huge_pages_if_tight();
}

static void subtract(uint64_t *kind, uint64_t *account, uint64_t bytes)
{
    *kind -= bytes;
    *account -= bytes;
    budget.freed_since_trim += bytes;
}

/* Unlocks before it trims, since a trim takes milliseconds. */
static void unlock_and_trim_if(bool wanted)
{
    if (wanted) {
        budget.freed_since_trim = 0;
        budget.peak_since_trim = held_by_all();
    }
    pthread_mutex_unlock(&budget.lock);
#ifdef __GLIBC__
    if (wanted)
        malloc_trim(0);
#endif
}

uint64_t qd_memory_held(void)
{
    pthread_mutex_lock(&budget.lock);
    uint64_t held = held_by_all();
    pthread_mutex_unlock(&budget.lock);
    return held;
}

size_t qd_memory_waiters(void)
{
    pthread_mutex_lock(&budget.lock);
    size_t count = count_waiters();
    pthread_mutex_unlock(&budget.lock);
    return count;
}

void qd_memory_return_unused(void)
{
    pthread_mutex_lock(&budget.lock);
    uint64_t needed = budget.recent_peak;
    avoid_huge_pages_if_tight();
    budget.recent_peak = budget.peak_at_unload = held_by_all();
    unlock_and_trim_if(budget.peak_since_trim > needed + needed / 2 + LEAST_UNUSED);
}

/* Buffers */

bool qd_buffers_can_spare(uint64_t bytes)
{
    pthread_mutex_lock(&budget.lock);
    bool spare = bytes <= buffers_limit() && budget.buffers + bytes <= buffers_limit() / 2;
    pthread_mutex_unlock(&budget.lock);
    return spare;
}

bool qd_buffers_take(uint64_t *account, uint64_t bytes, qd_error *error)
{
    pthread_mutex_lock(&budget.lock);
    bool fits =
        budget.buffers + budget.reserve + bytes <= buffers_limit() || budget.buffers == *account;
    if (fits)
        add(&budget.buffers, account, bytes);
    pthread_mutex_unlock(&budget.lock);
    return fits || fail_budget_taken(error);
}

void qd_buffers_overdraw(uint64_t *account, uint64_t bytes)
{
    pthread_mutex_lock(&budget.lock);
    add(&budget.buffers, account, bytes);
    pthread_mutex_unlock(&budget.lock);
}

void qd_buffers_release(uint64_t *account)
{
    pthread_mutex_lock(&budget.lock);
    subtract(&budget.buffers, account, *account);
    pthread_mutex_unlock(&budget.lock);
}

/* Rewrites */

void qd_account_begin_work(qd_account *account)
{
    pthread_mutex_lock(&budget.lock);
    if (!account->working)
        TAILQ_INSERT_TAIL(&budget.working, account, link);
    account->working = true;
    pthread_mutex_unlock(&budget.lock);
}

void qd_account_end_work(qd_account *account)
{
    pthread_mutex_lock(&budget.lock);
    if (account->working)
        TAILQ_REMOVE(&budget.working, account, link);
    account->working = false;
    pthread_mutex_unlock(&budget.lock);
}

/* The caller of these holds the lock. */

static uint64_t *part_of(const qd_account *account)
{
    return account->is_large ? &budget.rewrites : &budget.reserve;
}

static bool fits_reserve(const qd_account *account, uint64_t bytes)
{
    uint64_t size = buffers_limit() / RESERVE_SHARE;
    return !account->is_large && account->held + bytes <= size / budget.most_running &&
           budget.reserve + bytes <= size &&
           budget.buffers + budget.reserve + bytes <= buffers_limit();
}

/* A rewrite does not leave the reserve while an older one waits or has lately had to. Newcomers
 * would take whatever is freed, and the older one would never get its turn. */
static bool may_take(const qd_account *account, uint64_t bytes)
{
    if (fits_reserve(account, bytes))
        return true;
    if (budget.rewrites + (account->is_large ? 0 : account->held) + bytes > rewrites_limit())
        return false;
    const qd_account *older = account->is_large ? account : TAILQ_FIRST(&budget.working);
    while (older != account && older->has_priority_until < qd_clock_steady())
        older = TAILQ_NEXT(older, link);
    return older == account;
}

/* How long a waiting rewrite goes on waiting if nothing changes. There is no limit while another
 * that holds memory is running, or while a younger one is there to give up first. */
static double longest_stall(const qd_account *account)
{
    const qd_account *other;
    const qd_account *youngest = NULL;
    size_t count = 0;
    TAILQ_FOREACH (other, &budget.working, link) {
        if (!other->is_large)
            continue;
        if (!other->waiting)
            return INFINITY;
        youngest = other;
        count++;
    }
    if (youngest && youngest != account)
        return INFINITY;
    return count > 1 ? WAIT_IN_DEADLOCK : WAIT_FOR_READERS;
}

static bool wait_for_room(qd_account *account, uint64_t bytes, qd_error *error)
{
    if (account->held + bytes > rewrites_limit())
        return qd_fail(error, QD_ERR_LIMIT_EXCEEDED,
                       "the job needs more than its memory limit of %" PRIu64
                       " bytes, which is nine tenths of --max-total-memory",
                       rewrites_limit());
    double stuck_since = qd_clock_steady();
    while (!may_take(account, bytes)) {
        if (account->cancelled)
            return qd_fail(error, QD_ERR_UNAVAILABLE, "the job was cancelled");
        account->gave_way = account->never_waits;
        if (account->never_waits)
            return fail_budget_taken(error);
        account->waiting = true;
        double now = qd_clock_steady();
        double allowed = longest_stall(account);
        if (account->held > 0)
            account->has_priority_until = now + PRIORITY_PERIOD;
        if (isinf(allowed))
            stuck_since = now;
        account->gave_way = allowed == WAIT_IN_DEADLOCK;
        if (now - stuck_since > allowed)
            return fail_budget_taken(error);
        uv_cond_timedwait(&budget.released, &budget.lock, RECHECK_PERIOD * UINT64_C(1000000));
    }
    return true;
}

/* Returns `is_granted`. */
static bool take_and_unlock(qd_account *account, uint64_t bytes, bool is_granted)
{
    if (!is_granted) {
        pthread_mutex_unlock(&budget.lock);
        return false;
    }
    if (!account->is_large && !fits_reserve(account, bytes)) {
        budget.reserve -= account->held;
        budget.rewrites += account->held;
        account->is_large = true;
    }
    add(part_of(account), &account->held, bytes);
    bool has_grown = budget.recent_peak >= budget.peak_at_unload + UNLOAD_STEP;
    if (has_grown)
        budget.peak_at_unload = budget.recent_peak;
    /* The pages that malloc has kept may be too fragmented to use again. They are returned to the
     * system when they and the accounts together could exceed the budget. */
    unlock_and_trim_if(budget.freed_since_trim > budget.limit / LEAST_TRIM_SHARE &&
                       held_by_all() + budget.freed_since_trim > budget.limit);
    if (has_grown)
        qd_mappings_unload();
    return true;
}

bool qd_account_take(qd_account *account, uint64_t bytes, qd_error *error)
{
    pthread_mutex_lock(&budget.lock);
    bool taken = !account->working || wait_for_room(account, bytes, error);
    account->waiting = false;
    return take_and_unlock(account, bytes, taken);
}

bool qd_account_take_spare(qd_account *account, uint64_t bytes)
{
    pthread_mutex_lock(&budget.lock);
    bool taken = account->working && count_waiters() == 0 && may_take(account, bytes);
    return take_and_unlock(account, bytes, taken);
}

void qd_account_release(qd_account *account, uint64_t bytes)
{
    pthread_mutex_lock(&budget.lock);
    subtract(part_of(account), &account->held, bytes);
    pthread_cond_broadcast(&budget.released);
    pthread_mutex_unlock(&budget.lock);
}

void qd_account_move(qd_account *from, qd_account *to, uint64_t bytes)
{
    pthread_mutex_lock(&budget.lock);
    from->held -= bytes;
    to->held += bytes;
    to->is_large = from->is_large;
    pthread_mutex_unlock(&budget.lock);
}

void qd_account_cancel(qd_account *account)
{
    pthread_mutex_lock(&budget.lock);
    account->cancelled = true;
    pthread_cond_broadcast(&budget.released);
    pthread_mutex_unlock(&budget.lock);
}
