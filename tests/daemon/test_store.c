/* What every store must do. See support.h for how to run it against PostgreSQL and S3. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/array.h"
#include "daemon/base/clock.h"
#include "daemon/base/id.h"
#include "daemon/base/pieces.h"
#include "daemon/base/text.h"
#include "tests/daemon/support.h"

static void a_job_is_found_as_it_was_inserted(void **state)
{
    fixture *f = *state;
    qd_job job = new_job(f, "key'\"\\%");
    qd_job stored = { 0 };
    assert_done(RECORDS(insert, &job, NO_LIMIT, &stored));
    qd_job_clear(&stored);
    assert_done(RECORDS(find, job.id, &stored));
    assert_string_equal(stored.kind, job.kind);
    assert_string_equal(stored.request_id, job.request_id);
    assert_string_equal(stored.key, job.key);
    assert_string_equal(stored.fingerprint, job.fingerprint);
    assert_string_equal(stored.name, job.name);
    assert_string_equal(stored.options, job.options);
    assert_int_equal(stored.state, QD_QUEUED);
    assert_true(llabs(stored.created_at - qd_clock_now()) < HOUR);
    assert_int_equal(stored.attempts + stored.started_at + stored.finished_at, 0);
    assert_null(stored.result);
    qd_job_clear(&stored);
}

static void a_removed_job_is_gone_and_its_sequence_is_not_used_again(void **state)
{
    fixture *f = *state;
    qd_job job = add_job(f);
    qd_job none = { 0 };
    assert_done(RECORDS(remove, job.id));
    assert_fails(RECORDS(find, job.id, &none), QD_ERR_NOT_FOUND);
    assert_fails(RECORDS(remove, job.id), QD_ERR_NOT_FOUND);
    assert_true(add_job(f).sequence > job.sequence);
}

static void a_full_queue_refuses_all_but_a_known_key(void **state)
{
    fixture *f = *state;
    qd_job first = new_job(f, "a");
    qd_job again = new_job(f, "a");
    qd_job other = new_job(f, "b");
    qd_job stored = { 0 };
    uint64_t queued;
    uint64_t running;
    assert_done(RECORDS(count, &queued, &running));
    assert_done(RECORDS(insert, &first, queued + 1, &stored));
    qd_job_clear(&stored);
    assert_fails(RECORDS(insert, &other, queued + 1, &stored), QD_ERR_QUEUE_FULL);
    for (uint64_t room = 1; room <= 2; room++) {
        assert_done(RECORDS(insert, &again, queued + room, &stored));
        assert_string_equal(stored.id, first.id);
        qd_job_clear(&stored);
    }
    assert_fails(RECORDS(find, again.id, &stored), QD_ERR_NOT_FOUND);

    QD_APPEND(again.kind, "-other");
    assert_done(RECORDS(insert, &again, NO_LIMIT, &stored));
    assert_string_equal(stored.id, again.id);
    qd_job_clear(&stored);
}

static void jobs_are_claimed_oldest_first_and_finish_once(void **state)
{
    fixture *f = *state;
    qd_job first = add_job(f);
    qd_job second = add_job(f);
    qd_job claimed = claim_job(f, HOUR);
    assert_string_equal(claimed.id, first.id);
    assert_int_equal(claimed.state, QD_RUNNING);
    assert_int_equal(claimed.attempts, 1);
    assert_true(claimed.started_at >= claimed.created_at);
    qd_job next = claim_job(f, HOUR);
    assert_string_equal(next.id, second.id);
    assert_fails(RECORDS(claim, f->kind, true, HOUR, &next), QD_ERR_NOT_FOUND);

    finish_job(f, claimed, QD_FAILED);
    assert_fails(RECORDS(release, &claimed, 0), QD_ERR_NOT_FOUND);
    assert_done(RECORDS(find, first.id, &first));
    assert_int_equal(first.state, QD_FAILED);
    assert_string_equal(first.result, "{\"done\":true}");
    assert_true(first.finished_at >= first.started_at);
    qd_job_clear(&first);
}

static void a_job_may_finish_with_no_result(void **state)
{
    fixture *f = *state;
    add_job(f);
    qd_job claimed = claim_job(f, HOUR);
    qd_job found = { 0 };
    claimed.state = QD_SUCCEEDED;
    assert_done(RECORDS(finish, &claimed));
    assert_done(RECORDS(find, claimed.id, &found));
    assert_null(found.result);
    qd_job_clear(&found);
}

static void an_ended_lease_passes_the_job_on(void **state)
{
    fixture *f = *state;
    add_job(f);
    qd_job stale = claim_job(f, 1);
    qd_job none = { 0 };
    uv_sleep(20);
    assert_fails(RECORDS(claim, f->kind, false, HOUR, &none), QD_ERR_NOT_FOUND);
    qd_job fresh = claim_job(f, HOUR);
    assert_int_equal(fresh.attempts, 2);
    assert_int_equal(fresh.interruptions, 1);

    stale.state = QD_SUCCEEDED;
    stale.result = (char[]){ "{}" };
    assert_fails(RECORDS(renew, &stale, HOUR), QD_ERR_NOT_FOUND);
    assert_fails(RECORDS(release, &stale, 0), QD_ERR_NOT_FOUND);
    assert_fails(RECORDS(finish, &stale), QD_ERR_NOT_FOUND);
    finish_job(f, fresh, QD_SUCCEEDED);
}

static void a_renewed_lease_holds(void **state)
{
    fixture *f = *state;
    add_job(f);
    qd_job claimed = claim_job(f, 1);
    assert_done(RECORDS(renew, &claimed, HOUR));
    uv_sleep(20);
    assert_fails(RECORDS(claim, f->kind, true, HOUR, &claimed), QD_ERR_NOT_FOUND);
}

static void progress_lasts_for_one_claim_and_a_problem_until_the_end(void **state)
{
    fixture *f = *state;
    add_job(f);
    qd_job claimed = claim_job(f, HOUR);
    QD_COPY(claimed.stage, "tuning");
    claimed.permille = 375;
    assert_done(RECORDS(renew, &claimed, HOUR));
    qd_job found = find_job(f, claimed.id);
    assert_string_equal(found.stage, "tuning");
    assert_int_equal(found.permille, 375);

    claimed.result = (char[]){ "{\"code\":\"storage_full\"}" };
    assert_done(RECORDS(release, &claimed, 0));
    claim_job(f, HOUR);
    assert_done(RECORDS(find, claimed.id, &found));
    assert_string_equal(found.stage, "");
    assert_int_equal(found.permille, 0);
    assert_string_equal(found.result, claimed.result);
    qd_job_clear(&found);
}

static void a_released_job_waits_out_its_delay(void **state)
{
    fixture *f = *state;
    add_job(f);
    qd_job claimed = claim_job(f, HOUR);
    assert_done(RECORDS(release, &claimed, 0));
    claimed = claim_job(f, HOUR);
    assert_int_equal(claimed.attempts, 2);
    assert_int_equal(claimed.interruptions, 0);
    assert_done(RECORDS(release, &claimed, HOUR));
    assert_int_equal(find_job(f, claimed.id).state, QD_QUEUED);
    assert_fails(RECORDS(claim, f->kind, true, HOUR, &claimed), QD_ERR_NOT_FOUND);
}

static void assert_page(fixture *f, qd_job_filter filter, const qd_job *expected, size_t size)
{
    qd_job jobs[4] = { 0 };
    size_t count;
    filter.kind = f->kind;
    assert_done(RECORDS(list, &filter, jobs, &count));
    assert_int_equal(count, size);
    for (size_t i = 0; i < size; i++) {
        assert_string_equal(jobs[i].id, expected[i].id);
        qd_job_clear(&jobs[i]);
    }
}

static void lists_run_newest_first_by_page_and_state(void **state)
{
    fixture *f = *state;
    qd_job jobs[3];
    for (size_t i = 3; i-- > 0;)
        jobs[i] = add_job(f);
    claim_job(f, HOUR);
    qd_state any = QD_STATE_COUNT;
    assert_page(f, (qd_job_filter){ .state = any, .limit = 2 }, jobs, 2);
    assert_page(f, (qd_job_filter){ .state = any, .before = jobs[1].sequence, 2 }, jobs + 2, 1);
    assert_page(f, (qd_job_filter){ .state = QD_QUEUED, .limit = 4 }, jobs, 2);
    assert_page(f, (qd_job_filter){ .state = QD_RUNNING, .limit = 4 }, jobs + 2, 1);
    assert_page(f, (qd_job_filter){ .state = QD_FAILED, .limit = 4 }, jobs, 0);
}

static void only_old_finished_jobs_expire(void **state)
{
    fixture *f = *state;
    qd_job ended = add_job(f);
    qd_job waiting = add_job(f);
    finish_job(f, claim_job(f, HOUR), QD_SUCCEEDED);
    assert_done(RECORDS(expire, HOUR));
    find_job(f, ended.id);
    uv_sleep(20);
    assert_done(RECORDS(expire, 1));
    assert_fails(RECORDS(find, ended.id, &ended), QD_ERR_NOT_FOUND);
    find_job(f, waiting.id);
}

typedef struct ear {
    char id[QD_ID_SIZE];
    atomic_int heard;
} ear;

static void hear(void *user, const char *id)
{
    ear *listening = user;
    if (!id || strcmp(id, listening->id) == 0)
        atomic_store(&listening->heard, 1);
}

static void the_listener_hears_of_each_change(void **state)
{
    fixture *f = *state;
    static ear listening;
    qd_job job = new_job(f, NULL);
    qd_job stored = { 0 };
    QD_COPY(listening.id, job.id);
    QD_INVOKE(f->store.records, listen, hear, &listening);
    assert_done(RECORDS(insert, &job, NO_LIMIT, &stored));
    qd_job_clear(&stored);
    assert_eventually(atomic_exchange(&listening.heard, 0));
    finish_job(f, claim_job(f, HOUR), QD_SUCCEEDED);
    assert_eventually(atomic_exchange(&listening.heard, 0));
    assert_done(RECORDS(remove, job.id));
    assert_eventually(atomic_exchange(&listening.heard, 0));
}

enum { THREADS = 8, JOBS_EACH = 12 };

static void *insert_then_claim(void *data)
{
    const fixture *f = data;
    qd_error error;
    qd_job stored = { 0 };
    for (int i = 0; i < JOBS_EACH; i++) {
        char key[16];
        snprintf(key, sizeof key, "%d", i);
        qd_job job = new_job(f, i % 2 ? key : NULL);
        if (!QD_INVOKE(f->store.records, insert, &job, NO_LIMIT, &stored, &error))
            return data;
        qd_job_clear(&stored);
    }
    while (QD_INVOKE(f->store.records, claim, f->kind, true, HOUR, &stored, &error))
        qd_job_clear(&stored);
    return error.code == QD_ERR_NOT_FOUND ? NULL : data;
}

static void racing_threads_insert_each_key_once_and_claim_each_job_once(void **state)
{
    fixture *f = *state;
    pthread_t threads[THREADS];
    void *failures[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, insert_then_claim, f), 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], &failures[i]);
    for (size_t i = 0; i < THREADS; i++)
        assert_null(failures[i]);

    static qd_job jobs[THREADS * JOBS_EACH];
    qd_job_filter all = { f->kind, QD_STATE_COUNT, .limit = QD_COUNT(jobs) };
    size_t count;
    assert_done(RECORDS(list, &all, jobs, &count));
    assert_int_equal(count, (THREADS + 1) * JOBS_EACH / 2);
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(jobs[i].attempts, 1);
        qd_job_clear(&jobs[i]);
    }
}

static bool has_part(fixture *f, const char *id, qd_part part)
{
    qd_content content = { 0 };
    bool found = qd_store_get(&f->store, id, part, &content, &f->error);
    assert_true(found || f->error.code == QD_ERR_NOT_FOUND);
    qd_content_release(&content);
    return found;
}

static void put_part(fixture *f, const char *id, qd_part part)
{
    assert_done(qd_store_put(&f->store, id, part, &(qp_bytes)QD_BYTES("old"), 1, &f->error));
}

static void a_file_is_its_pieces_and_outlives_its_job(void **state)
{
    fixture *f = *state;
    qd_job job = add_job(f);
    const qp_bytes pieces[] = { QD_BYTES("a\0b"), QD_BYTES(""), QD_BYTES("cd") };
    qd_content content;
    assert_done(QD_INVOKE(f->store.files, check, &f->error));
    put_part(f, job.id, QD_PART_MODEL);
    assert_done(qd_store_put(&f->store, job.id, QD_PART_MODEL, pieces, 3, &f->error));
    assert_done(qd_store_put(&f->store, job.id, qd_part_of(QD_INPUT_RANGES), NULL, 0, &f->error));
    assert_true(has_part(f, job.id, qd_part_of(QD_INPUT_RANGES)));
    assert_done(qd_store_get(&f->store, job.id, QD_PART_MODEL, &content, &f->error));

    assert_done(qd_store_remove(&f->store, job.id, &f->error));
    assert_false(has_part(f, job.id, QD_PART_MODEL));
    assert_int_equal(content.bytes.size, 5);
    assert_memory_equal(content.bytes.data, "a\0bcd", 5);
    qd_content_release(&content);
}

static void a_sweep_takes_only_old_files_that_no_job_needs(void **state)
{
    fixture *f = *state;
    qd_job ended = add_job(f);
    qd_job waiting = add_job(f);
    qd_job orphan = new_job(f, NULL);
    finish_job(f, claim_job(f, HOUR), QD_SUCCEEDED);
    put_part(f, ended.id, qd_part_of(QD_INPUT_MODEL));
    put_part(f, ended.id, QD_PART_MODEL);
    put_part(f, waiting.id, qd_part_of(QD_INPUT_MODEL));
    put_part(f, orphan.id, qd_part_of(QD_INPUT_MODEL));
    assert_done(FILES(put, "notes.txt", &(qp_bytes)QD_BYTES("not ours"), 1));

    atomic_bool stop = false;
    assert_done(qd_store_sweep(&f->store, qd_clock_now() - HOUR, &stop, &f->error));
    assert_true(has_part(f, orphan.id, qd_part_of(QD_INPUT_MODEL)));
    assert_done(qd_store_sweep(&f->store, qd_clock_now() + HOUR, &stop, &f->error));
    assert_false(has_part(f, orphan.id, qd_part_of(QD_INPUT_MODEL)));
    assert_false(has_part(f, ended.id, qd_part_of(QD_INPUT_MODEL)));
    assert_true(has_part(f, ended.id, QD_PART_MODEL));
    assert_true(has_part(f, waiting.id, qd_part_of(QD_INPUT_MODEL)));
    qd_content foreign;
    assert_done(FILES(get, "notes.txt", &foreign));
    qd_content_release(&foreign);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_job_is_found_as_it_was_inserted),
        STORE_TEST(a_removed_job_is_gone_and_its_sequence_is_not_used_again),
        STORE_TEST(a_full_queue_refuses_all_but_a_known_key),
        STORE_TEST(jobs_are_claimed_oldest_first_and_finish_once),
        STORE_TEST(a_job_may_finish_with_no_result),
        STORE_TEST(an_ended_lease_passes_the_job_on),
        STORE_TEST(a_renewed_lease_holds),
        STORE_TEST(progress_lasts_for_one_claim_and_a_problem_until_the_end),
        STORE_TEST(a_released_job_waits_out_its_delay),
        STORE_TEST(lists_run_newest_first_by_page_and_state),
        STORE_TEST(only_old_finished_jobs_expire),
        STORE_TEST(the_listener_hears_of_each_change),
        STORE_TEST(racing_threads_insert_each_key_once_and_claim_each_job_once),
        STORE_TEST(a_file_is_its_pieces_and_outlives_its_job),
        STORE_TEST(a_sweep_takes_only_old_files_that_no_job_needs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
