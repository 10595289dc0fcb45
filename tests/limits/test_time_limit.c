/* Requests in which one size multiplies another. Run to their end, most take many minutes; each
 * must stop at the job's time limit instead. The alarm catches a loop that never polls. */
#include "lib/base/wire.h"
#include "tests/support/c/frozen.h"

#include <unistd.h>

enum { LIMIT_MS = 150, HANG_SECONDS = 20 };

static qp_str binary(const char *text)
{
    return write_model(read_bytes(qp_str_of(text)), QP_CONTAINER_GRAPHDEF, QP_ENCODING_BINARY);
}

static qp_str repeated(qp_str part, size_t count)
{
    qp_buffer all = { 0 };
    for (size_t i = 0; i < count; i++)
        qp_buffer_add(ctx, &all, part);
    return qp_concat(ctx, qp_buffer_str(&all));
}

static qp_str field(uint32_t number, qp_str bytes)
{
    qp_buffer out = { 0 };
    qp_put_bytes(ctx, &out, number, bytes);
    return qp_buffer_str(&out);
}

/* A NodeDef. `inputs` has spaces between the names, and `rest` is further fields. */
static qp_str node(qp_str name, const char *op, qp_str inputs, qp_str rest)
{
    qp_str def = qp_concat(ctx, field(QP_NODE_NAME, name), field(QP_NODE_OP, qp_str_of(op)));
    for (qp_str input; qp_str_split(&inputs, ' ', &input);)
        def = qp_concat(ctx, def, field(QP_NODE_INPUT, input));
    return qp_concat(ctx, def, rest);
}

/* Nodes in a row, from `x` to `y`, as the fields of a GraphDef. Each also reads `w`. */
static qp_str chain(const char *op, const char *scope, size_t count)
{
    qp_buffer nodes = { 0 };
    qp_str last = QP_STR("x");
    for (size_t i = 1; i <= count; i++) {
        qp_str name = i == count ? QP_STR("y") : qp_format(ctx, "%s/n%zu", scope, i);
        qp_put_bytes(ctx, &nodes, 1,
                     node(name, op, qp_concat(ctx, last, QP_STR(" w")), QP_STR("")));
        last = name;
    }
    return qp_buffer_str(&nodes);
}

static qp_str layers(const char *scope, size_t count)
{
    return qp_concat(ctx, binary(INPUT("x") NUMBERS("w", DIM(1) DIM(1), "1")),
                     chain("MatMul", scope, count));
}

static qp_str attribute(const char *name, qp_str value)
{
    return field(QP_NODE_ATTR, qp_concat(ctx, field(QP_ENTRY_KEY, qp_str_of(name)),
                                         field(QP_ENTRY_VALUE, value)));
}

/* Attributes that take long to scan: a scalar that repeats its value, and a list of shapes. */
static qp_str long_attributes(void)
{
    enum { COUNT = 500000 };
    qp_str tensor = qp_concat(ctx, QP_STR("\x08\x01"), repeated(QP_STR("\x2d\0\0\x80\x3f"), COUNT));
    return qp_concat(
        ctx, attribute("dtype", QP_STR("\x30\x01")),
        attribute("value", field(QP_ATTR_TENSOR, tensor)),
        attribute("_output_shapes",
                  field(QP_ATTR_LIST, repeated(field(QP_ATTR_SHAPE, QP_STR("")), COUNT))));
}

/* On a fast machine it may also end in time, with a result or at the limit on its size. */
static void assert_stops(qp_str model, const char *mode, const char *option, qp_str value)
{
    qp_error error;
    qp_options *options = qp_options_new();
    assert_int_equal(qp_options_set(options, "mode", mode, &error), QP_OK);
    assert_int_equal(qp_options_set(options, option, value.data, &error), QP_OK);
    qp_job *job = qp_job_new();
    qp_job_set_model(job, model.data, model.size);
    qp_job_set_limit(job, QP_LIMIT_MILLISECONDS, LIMIT_MS);
    alarm(HANG_SECONDS);
    qp_job_rewrite(job, options);
    alarm(0);
    error = *qp_job_error(job);
    qp_job_free(job);
    qp_options_free(options);
    if (error.code != QP_OK && !strstr(error.message, "protobuf's limit"))
        assert_error(error, QP_ERR_LIMIT_EXCEEDED, "time limit");
}

