/* Single files: binary and text, SavedModel messages, and other frameworks' formats. */
#include "lib/formats/archive/pack.h"
#include "lib/formats/archive/unpack.h"
#include "tests/support/c/codec.h"

#include <iconv.h>

#define TEXT                                                                                       \
    "node { name: \"x\" op: \"Placeholder\" attr { key: \"dtype\" value { type: DT_FLOAT } } }\n"  \
    "node { name: \"y\" op: \"Scale\" input: \"x\"\n"                                              \
    "  attr { key: \"by\" value { list { i: 16 i: -1 f: 0.5 } } } }\n"

static qp_str as_binary(qp_str bytes)
{
    qp_model model = read_bytes(bytes);
    return write_model(model, model.container, QP_ENCODING_BINARY);
}

static void a_binary_graph_comes_back_byte_for_byte(void **state)
{
    (void)state;
    qp_str with_unknown_field = qp_concat(ctx, fixture("frozen.pb"), QP_STR("\xf8\x07\x2a"));
    assert_bytes(as_binary(with_unknown_field), with_unknown_field);
    assert_bytes(as_binary(fixture("checkpoint/model.meta")), fixture("checkpoint/model.meta"));
}

static void text_keeps_every_value(void **state)
{
    (void)state;
    const char *const paths[] = { "frozen.pb", "checkpoint/model.meta" };
    for (size_t i = 0; i < QP_LENGTH(paths); i++) {
        qp_model model = read_bytes(fixture(paths[i]));
        qp_str text = write_model(model, model.container, QP_ENCODING_TEXT);
        assert_int_equal(read_bytes(text).encoding, QP_ENCODING_TEXT);
        /* The entries of a map may come back in another order. */
        qp_str binary = as_binary(text);
        assert_int_equal(binary.size, fixture(paths[i]).size);
        assert_bytes(write_model(read_bytes(binary), model.container, QP_ENCODING_TEXT), text);
        QP_EACH (node, model.graph->nodes) {
            qp_str value = qp_attr_find(*node, "value");
            assert_true(value.size == 0 || qp_str_contains(binary, value));
        }
    }
}

static void every_spelling_gives_the_same_bytes(void **state)
{
    (void)state;
    qp_str odd = QP_STR("\xef\xbb\xbf# a comment\r\n"
                        "node: [<op: 'Place' \"holder\", name: '\\170';\r\n"
                        "  attr: { value { type: 1 } key: 'd\\x74ype' }>, # another\r\n"
                        "{ name: 'y' input: ['x'] op: 'Scale' device: ''\r\n"
                        "  attr { key: 'by' value { list { f: 5e-1f i: [0x10, -01] } } } }]");
    assert_bytes(as_binary(odd), as_binary(QP_STR(TEXT)));
}

static qp_str encoded(const char *encoding, qp_str text)
{
    size_t room = 4 * text.size;
    char *in = (char *)text.data, *bytes = qp_alloc_raw(ctx, room), *end = bytes;
    iconv_t converter = iconv_open(encoding, "UTF-8");
    assert_int_equal(iconv(converter, &in, &text.size, &end, &room), 0);
    iconv_close(converter);
    return (qp_str){ bytes, (size_t)(end - bytes) };
}

#define MARK "\xef\xbb\xbf"

static void marked_utf16_is_read_in_either_order(void **state)
{
    (void)state;
    /* Each character of the comment is a surrogate pair, so the file's start ends inside one. */
    qp_str text = QP_STR(MARK "# ");
    for (int i = 0; i < 100; i++)
        text = qp_concat(ctx, text, QP_STR("\xf0\x9f\x98\x80"));
    text = qp_concat(ctx, text, QP_STR("\n" TEXT), graph_named("\xe6\xa8\xa1\xf0\x9f\x98\x80"));
    assert_bytes(as_binary(encoded("UTF-16LE", text)), as_binary(text));
    assert_bytes(as_binary(encoded("UTF-16BE", text)), as_binary(text));
    assert_graph(read_files(FILES(FILE_OF("graph", encoded("UTF-16LE", text)))), "x");
}

