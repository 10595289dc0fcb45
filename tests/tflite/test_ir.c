/* The IR's printer and verifier, and the passes' handling of an op with several results. */
#include "tests/support/c/codec.h"

#include "lib/ir/rewrite.h"
#include "tests/support/c/ir_print.h"
#include "tests/support/c/ir_verify.h"

static const char *const TEXT = "%0 = input float32 [1x4]\n"
                                "%1 = mul(%0, 0.5) float32 [1x4]\n"
                                "%2, %3 = top_k(%1) float32 [1x2], int32 [1x2]\n"
                                "output best = %3\n";

static qp_ir *small_ir(void)
{
    qp_ir *ir = qp_ir_new(ctx);
    qp_ir_value *x = qp_ir_new_value(ir, QP_FLOAT32, QP_SHAPE(1, 4));
    qp_push(ctx, &ir->inputs, (qp_ir_port){ QP_STR("x"), x });
    qp_ir_draft top = { QP_IR_TOP_K, QP_IR_IN(qp_ir_with_number(ir, QP_IR_MUL, x, 0.5)),
                        .shape = *QP_SHAPE(1, 2) };
    qp_ir_add_output(ir, QP_STR("best"), qp_ir_add(ir, &top)->next_result);
    return ir;
}

static void verify(qp_ctx *context, void *ir)
{
    (void)context;
    qp_ir_verify(ir);
}

static void assert_is(qp_ir *ir, const char *text)
{
    assert_int_equal(qp_try(ctx, verify, ir), QP_OK);
    assert_string_equal(qp_ir_print(ir).data, text);
}

static void assert_broken(qp_ir *ir, const char *words)
{
    assert_int_not_equal(qp_try(ctx, verify, ir), QP_OK);
    assert_error(ctx->error, QP_ERR_UNSUPPORTED_GRAPH, words);
    ctx->error = (qp_error){ 0 };
}

static void the_verifier_names_each_broken_rule(void **state)
{
    (void)state;
    qp_ir *ir = small_ir();
    ir->ops.items[0]->in[0] = ir->ops.items[1]->out;
    assert_broken(ir, "read before it is computed");
    ir = small_ir();
    ir->ops.items[0]->out->shape = *QP_SHAPE(2, 2);
    assert_broken(ir, "results do not follow");
    ir = small_ir();
    ir->ops.items[1]->out->next_result = NULL;
    assert_broken(ir, "results do not follow");
    ir = small_ir();
    ir->ops.items[1]->clamp.low = 0;
    assert_broken(ir, "fused activation");
    ir = small_ir();
    ir->inputs.items[0].value->readers++;
    assert_broken(ir, "count of readers");
    ir = small_ir();
    ir->ops.items[0]->out->quantization.scale = 1;
    assert_broken(ir, "quantization");
}

static qp_ir_value *add_again(qp_ir *ir, qp_ir_op *op)
{
    qp_ir_draft draft = qp_ir_draft_of(op);
    return qp_ir_add_instead(ir, op, &draft);
}

static void an_unread_first_result_survives_pruning_copying_and_replacing(void **state)
{
    (void)state;
    qp_ir *ir = small_ir();
    qp_ir_prune(ir);
    qp_ir *copy = qp_ir_copy(ir);
    assert_is(copy, TEXT);
    qp_ir_rewrite(copy, add_again);
    assert_is(copy, TEXT);
    assert_is(ir, TEXT);
}

static qp_ir_value *make_constant(qp_ir *ir, qp_ir_op *op)
{
    qp_ir_value *constant = qp_ir_new_constant(ir, QP_FLOAT32, &op->out->shape);
    memcpy(constant->data, (float[]){ 1, 4, 2, 3 }, qp_ir_size(constant));
    return constant;
}

static void all_results_of_an_op_on_constants_are_computed(void **state)
{
    (void)state;
    qp_ir *ir = small_ir();
    qp_ir_rewrite(ir, make_constant);
    assert_is(ir, "%0 = input float32 [1x4]\noutput best = const [1x2]\n");
    assert_memory_equal(ir->outputs.items[0].value->data, ((int64_t[]){ 1, 3 }),
                        2 * sizeof(int64_t));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CODEC_TEST(the_verifier_names_each_broken_rule),
        CODEC_TEST(an_unread_first_result_survives_pruning_copying_and_replacing),
        CODEC_TEST(all_results_of_an_op_on_constants_are_computed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
