/* The queue, with a kind of job that does as its options say. */
#include <string.h>

#include "daemon/base/array.h"
#include "daemon/jobs/queue.h"
#include "tests/daemon/support.h"

static atomic_int running, most_running, abandoned;

static json_t *act(void *user, qd_attempt *attempt, bool *failed, qd_error *error)
{
    (void)user;
    const qd_job *job = qd_attempt_job(attempt);
    int now = atomic_fetch_add(&running, 1) + 1;
    if (now > most_running)
        most_running = now;
    uv_sleep(10);
    while (strstr(job->options, "hang") && !qd_attempt_is_cancelled(attempt))
        uv_sleep(1);
    running--;
    *failed = false;
    if (strstr(job->options, "hang") || (strstr(job->options, "stumble") && job->attempts == 1)) {
        qd_fail(error, QD_ERR_UNAVAILABLE, "not this time");
        return NULL;
    }
    return json_object();
}

static void abandon(void *user, qd_attempt *attempt, const json_t *problem)
{
    (void)user;
    (void)attempt;
    abandoned += strstr(qd_problem_detail(problem), "--max-attempts") != NULL;
}

static qd_queue *start_queue(fixture *f)
{
    qd_kind kind = { f->kind, .runners = 4, act, abandon };
    most_running = abandoned = 0;
    qd_queue *queue = qd_queue_start(&f->config, &f->store, NULL, &kind, 1, NULL, NULL, &f->error);
    assert_done(queue);
    return queue;
}

static void stop_queue(qd_queue *queue)
{
    qd_queue_drain(queue);
    qd_queue_cancel(queue);
    assert_eventually(qd_queue_is_idle(queue));
    qd_queue_stop(queue);
}

static qd_job submit(fixture *f, qd_queue *queue, const char *conduct)
{
    qd_submission submission = { f->kind, "request", .options = json_pack("{ss}", "do", conduct) };
    qd_job job;
    assert_done(qd_queue_submit(queue, &submission, &job, &f->error));
    json_decref(submission.options);
    qd_job found = find_job(f, job.id);
    qd_job_clear(&job);
    return found;
}

/* As a daemon that died would leave the job. */
static qd_job add_interrupted(fixture *f, int times)
{
    qd_job job = add_job(f);
    for (int i = 0; i < times; i++)
        claim_job(f, 1);
    return job;
}

static void a_failed_attempt_is_made_again(void **state)
{
    fixture *f = *state;
    f->config.lease = 3000;
    qd_queue *queue = start_queue(f);
    qd_job job = submit(f, queue, "stumble");
    assert_eventually(find_job(f, job.id).state == QD_SUCCEEDED);
    assert_int_equal(find_job(f, job.id).attempts, 2);
    stop_queue(queue);
}

static void removing_a_job_cancels_its_attempt(void **state)
{
    fixture *f = *state;
    f->config.lease = HOUR;
    qd_queue *queue = start_queue(f);
    qd_job job = submit(f, queue, "hang");
    assert_eventually(running == 1);
    assert_done(qd_store_remove(&f->store, job.id, &f->error));
    assert_eventually(running == 0);
    stop_queue(queue);
}

static void stopping_requeues_a_job_and_does_not_blame_it(void **state)
{
    fixture *f = *state;
    qd_queue *queue = start_queue(f);
    qd_job job = submit(f, queue, "hang");
    assert_eventually(running == 1);
    stop_queue(queue);
    assert_int_equal(find_job(f, job.id).state, QD_QUEUED);
    assert_int_equal(claim_job(f, HOUR).interruptions, 0);
}

static void interrupted_jobs_run_one_at_a_time(void **state)
{
    fixture *f = *state;
    qd_job jobs[6];
    for (size_t i = 0; i < QD_COUNT(jobs); i++) {
        add_job(f);
        jobs[i] = claim_job(f, HOUR);
    }
    for (size_t i = 0; i < QD_COUNT(jobs); i++)
        assert_done(RECORDS(renew, &jobs[i], 1));
    qd_queue *queue = start_queue(f);
    for (size_t i = 0; i < QD_COUNT(jobs); i++)
        assert_eventually(find_job(f, jobs[i].id).state == QD_SUCCEEDED);
    assert_int_equal(most_running, 1);
    stop_queue(queue);
}

static void a_job_that_keeps_killing_the_daemon_fails_alone(void **state)
{
    fixture *f = *state;
    qd_job guilty = add_interrupted(f, (int)f->config.max_attempts);
    qd_job innocent = add_job(f);
    qd_queue *queue = start_queue(f);
    assert_eventually(find_job(f, guilty.id).state == QD_FAILED);
    assert_eventually(find_job(f, innocent.id).state == QD_SUCCEEDED);
    assert_int_equal(abandoned, 1);
    stop_queue(queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_failed_attempt_is_made_again),
        STORE_TEST(removing_a_job_cancels_its_attempt),
        STORE_TEST(stopping_requeues_a_job_and_does_not_blame_it),
        STORE_TEST(interrupted_jobs_run_one_at_a_time),
        STORE_TEST(a_job_that_keeps_killing_the_daemon_fails_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