static void other_encodings_are_named(void **state)
{
    (void)state;
    const char *const encodings[] = { "UTF-16LE", "UTF-16BE", "UTF-32LE", "UTF-32BE" };
    for (size_t i = 0; i < QP_LENGTH(encodings); i++) {
        assert_error(try_bytes(encoded(encodings[i], QP_STR(TEXT))), QP_ERR_INVALID_MODEL,
                     "with no byte order mark. Save it as UTF-8");
        if (i >= 2)
            assert_error(try_bytes(encoded(encodings[i], QP_STR(MARK TEXT))), QP_ERR_INVALID_MODEL,
                         "the model is in UTF-32");
    }
    qp_str half_a_pair =
        qp_concat(ctx, encoded("UTF-16LE", QP_STR(MARK TEXT)), QP_STR("\0\xdc \0"));
    assert_error(try_bytes(half_a_pair), QP_ERR_INVALID_MODEL, "is not valid UTF-16");
    /* Files beside the graph may start with any bytes. */
    assert_graph(read_files(FILES(FILE_OF("a", half_a_pair), FILE_OF("b", QP_STR(TEXT)))), "x");
}

static void errors_say_where(void **state)
{
    (void)state;
    assert_error(try_bytes(QP_STR("node {\n  nam: 'x' }")), QP_ERR_INVALID_MODEL,
                 "line 2, column 3");
    assert_error(try_bytes(qp_str_head(fixture("frozen.pb"), 10)), QP_ERR_INVALID_MODEL,
                 "byte 0: the model is truncated");
    const char *const integers[] = { "", "08", "0x", "1.5", "2147483648", "18446744073709551617" };
    for (size_t i = 0; i < QP_LENGTH(integers); i++)
        assert_error(try_bytes(qp_format(ctx, "node {} version: %s;", integers[i])),
                     QP_ERR_INVALID_MODEL, "column 18: expected an integer that fits");
    assert_error(try_bytes((qp_str){ 0 }), QP_ERR_INVALID_MODEL, "empty");
    assert_error(try_files(FILES(FILE_OF("a/graph.pbtxt", QP_STR("node { 1")))),
                 QP_ERR_INVALID_MODEL, "\"a/graph.pbtxt\": line 1");
}

static void deep_nesting_is_refused_in_both_encodings(void **state)
{
    (void)state;
    qp_str text = QP_STR("");
    for (int i = 0; i < 20; i++)
        text = qp_format(ctx, "attr { key: 'a' value { func { %s } } }", text.data);
    text = qp_format(ctx, "node { name: 'x' op: 'X' %s }", text.data);
    qp_str binary = as_binary(text);
    ctx->limits[QP_LIMIT_NESTING] = 50;
    assert_error(try_bytes(text), QP_ERR_LIMIT_EXCEEDED, "nesting limit of 50");
    assert_error(try_bytes(binary), QP_ERR_LIMIT_EXCEEDED, "nesting limit of 50");
}

