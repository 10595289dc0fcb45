/* The ranges file, apart from any model. */
#include "lib/formats/ranges_file.h"
#include "tests/support/c/codec.h"

static void assert_one(qp_str file, qp_str name, float min, float max)
{
    qp_named_ranges ranges = qp_ranges_file_read(ctx, file);
    assert_int_equal(ranges.count, 1);
    assert_bytes(ranges.items[0].name, name);
    assert_true(ranges.items[0].bounds.low == min && ranges.items[0].bounds.high == max);
}

static void read_file(qp_ctx *context, void *file)
{
    qp_ranges_file_read(context, *(qp_str *)file);
}

static void assert_refused(qp_str file, qp_code code, const char *words)
{
    assert_int_equal(qp_try(ctx, read_file, &file), code);
    assert_error(ctx->error, code, words);
}

static qp_str run_of(char byte, size_t size)
{
    return (qp_str){ memset(qp_alloc_raw(ctx, size), byte, size), size };
}

static void any_layout_of_json_is_read(void **state)
{
    (void)state;
    static const char *const files[] = {
        "{\"x\":[-1,2]}",
        "\t{\n\t\"x\":\t[\n\t\t-1,\n\t\t2\n\t]\n\t}\n\t\n",
        "{\r\"x\"\r:\r[\r-1\r,\r2\r]\r}\r",
        "\xef\xbb\xbf\t# a \"comment\r\n{\"x\": [-1, 2,], # another\r\n}# the last",
        "{\"x\": [-1.0E+0, 200e-2]}",
    };
    for (size_t i = 0; i < QP_LENGTH(files); i++)
        assert_one(qp_str_of(files[i]), QP_STR("x"), -1, 2);
    assert_one(QP_STR("{\"x\": [1e-999, 3.3333334e37]}"), QP_STR("x"), 0, 3.3333334e37f);
    assert_int_equal(qp_ranges_file_read(ctx, QP_STR("{ }")).count, 0);
}

static void a_name_may_have_any_length_and_escapes(void **state)
{
    (void)state;
    qp_str name = run_of('n', 100000);
    assert_one(qp_concat(ctx, QP_STR("{\""), name, QP_STR("\": [0, 1]}")), name, 0, 1);
    assert_one(QP_STR("{\"a\\/b \\\"\\\\\\b\\f\\n\\r\\t\\u00e9 # *&: \xf0\x9f\x98\x80\": [0, 1]}"),
               QP_STR("a/b \"\\\b\f\n\r\t\xc3\xa9 # *&: \xf0\x9f\x98\x80"), 0, 1);
    assert_one(QP_STR("{\"\\ud83d\\ude00a\\\\\\uDBFF\\uDFFF\\\\ud83d\\\\ude00\": [0, 1]}"),
               QP_STR("\xf0\x9f\x98\x80"
                      "a\\\xf4\x8f\xbf\xbf\\ud83d\\ude00"),
               0, 1);
}

static void what_is_not_json_is_refused_with_its_place(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "// a comment\n{\"x\": [0, 1]}", "start any comment with #" },
        { "{/* a comment */ \"x\": [0, 1]}", "line 1, column 2: expected a tensor's name" },
        { "{\"x\": [0, 1], // a comment\n\"y\": [0, 1]}", "start any comment with #" },
        { "{\"x\": [0, 1]\n \"y\": [0, 1]}", "line 2, column 2: expected a comma" },
        { "{\"x\": [0, // a comment\n 1]}", "line 1, column 11: expected a number" },
        { "{\"x\": [0, 1]", "expected a comma or a closing brace" },
        { "{\"x\": [0, 1]}\n{\"y\": [0, 1]}", "line 2, column 1: expected the end" },
        { "{\"\\ud83d\": [0, 1]}", "line 1, column 5: found invalid Unicode" },
        { "{\"caf\xe9\": [0, 1]}", "Save them as UTF-8" },
        { "{\"x\": [\"0\", 1]}", "\"x\" is not two finite numbers" },
        { "{\"x\": [0, 1 2]}", "\"x\" is not two finite numbers" },
    };
    for (size_t i = 0; i < QP_LENGTH(cases); i++)
        assert_refused(qp_str_of(cases[i][0]), QP_ERR_INVALID_RANGES, cases[i][1]);
    assert_refused(QP_STR("\xff\xfe\0\0{\0\0\0}\0\0\0"), QP_ERR_INVALID_RANGES, "is in UTF-32");
}

static void hostile_yaml_is_refused_at_its_first_token(void **state)
{
    (void)state;
    assert_refused(QP_STR("{\"x\": &a [0, 1], \"y\": *a}"), QP_ERR_INVALID_RANGES,
                   "\"x\" is not a pair");
    assert_refused(QP_STR("{\"x\": [*a, !!float 1]}"), QP_ERR_INVALID_RANGES, "not a pair");
    assert_refused(QP_STR("%TAG ! x\n--- {}"), QP_ERR_INVALID_RANGES, "must be a JSON object");
    qp_str deep = qp_concat(ctx, QP_STR("{\"x\": "), run_of('[', 1 << 20));
    assert_refused(deep, QP_ERR_INVALID_RANGES, "\"x\" is not a pair");
    assert_refused(run_of('{', 1 << 20), QP_ERR_INVALID_RANGES, "line 1, column 2");
    ctx->limits[QP_LIMIT_MEMORY_BYTES] = 32 << 20;
    assert_refused(deep, QP_ERR_LIMIT_EXCEEDED, "memory limit");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CODEC_TEST(any_layout_of_json_is_read),
        CODEC_TEST(a_name_may_have_any_length_and_escapes),
        CODEC_TEST(what_is_not_json_is_refused_with_its_place),
        CODEC_TEST(hostile_yaml_is_refused_at_its_first_token),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
