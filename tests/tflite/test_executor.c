/* The executor gives the same bytes however it runs, and keeps to the job's limits. */
#include "tests/support/c/tflite.h"

#include "lib/run/job.h"

#include <pthread.h>

enum { MOST_THREADS = 5 };

static size_t most_threads_used;

typedef struct worker {
    pthread_t thread;
    qp_task *task;
    void *argument;
    size_t index;
} worker;

static void *work(void *argument)
{
    const worker *w = argument;
    w->task(w->argument, w->index);
    return NULL;
}

static void run_on_threads(void *user, qp_task *task, void *argument, size_t count)
{
    (void)user;
    worker workers[MOST_THREADS];
    assert_in_range(count, 1, MOST_THREADS);
    most_threads_used = count > most_threads_used ? count : most_threads_used;
    for (size_t i = 0; i < count; i++) {
        workers[i] = (worker){ .task = task, .argument = argument, .index = i };
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (size_t i = 0; i < count; i++)
        pthread_join(workers[i].thread, NULL);
}

static void use_two_threads(qp_job *job)
{
    qp_job_set_parallel(job, run_on_threads, NULL);
}

static void use_five_threads(qp_job *job)
{
    use_two_threads(job);
    qp_job_set_threads(job, MOST_THREADS);
}

static void use_four_lanes(qp_job *job)
{
    qp_job_context(job)->most_lanes = 4;
}

static void use_eight_lanes(qp_job *job)
{
    qp_job_context(job)->most_lanes = 8;
}

static void assert_same_results(void (*first)(qp_job *), void (*second)(qp_job *))
{
    static const char *const options[] = { "", "tune=false", "weight_bits=4",
                                           "activation_bits=16" };
    qp_str model =
        qp_concat(ctx, small_network(30),
                  QP_STR(OP("gate", "Sigmoid", "'y'") OP("swish", "Mul", "'y', 'gate'")
                             OP("sum", "AddV2", "'swish', 'y'") OP("scores", "Softmax", "'sum'")));
    for (size_t i = 0; i < QP_LENGTH(options); i++) {
        job_setup setup = { model, images(45, 7), .options = options[i] };
        conversion plain = convert_model(setup.model, setup.samples, setup.options);
        for (int turn = 0; turn < 2; turn++) {
            setup.adjust = turn ? second : first;
            conversion other = try_conversion(setup);
            assert_string_equal(other.text.data, plain.text.data);
            assert_bytes(other.file, plain.file);
        }
    }
}

static void the_number_of_threads_changes_no_byte(void **state)
{
    (void)state;
    assert_same_results(use_two_threads, use_five_threads);
}

static void the_number_of_threads_changes_no_byte_of_a_model_with_state(void **state)
{
    (void)state;
    qp_str model = qp_concat(ctx, small_network(30),
                             QP_STR(SHAPED_INPUT("old", DIM(6) DIM(6) DIM(3)) OP(
                                 "sum", "AddV2", "'x', 'old'") OP("new", "Tanh", "'sum'")));
    job_setup setup = { model, images(45, 7), .options = "states=old=new" };
    conversion plain = convert_model(setup.model, setup.samples, setup.options);
    setup.adjust = use_five_threads;
    conversion other = try_conversion(setup);
    assert_string_equal(other.text.data, plain.text.data);
    assert_bytes(other.file, plain.file);
}

/* Each sample is one number, and makes three tensors of 1 MiB. */
static job_setup wide_activations(void (*adjust)(qp_job *))
{
    qp_str model = qp_concat(
        ctx, constant_of("picture", DIM(1) DIM(64) DIM(64) DIM(1), noise(4096, 1), 4096),
        constant_of("w1", DIM(1) DIM(1) DIM(1) DIM(64), noise(64, 2), 64),
        constant_of("w2", DIM(1) DIM(1) DIM(64) DIM(1), noise(64, 3), 64),
        QP_STR(SHAPED_INPUT("x", DIM(1) DIM(1) DIM(1)) OP("scaled", "Mul", "'x', 'picture'")
                   NODE("wide", "Conv2D", "'scaled', 'w1'", WINDOW) OP("gate", "Tanh", "'wide'")
                       OP("sum", "AddV2", "'wide', 'gate'")
                           NODE("y", "Conv2D", "'sum', 'w2'", WINDOW)));
    return (job_setup){ model, floats_of("12, 1, 1, 1", noise(12, 4), 12), .options = "min_r2=off",
                        .adjust = adjust };
}

static uint64_t memory_limit;

static void limit_one_thread(qp_job *job)
{
    qp_job_set_limit(job, QP_LIMIT_MEMORY_BYTES, memory_limit);
}

static void limit_five_threads(qp_job *job)
{
    use_five_threads(job);
    limit_one_thread(job);
}

static void what_fits_with_one_thread_fits_with_five(void **state)
{
    (void)state;
    memory_limit = 1 << 20;
    assert_error(try_conversion(wide_activations(limit_five_threads)).error, QP_ERR_LIMIT_EXCEEDED,
                 "memory limit");
    conversion alone;
    while ((alone = try_conversion(wide_activations(limit_one_thread))).error.code != QP_OK) {
        /* Tuning with all the samples at once would take over 40 MiB. */
        assert_in_range(memory_limit, 0, 16 << 20);
        memory_limit += memory_limit / 8;
    }
    conversion together = try_conversion(wide_activations(limit_five_threads));
    assert_string_equal(together.text.data, alone.text.data);
    assert_bytes(together.file, alone.file);
}

static bool refuse(void *user, int64_t bytes)
{
    (void)user;
    (void)bytes;
    return false;
}

static void spare_nothing(qp_job *job)
{
    use_five_threads(job);
    qp_job_set_memory_budget(job, UINT64_MAX, refuse);
}

static void further_threads_run_only_on_spare_memory(void **state)
{
    (void)state;
    most_threads_used = 1;
    conversion alone = try_conversion(wide_activations(spare_nothing));
    assert_int_equal(alone.error.code, QP_OK);
    assert_int_equal(most_threads_used, 1);
    assert_bytes(try_conversion(wide_activations(use_five_threads)).file, alone.file);
    assert_int_equal(most_threads_used, MOST_THREADS);
}

static void the_width_of_the_vectors_changes_no_byte(void **state)
{
    (void)state;
    assert_same_results(use_four_lanes, use_eight_lanes);
}

/* One convolution of 10^13 multiply-adds, from a few bytes: no test would see its end. */
static job_setup endless_convolution(void (*adjust)(qp_job *))
{
    qp_str model = QP_STR(SHAPED_INPUT("x", DIM(1) DIM(1) DIM(1))
                              CONSTANT("size", "DT_INT32", DIM(4), "int_val: [1, 4000, 4000, 1]")
                                  OP("wide", "BroadcastTo", "'x', 'size'")
                                      NUMBERS("w", DIM(800) DIM(800) DIM(1) DIM(1), "0.5")
                                          NODE("y", "Conv2D", "'wide', 'w'", WINDOW));
    return (job_setup){ model, floats_of("1, 1, 1, 1", (float[]){ 1 }, 1), .options = "tune=false",
                        .adjust = adjust };
}

static void allow_little_time(qp_job *job)
{
    qp_job_set_limit(job, QP_LIMIT_MILLISECONDS, 1500);
}

static void allow_little_memory(qp_job *job)
{
    qp_job_set_limit(job, QP_LIMIT_MEMORY_BYTES, 32 << 20);
}

/* Cancels once the job has taken the memory for its two large tensors. */
static bool cancel_at_the_start(void *job, int64_t bytes)
{
    if (bytes > 100 << 20)
        qp_job_cancel(job);
    return true;
}

static void cancel_later(qp_job *job)
{
    qp_job_set_memory_account(job, cancel_at_the_start, job);
}

static void a_long_op_keeps_to_the_limits(void **state)
{
    (void)state;
    assert_error(try_conversion(endless_convolution(allow_little_time)).error,
                 QP_ERR_LIMIT_EXCEEDED, "time limit");
    assert_error(try_conversion(endless_convolution(allow_little_memory)).error,
                 QP_ERR_LIMIT_EXCEEDED, "memory limit");
    assert_error(try_conversion(endless_convolution(cancel_later)).error, QP_ERR_CANCELLED,
                 "cancelled");
}

static qp_progress last_progress;
static size_t stages_seen;

static void watch_progress(void *job, qp_task *task, void *argument, size_t count)
{
    for (size_t i = 0; i < count; i++)
        task(argument, i);
    qp_progress now = qp_job_progress(job);
    assert_true(now.fraction >= last_progress.fraction && now.fraction <= 1);
    stages_seen += now.stage != last_progress.stage;
    last_progress = now;
}

static void be_watched(qp_job *job)
{
    qp_job_set_parallel(job, watch_progress, job);
}

static void progress_rises_through_the_stages(void **state)
{
    (void)state;
    try_conversion(
        (job_setup){ small_network(1), images(20, 1), .options = "", .adjust = be_watched });
    assert_true(stages_seen >= 4 && last_progress.fraction > 0.9);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CODEC_TEST(the_number_of_threads_changes_no_byte),
        CODEC_TEST(the_number_of_threads_changes_no_byte_of_a_model_with_state),
        CODEC_TEST(what_fits_with_one_thread_fits_with_five),
        CODEC_TEST(further_threads_run_only_on_spare_memory),
        CODEC_TEST(the_width_of_the_vectors_changes_no_byte),
        CODEC_TEST(a_long_op_keeps_to_the_limits),
        CODEC_TEST(progress_rises_through_the_stages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