static void foreign_files_are_named_with_advice(void **state)
{
    (void)state;
    const struct {
        qp_str bytes;
        const char *name, *advice;
    } cases[] = {
        { QP_STR("\x08\x08\x12\x07pytorch\x1a\x03"
                 "2.1\x3a\x02\x0a\x00"),
          "ONNX", "mode=tflite" },
        { QP_STR("\x08\x03\x3a\xff\x7f\x0a"), "ONNX", "mode=tflite" },
        { QP_STR("\x1c\0\0\0TFL3\x14\0"), "TFLite", "mode=tflite" },
        { QP_STR("\x89HDF\r\n\x1a\n\0\0"), "HDF5", "model.export" },
        { QP_STR("\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9"), "PyTorch", "torch.onnx.export" },
        { QP_STR("\x40\0\0\0\0\0\0\0{\"w\":"), "safetensors", "SavedModel" },
        { QP_STR("\xef\xbb\xbfversion https://git-lfs.github.com/spec/v1\r\n"), "Git LFS",
          "git lfs pull" },
        { QP_STR("\n\n<!DOCTYPE html>"), "HTML", "raw file" },
        { QP_STR("\3757zXZ\0"), "xz", "tar.gz" },
        { fixture("checkpoint/model.index"), "index", "prefix" },
        { archive_of("zip", FILES(FILE_OF("config.json", QP_STR("{}")),
                                  FILE_OF("model.weights.h5", QP_STR("\x89HDF\r\n")))),
          ".keras", "model.export" },
        { archive_of("zip", FILES(FILE_OF("net/data.pkl", QP_STR("\x80\x02")),
                                  FILE_OF("net/data/0", QP_STR("\x08\x01 weights")))),
          "PyTorch", "torch.onnx.export" },
        { archive_of("ustar", FILES(FILE_OF("MLmodel", QP_STR("a: b")),
                                    FILE_OF("m.tflite", QP_STR("\x1c\0\0\0TFL3\x14\0")))),
          "\"m.tflite\" is a TFLite", "mode=tflite" },
    };
    for (size_t i = 0; i < QP_LENGTH(cases); i++) {
        assert_error(try_bytes(cases[i].bytes), QP_ERR_UNSUPPORTED_FORMAT, cases[i].name);
        assert_error(try_bytes(gzip_of(cases[i].bytes)), QP_ERR_UNSUPPORTED_FORMAT,
                     cases[i].advice);
    }
}

static void other_files_are_told_that_they_are_no_model(void **state)
{
    (void)state;
    static const char *const files[] = { "Dear reader,\n", "a,b,c\n1,2,3\n",
                                         "version: '3'\nservices: {}\n", "%PDF-1.7\n\1\2",
                                         "\x89PNG\r\n\x1a\n" };
    for (size_t i = 0; i < QP_LENGTH(files); i++) {
        assert_error(try_bytes(qp_str_of(files[i])), QP_ERR_INVALID_MODEL,
                     "not a TensorFlow model");
        assert_true(qp_str_contains(ctx->remedy.text, QP_STR("SavedModel")));
    }
    assert_error(try_bytes(QP_STR("nod { name: 'x' op: 'X' }")), QP_ERR_INVALID_MODEL,
                 "line 1, column 1");
}

static void a_saved_model_of_tensorflow_2_needs_a_signature(void **state)
{
    (void)state;
#define GRAPH "meta_graphs { graph_def { node { name: 'saver_filename' op: 'Placeholder' } } "
    qp_model_request source = { .upload.bytes = QP_STR(GRAPH "object_graph_def { nodes {} } }"),
                                .needs_signature = true };
    assert_error(try_source(source), QP_ERR_NO_OUTPUTS, "model.export");
    /* In 1.x the graph is the model, whose outputs can be guessed. */
    source.upload.bytes = QP_STR(GRAPH "}");
    assert_graph(read_source(source), "saver_filename");
#undef GRAPH
}

static void a_node_may_be_named_like_a_format(void **state)
{
    (void)state;
    assert_graph(read_bytes(as_binary(graph_named("TFL3"))), "TFL3");
}

#define TAGGED(tags, node, more)                                                                   \
    "meta_graphs { meta_info_def { tags: [" tags "] } graph_def { node { name: '" node             \
    "' op: 'Placeholder' } } " more " }"
#define SIGNATURE(name)                                                                            \
    "signature_def { key: '" name "' value { method_name: 'guess' outputs { key: 'out' value { "   \
    "name: 'a:0' dtype: DT_FLOAT tensor_shape { dim { size: -1 } } } } } }"

static void tags_choose_the_graph(void **state)
{
    (void)state;
    qp_model_request source = { .upload.bytes = QP_STR(TAGGED("'serve', 'gpu'", "a", "")
                                                           TAGGED("'serve'", "b", "")) };
    assert_graph(read_source(source), "b");
    source.tags = QP_STR("gpu, serve");
    assert_graph(read_source(source), "a");
    source.tags = QP_STR("gpu");
    assert_error(try_source(source), QP_ERR_INVALID_OPTION, "it has \"serve,gpu\", \"serve\"");
    source.tags = ctx->remedy.options[0].value;
    assert_graph(read_source(source), "a");

    assert_graph(read_bytes(QP_STR(TAGGED("'train'", "a", ""))), "a");
    assert_error(try_bytes(QP_STR(TAGGED("'train'", "a", "") TAGGED("'eval'", "b", ""))),
                 QP_ERR_INVALID_OPTION, "one of \"train\", \"eval\"");
}

