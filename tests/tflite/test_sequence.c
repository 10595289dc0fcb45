/* Whichever runs of a sequence a pass takes, each starts from the state that it has in the whole.
 */
#include "lib/execute/binding.h"
#include "lib/execute/sequence.h"
#include "lib/ir/rewrite.h"
#include "tests/support/c/tflite.h"

/* A state of this size is recorded for only every few runs. */
enum { RUNS = 40, LARGE = 1 << 20 };

typedef struct running_sum {
    qp_ir *ir;
    qp_samples samples;
    float seen[RUNS]; /* by position: the state that a run found */
    float leak;       /* what the observer takes off each new state */
} running_sum;

static void observe(void *user, const qp_visit *visit, const qp_ir_value *value, void *data)
{
    running_sum *s = user;
    if (value == s->ir->inputs.items[0].value)
        s->seen[visit->position] = *(float *)data;
    if (value->is_output)
        *(float *)data -= s->leak;
}

/* It adds up samples of 1, so that the state is the number of the run. */
static running_sum *make_running_sum(int64_t size)
{
    running_sum *s = qp_clone(ctx, (running_sum){ .ir = qp_ir_new(ctx) });
    qp_ir_value *sum = qp_ir_new_value(s->ir, QP_FLOAT32, QP_SHAPE(1, size)),
                *x = qp_ir_new_value(s->ir, QP_FLOAT32, QP_SHAPE(1, 1));
    qp_push(ctx, &s->ir->inputs, (qp_ir_port){ QP_STR("sum"), sum });
    qp_push(ctx, &s->ir->inputs, (qp_ir_port){ QP_STR("x"), x });
    qp_ir_add_output(s->ir, QP_STR("next"), qp_ir_binary(s->ir, QP_IR_ADD, sum, x));
    qp_push(ctx, &s->ir->states, (qp_ir_state){ 0, 0, NULL });
    qp_ir_prune(s->ir);
    QP_EACH (input, s->ir->inputs)
        qp_push(ctx, &s->samples.inputs,
                (qp_sample_input){ input->key, input->key, QP_FLOAT32, input->value->shape,
                                   .is_state = input->value == sum });
    float ones[RUNS];
    for (size_t i = 0; i < RUNS; i++)
        ones[i] = 1;
    qp_samples_bind(ctx, &s->samples, (qp_sample_file){ .bytes = floats_of("40, 1", ones, RUNS) });
    qp_record_sequence(s->ir, &s->samples);
    return s;
}

static void run(running_sum *s, size_t count)
{
    qp_program *program = qp_program_new(s->ir, &s->samples);
    qp_program_run(program, &(qp_pass){ .count = count, .observe = observe, .user = s });
    qp_program_release(program);
}

static void runs_that_are_spread_out_find_their_own_states(void **state)
{
    (void)state;
    for (int is_large = 0; is_large < 2; is_large++) {
        running_sum *s = make_running_sum(is_large ? LARGE : 1);
        assert_int_equal(s->samples.picks->sequence->stride > 1, is_large);
        for (size_t count = 3; count < RUNS; count *= 3) {
            run(s, count);
            for (size_t i = 0; i < count; i++)
                assert_int_equal(s->seen[i], qp_run_at(&s->samples, i, count));
        }
    }
}

static void a_pass_feeds_back_its_own_state_in_the_order_of_the_sequence(void **state)
{
    (void)state;
    running_sum *s = make_running_sum(LARGE);
    qp_pick *all = s->samples.picks;
    s->samples.picks = (qp_pick[]){ all[33], all[34], all[31], all[32] };
    s->samples.runs = 4;
    s->leak = 0.25F;
    run(s, 4);
    assert_memory_equal(s->seen, ((float[]){ 32.5F, 33.25F, 31, 31.75F }), 4 * sizeof(float));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CODEC_TEST(runs_that_are_spread_out_find_their_own_states),
        CODEC_TEST(a_pass_feeds_back_its_own_state_in_the_order_of_the_sequence),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