static void many_globs_against_many_layers(void **state)
{
    (void)state;
    qp_str model = layers("model/block/dense", 20000);
    assert_stops(model, "training", "exclude", repeated(QP_STR("*nothing*,"), 100000));
    /* These match the first layer, so the warning of unmatched globs is quick. */
    qp_str globs = repeated(QP_STR("*/n1,"), 100000);
    static const char *const modes[] = { "training", "qdq-training", "observe", "weights" };
    for (size_t i = 0; i < QP_LENGTH(modes); i++)
        assert_stops(model, modes[i], "exclude", globs);
    assert_stops(model, "eval", "precision", repeated(QP_STR("*/n1:float,"), 100000));
}

static void one_long_glob_against_one_long_name(void **state)
{
    (void)state;
    qp_str model = layers(repeated(QP_STR("a"), 2000000).data, 2);
    qp_str glob = qp_concat(ctx, QP_STR("*"), repeated(QP_STR("a"), 1000000), QP_STR("b"));
    assert_stops(model, "training", "exclude", glob);
    assert_stops(model, "training", "precision", qp_concat(ctx, glob, QP_STR(":float")));
}

static void many_tags_against_many_tags(void **state)
{
    (void)state;
    enum { COUNT = 500000, TAGS = 4 };
    qp_str info = field(1, repeated(field(TAGS, QP_STR("a")), COUNT));
    qp_str meta_graph = qp_concat(ctx, info, field(2, layers("s", 1)));
    assert_stops(qp_concat(ctx, QP_STR("\x08\x01"), field(2, meta_graph)), "weights", "tags",
                 repeated(QP_STR("a,"), COUNT));
}

static void many_readers_of_a_node_with_long_attributes(void **state)
{
    (void)state;
    qp_str start = qp_concat(ctx, binary(INPUT("x")),
                             field(1, node(QP_STR("w"), "Const", QP_STR(""), long_attributes())));
    static const char *const ops[] = { "MatMul", "Mul", "Mean", "Switch", "Reshape" };
    for (size_t i = 0; i < QP_LENGTH(ops); i++) {
        qp_str model = qp_concat(ctx, start, chain(ops[i], "s", 20000));
        assert_stops(model, "training", "outputs", QP_STR("y"));
        assert_stops(model, "weights", "outputs", QP_STR("y"));
    }
}

static void many_calls_of_a_function_with_long_attributes(void **state)
{
    (void)state;
    enum { LIBRARY = 2, SIGNATURE = 1, BODY = 3, RETURN = 4 };
    qp_str signature = qp_concat(ctx, field(1, QP_STR("f")), field(2, field(1, QP_STR("a"))),
                                 field(2, field(1, QP_STR("b"))), field(3, field(1, QP_STR("r"))));
    qp_str function =
        qp_concat(ctx, field(SIGNATURE, signature),
                  field(BODY, node(QP_STR("n"), "Mul", QP_STR("a b"), long_attributes())),
                  field(RETURN, qp_concat(ctx, field(1, QP_STR("r")), field(2, QP_STR("n:z:0")))));
    qp_str model = qp_concat(ctx, binary(INPUT("x") INPUT("w")), chain("f", "s", 20000),
                             field(LIBRARY, field(1, function)));
    assert_stops(model, "training", "outputs", QP_STR("y"));
    assert_stops(model, "weights", "outputs", QP_STR("y"));
}

static void many_names_against_a_long_signature(void **state)
{
    (void)state;
    enum { COUNT = 100000, SIGNATURES = 5 };
    qp_str binding = qp_concat(ctx, field(1, QP_STR("k")), field(2, field(1, QP_STR("y"))));
    qp_str entry = qp_concat(ctx, field(1, QP_STR("serving_default")),
                             field(2, repeated(field(2, binding), COUNT)));
    qp_str model = qp_concat(ctx, field(2, layers("s", 1)), field(SIGNATURES, entry));
    assert_stops(model, "weights", "outputs", repeated(QP_STR("y,"), 10 * COUNT));
}

static void a_node_of_countless_attributes_is_refused(void **state)
{
    (void)state;
    qp_str one = attribute("other", QP_STR(""));
    assert_graph(read_bytes(field(1, node(QP_STR("n"), "X", QP_STR(""), repeated(one, 256)))), "n");
    assert_error(try_bytes(field(1, node(QP_STR("n"), "X", QP_STR(""), repeated(one, 257)))),
                 QP_ERR_LIMIT_EXCEEDED, "limit of 256 attributes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CODEC_TEST(many_globs_against_many_layers),
        CODEC_TEST(one_long_glob_against_one_long_name),
        CODEC_TEST(many_tags_against_many_tags),
        CODEC_TEST(many_readers_of_a_node_with_long_attributes),
        CODEC_TEST(many_calls_of_a_function_with_long_attributes),
        CODEC_TEST(many_names_against_a_long_signature),
        CODEC_TEST(a_node_of_countless_attributes_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