static void a_signature_is_chosen_or_asked_for(void **state)
{
    (void)state;
    qp_model_request source = { .upload.bytes = QP_STR(
                                    TAGGED("'serve'", "a", SIGNATURE("two") SIGNATURE("one"))) };
    assert_int_equal(read_source(source).graph->signature.name.size, 0);
    source.needs_signature = true;
    assert_error(try_source(source), QP_ERR_INVALID_OPTION, "one of \"one\", \"two\"");
    source.signature = ctx->remedy.options[0].value;
    assert_bytes(read_source(source).graph->signature.name, QP_STR("one"));
    source.signature = QP_STR("two");
    assert_bytes(read_source(source).graph->signature.name, QP_STR("two"));
    source.signature = QP_STR("three");
    assert_error(try_source(source), QP_ERR_INVALID_OPTION, "no \"three\"");
}

static void a_written_saved_model_keeps_its_names_and_extra_assets(void **state)
{
    (void)state;
    qp_model model = read_files(
        FILES(FILE_OF("m/saved_model.pbtxt", QP_STR(TAGGED("'edge'", "a", SIGNATURE("go")))),
              FILE_OF("m/assets.extra/warmup", QP_STR("requests")),
              FILE_OF("m/assets.extra/../../outside", QP_STR("text"))));
    for (qp_encoding e = QP_ENCODING_BINARY; e <= QP_ENCODING_TEXT; e++) {
        qp_str packed = write_model(model, QP_CONTAINER_SAVEDMODEL, e);
        assert_bytes(qp_str_head(qp_str_from(packed, 4), 4), QP_STR("\0\0\0\0")); /* gzip's time */
        qp_model again =
            read_source((qp_model_request){ .upload.bytes = packed, .tags = QP_STR("edge") });
        const qp_signature *signature = &again.graph->signature;
        assert_int_equal(again.encoding, e);
        assert_bytes(signature->name, QP_STR("go"));
        assert_bytes(signature->outputs.items[0].key, QP_STR("out"));
        assert_int_equal(signature->outputs.items[0].shape.dims[0], -1);
        assert_bytes(write_model(again, QP_CONTAINER_SAVEDMODEL, e), packed);

        qp_files files = opened(packed).files;
        assert_int_equal(files.count, 2);
        assert_bytes(files.items[0].path, QP_STR("assets.extra/warmup"));
        assert_bytes(files.items[0].bytes, QP_STR("requests"));
    }
}

static void no_size_of_the_first_node_spells_another_format(void **state)
{
    (void)state;
    for (int size = 1; size < 300; size++) {
        const char *name = qp_format(ctx, "%0*d", size, 0).data;
        qp_model model = read_bytes(graph_named(name));
        assert_graph(read_bytes(write_model(model, QP_CONTAINER_GRAPHDEF, QP_ENCODING_BINARY)),
                     name);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CODEC_TEST(no_size_of_the_first_node_spells_another_format),
        CODEC_TEST(a_binary_graph_comes_back_byte_for_byte),
        CODEC_TEST(text_keeps_every_value),
        CODEC_TEST(every_spelling_gives_the_same_bytes),
        CODEC_TEST(marked_utf16_is_read_in_either_order),
        CODEC_TEST(other_encodings_are_named),
        CODEC_TEST(errors_say_where),
        CODEC_TEST(deep_nesting_is_refused_in_both_encodings),
        CODEC_TEST(foreign_files_are_named_with_advice),
        CODEC_TEST(other_files_are_told_that_they_are_no_model),
        CODEC_TEST(a_saved_model_of_tensorflow_2_needs_a_signature),
        CODEC_TEST(a_node_may_be_named_like_a_format),
        CODEC_TEST(tags_choose_the_graph),
        CODEC_TEST(a_signature_is_chosen_or_asked_for),
        CODEC_TEST(a_written_saved_model_keeps_its_names_and_extra_assets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
