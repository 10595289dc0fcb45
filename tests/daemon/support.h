/* What the daemon's tests share. */
#ifndef TESTS_DAEMON_SUPPORT_H
#define TESTS_DAEMON_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <uv.h>

#include "daemon/commands/data_dir.h"
#include "daemon/store/store.h"

/* A store in a new folder: the embedded one, or the one that QUANTD_DATABASE and QUANTD_BLOBS name.
 * That one may hold other tests' jobs, so each test has a kind of its own. */
typedef struct fixture {
    qd_config config;
    qd_data_dir folder;
    qd_store store;
    char kind[32];
    qd_error error;
} fixture;

int open_fixture(void **state);
int close_fixture(void **state);
#define STORE_TEST(test) cmocka_unit_test_setup_teardown(test, open_fixture, close_fixture)

/* These need a fixture named `f`. */
#define RECORDS(method, ...) QD_INVOKE(f->store.records, method, __VA_ARGS__, &f->error)
#define FILES(method, ...) QD_INVOKE(f->store.files, method, __VA_ARGS__, &f->error)
#define assert_done(call)                                                                          \
    do {                                                                                           \
        if (!(call))                                                                               \
            fail_msg("%s: %s", #call, f->error.detail);                                            \
    } while (0)
#define assert_fails(call, expected)                                                               \
    do {                                                                                           \
        assert_false(call);                                                                        \
        assert_int_equal(f->error.code, expected);                                                 \
    } while (0)

/* Sleeps until the condition holds, and fails after a minute. */
#define assert_eventually(condition)                                                               \
    for (int tries = 0; !(condition); tries++) {                                                   \
        if (tries == 12000)                                                                        \
            fail_msg("gave up waiting for %s", #condition);                                        \
        uv_sleep(5);                                                                               \
    }

enum { HOUR = 3600000, NO_LIMIT = 1000000000 };

/* A job to insert; it owns nothing. */
qd_job new_job(const fixture *f, const char *key);

/* The jobs that these return have had their strings freed. */
qd_job add_job(fixture *f);
qd_job claim_job(fixture *f, uint64_t lease);
qd_job find_job(fixture *f, const char *id);
void finish_job(fixture *f, qd_job claimed, qd_state state);

#endif
