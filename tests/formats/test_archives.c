/* gzip, tar and zip, and finding the model among their files. */
#include "lib/formats/archive/pack.h"
#include "lib/formats/archive/unpack.h"
#include "lib/formats/identify.h"
#include "tests/support/c/codec.h"

static const char *const formats[] = { "ustar", "gnutar", "pax", "zip" };

static qp_files saved_model_in(const char *folder)
{
    const char *const names[] = { "fingerprint.pb", "saved_model.pb", "variables/variables.index",
                                  "variables/variables.data-00000-of-00001" };
    qp_files files = { 0 };
    for (size_t i = 0; i < QP_LENGTH(names); i++) {
        qp_str bytes = fixture(qp_format(ctx, "saved_model/%s", names[i]).data);
        qp_push(ctx, &files, (qp_file){ qp_format(ctx, "%s%s", folder, names[i]), bytes });
    }
    return files;
}

static void assert_has_values(qp_model model)
{
    const qp_checkpoint *checkpoint = &model.graph->checkpoint;
    qp_value value = { 0 };
    assert_int_equal(model.container, QP_CONTAINER_SAVEDMODEL);
    assert_true(
        checkpoint->read &&
        checkpoint->read(ctx, checkpoint->state, QP_STR("_CHECKPOINTABLE_OBJECT_GRAPH"), &value));
    assert_true(qp_str_contains(value.data, QP_STR("conv/weights")));
}

static void a_saved_model_is_found_in_any_archive_under_any_folders(void **state)
{
    (void)state;
    const char *const folders[] = { "", "./", "/home/a b/export/17/",
                                    "../m\xc3\xb6\x64\xe6\xa8\xa1/", "out\\model\\" };
    for (size_t f = 0; f < QP_LENGTH(formats); f++) {
        for (size_t i = 0; i < QP_LENGTH(folders); i++) {
            qp_str archive = archive_of(formats[f], saved_model_in(folders[i]));
            assert_has_values(read_bytes(archive));
            assert_has_values(read_bytes(gzip_of(archive)));
        }
    }
    assert_int_equal(ctx->warnings.count, 0);
}

static void litter_is_left_out(void **state)
{
    (void)state;
    qp_files files = saved_model_in("m/");
    const char *const litter[] = { "__MACOSX/m/saved_model.pb", "m/._saved_model.pb", "m/.DS_Store",
                                   "m/.ipynb_checkpoints/saved_model.pb" };
    for (size_t i = 0; i < QP_LENGTH(litter); i++)
        qp_push(ctx, &files, FILE_OF(litter[i], graph_named("litter")));
    assert_has_values(read_files(files));
    assert_has_values(read_bytes(archive_of("zip", files)));
    assert_int_equal(ctx->warnings.count, 0);
}

static void a_plain_tar_is_not_copied(void **state)
{
    (void)state;
    qp_str tar = archive_of("ustar", FILES(FILE_OF("a", fixture("frozen.pb"))));
    assert_ptr_equal(opened(tar).files.items[0].bytes.data, tar.data + 512);
}

static void gzip_may_have_several_members_and_padding(void **state)
{
    (void)state;
    qp_str graph = fixture("frozen.pb");
    qp_str packed = qp_concat(ctx, gzip_of(qp_str_head(graph, 1000)),
                              gzip_of(qp_str_from(graph, 1000)), QP_STR("\0\0\0\0\0"));
    assert_bytes(opened(packed).bytes, graph);
}

static void archives_may_nest_a_little(void **state)
{
    (void)state;
    qp_str inner = gzip_of(archive_of("pax", saved_model_in("")));
    qp_str outer = archive_of("zip", FILES(FILE_OF("model.tar.gz", inner)));
    assert_has_values(read_bytes(outer));
    assert_error(try_bytes(gzip_of(gzip_of(gzip_of(outer)))), QP_ERR_LIMIT_EXCEEDED, "4 archives");
}

static void damage_is_found(void **state)
{
    (void)state;
    qp_files files = FILES(FILE_OF("graph.pb", fixture("frozen.pb")));
    qp_str tar = archive_of("ustar", files), zip = archive_of("zip", files);
    const qp_str whole[] = { tar, zip, gzip_of(tar), gzip_of(fixture("frozen.pb")) };
    for (size_t i = 0; i < QP_LENGTH(whole); i++) {
        assert_error(try_bytes(qp_str_head(whole[i], whole[i].size / 2)), QP_ERR_INVALID_MODEL,
                     "truncated");
        /* A tar has a checksum of its headers only. */
        assert_error(try_bytes(flipped(whole[i], i ? whole[i].size / 2 : 0)), QP_ERR_INVALID_MODEL,
                     "damaged");
    }
    assert_error(try_bytes(flipped(whole[2], whole[2].size - 6)), QP_ERR_INVALID_MODEL,
                 "gzip file is damaged");
}

static void an_encrypted_zip_is_named(void **state)
{
    (void)state;
    qp_str zip = archive_of("zip", FILES(FILE_OF("graph", graph_named("a"))));
    zip = flipped(flipped(zip, 6), offset_of(zip, QP_STR("PK\1\2")) + 8);
    assert_error(try_bytes(zip), QP_ERR_UNSUPPORTED_FORMAT, "encrypted");
}

static qp_str zeroes(size_t size)
{
    return (qp_str){ qp_alloc(ctx, size, 1), size };
}

/* Many gzip members in a row make a large file in no time. */
static qp_str repeated(qp_str first, qp_str member, int times)
{
    qp_buffer bytes = { 0 };
    qp_buffer_add(ctx, &bytes, first);
    while (times--)
        qp_buffer_add(ctx, &bytes, member);
    return qp_buffer_str(&bytes);
}

static void bombs_are_refused_without_taking_their_memory(void **state)
{
    (void)state;
    qp_str megabyte = zeroes(1 << 20), member = gzip_of(megabyte);
    qp_str zip =
        archive_of("zip", FILES(FILE_OF("a", zeroes(5 << 20)), FILE_OF("b", zeroes(5 << 20))));
    qp_str tar = gzip_of(archive_of("ustar", FILES(FILE_OF("a", zeroes(9 << 20)))));
    qp_str graph = repeated(gzip_of(fixture("frozen.pb")), member, 9);
    qp_str padded = repeated(gzip_of(archive_of("ustar", saved_model_in(""))), member, 9);
    qp_str huge = repeated(member, member, 5000), large = repeated(member, member, 100);
    /* It is damaged past the limit, where reading has stopped. */
    qp_str damaged = qp_concat(ctx, repeated(member, member, 9), QP_STR("??"), member);
    ctx->limits[QP_LIMIT_MEMORY_BYTES] = ctx->arena.held + (4 << 20);

    assert_error(try_bytes(large), QP_ERR_LIMIT_EXCEEDED, "memory limit");
    ctx->limits[QP_LIMIT_UNPACKED_BYTES] = 8 << 20;
    const qp_str bombs[] = { zip, tar, graph, padded, huge, damaged };
    for (size_t i = 0; i < QP_LENGTH(bombs); i++)
        assert_error(try_bytes(bombs[i]), QP_ERR_TOO_LARGE, "limit of 8388608 bytes");
}

static void a_dense_start_does_not_condemn_a_file_under_the_limit(void **state)
{
    (void)state;
    qp_str tar = gzip_of(archive_of("ustar", saved_model_in("")));
    qp_str dense = repeated(tar, gzip_of(zeroes(1 << 20)), 130);
    ctx->limits[QP_LIMIT_UNPACKED_BYTES] = 140 << 20;
    assert_has_values(read_bytes(qp_concat(ctx, dense, zeroes(dense.size))));
}

static void what_is_packed_unpacks_at_any_size_and_name(void **state)
{
    (void)state;
    const size_t sizes[] = { 0, 1, 1 << 20, 5 << 20 };
    qp_buffer noise = { 0 };
    for (uint64_t seed = 1; noise.count < 5 << 20; seed = seed * 6364136223846793005U + 1)
        qp_push(ctx, &noise, (char)(seed >> 56));
    for (size_t i = 0; i < QP_LENGTH(sizes); i++) {
        qp_member member = { .path = qp_format(ctx, "\xc3\xb6/%0*d", (int)i * 100, 0) };
        qp_rope_add(ctx, &member.content, (qp_str){ noise.items, sizes[i] });
        qp_rope packed = qp_pack(ctx, (qp_members){ &member, 1, 1 });
        qp_strs pieces = qp_rope_pieces(ctx, &packed);
        qp_str bytes = qp_str_join(ctx, pieces.items, pieces.count);
        qp_file file = opened(bytes).files.items[0];
        assert_bytes(file.path, member.path);
        assert_bytes(file.bytes, (qp_str){ noise.items, sizes[i] });
    }
}

static void the_limit_is_exact_and_counts_all_layers(void **state)
{
    (void)state;
    qp_str graph = fixture("frozen.pb"), once = gzip_of(graph);
    ctx->limits[QP_LIMIT_UNPACKED_BYTES] = graph.size;
    assert_int_equal(try_bytes(once).code, QP_OK);
    assert_error(try_bytes(gzip_of(once)), QP_ERR_TOO_LARGE, "--max-unpacked");
    ctx->limits[QP_LIMIT_UNPACKED_BYTES]--;
    assert_error(try_bytes(once), QP_ERR_TOO_LARGE, "--max-unpacked");
}

static void a_link_or_a_pointer_in_place_of_the_graph_is_named(void **state)
{
    (void)state;
    qp_files files = saved_model_in("");
    files.items[1].bytes = (qp_str){ 0 };
    assert_error(try_bytes(archive_of("pax", files)), QP_ERR_INVALID_MODEL,
                 "\"saved_model.pb\" is a link");
    files.items[1].bytes = QP_STR("version https://git-lfs.github.com/spec/v1\n");
    assert_error(try_files(files), QP_ERR_UNSUPPORTED_FORMAT, "\"saved_model.pb\" is a Git LFS");
}

static void the_highest_version_is_taken_and_other_choices_are_refused(void **state)
{
    (void)state;
    qp_files files = FILES(FILE_OF("m/9/saved_model.pb", graph_named("nine")),
                           FILE_OF("m/10/saved_model.pb", graph_named("ten")));
    assert_graph(read_files(files), "ten");
    assert_warned("model_chosen", "not \"m/9/saved_model.pb\"");
    files.items[0].path = QP_STR("net9/saved_model.pb");
    files.items[1].path = QP_STR("net10/saved_model.pb");
    assert_error(try_files(files), QP_ERR_INVALID_MODEL, "several SavedModels");
}

static void the_newest_checkpoint_is_taken(void **state)
{
    (void)state;
    qp_str index = fixture("checkpoint/model.index");
    qp_files files = FILES(
        FILE_OF("m-900.index", index), FILE_OF("m-900.meta", graph_named("early")),
        FILE_OF("m-1000.index", index), FILE_OF("m-1000.meta.gz", gzip_of(graph_named("late"))),
        FILE_OF("checkpoint", QP_STR("model_checkpoint_path: \"C:\\\\runs\\\\m-900\"\r\n")));
    assert_graph(read_files(files), "early");
    files.items[4].bytes = QP_STR("m\0o\0d\0e\0l\0");
    assert_error(try_files(files), QP_ERR_INVALID_MODEL, "\"checkpoint\" has NUL bytes");
    files.count--;
    qp_model model = read_files(files);
    assert_graph(model, "late");
    assert_int_equal(model.container, QP_CONTAINER_CHECKPOINT);
    assert_warned("checkpoint_chosen", "\"m-1000.index\", and not \"m-900.index\"");
    files.items[0].path = QP_STR("best.index");
    assert_error(try_files(files), QP_ERR_INVALID_MODEL, "several checkpoints");
}

static void a_checkpoint_goes_with_the_one_graph_beside_it(void **state)
{
    (void)state;
    qp_files files = FILES(FILE_OF("model.index", fixture("checkpoint/model.index")),
                           FILE_OF("notes.yaml", QP_STR("version: 2")),
                           FILE_OF("eval.pbtxt", graph_named("eval")),
                           FILE_OF("train.pbtxt", graph_named("train")));
    assert_error(try_files(files), QP_ERR_INVALID_MODEL, "several graphs");
    files.count = 3;
    assert_graph(read_files(files), "eval");
    assert_int_equal(read_files(files).container, QP_CONTAINER_CHECKPOINT);
    files.count = 1;
    assert_error(try_files(files), QP_ERR_INVALID_MODEL, "\"model\" comes with no graph");
}

static void an_archive_with_no_model_lists_its_files(void **state)
{
    (void)state;
    assert_error(try_bytes(archive_of("zip", FILES(FILE_OF("labels.txt", QP_STR("cat"))))),
                 QP_ERR_INVALID_MODEL, "\"labels.txt\"");
    assert_error(try_bytes(archive_of("zip", (qp_files){ 0 })), QP_ERR_INVALID_MODEL, "none");
}

static void a_format_is_told_under_any_packing_with_no_reader(void **state)
{
    (void)state;
    const qp_str models[] = { [QP_FILE_OTHER] = fixture("frozen.pb"),
                              [QP_FILE_ONNX] = QP_STR("\x08\x08\x3a\x02\x0a\x00"),
                              [QP_FILE_TFLITE] = QP_STR("\x1c\0\0\0TFL3\x14\0") };
    for (size_t kind = 0; kind < QP_LENGTH(models); kind++) {
        qp_str tar =
            archive_of("pax", FILES(FILE_OF("m", models[kind]), FILE_OF("n", QP_STR("a"))));
        const qp_str packings[] = { models[kind], gzip_of(models[kind]), tar,
                                    archive_of("zip", FILES(FILE_OF("m.tgz", gzip_of(tar)))) };
        for (size_t i = 0; i < QP_LENGTH(packings); i++) {
            qp_upload upload = opened(packings[i]);
            qp_identity found = qp_identify(ctx, &upload);
            assert_int_equal(found.kind, kind);
            if (kind)
                assert_bytes(found.file.bytes, models[kind]);
        }
    }
}

static void a_graph_is_not_taken_for_json_or_for_a_file_beside_it(void **state)
{
    (void)state;
    /* Its one node has 123 bytes. */
    qp_str graph = qp_format(ctx, "\n{\nv%0118d\x12\x01X", 0);
    assert_int_equal(read_bytes(graph).graph->nodes.count, 1);
    qp_files files = saved_model_in("");
    qp_push(ctx, &files, FILE_OF("m", qp_concat(ctx, QP_STR("\x1c\0\0\0TFL3"), zeroes(1 << 20))));
    qp_push(ctx, &files, FILE_OF("model.json", QP_STR("{}")));
    assert_has_values(read_files(files));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CODEC_TEST(a_saved_model_is_found_in_any_archive_under_any_folders),
        CODEC_TEST(litter_is_left_out),
        CODEC_TEST(a_plain_tar_is_not_copied),
        CODEC_TEST(gzip_may_have_several_members_and_padding),
        CODEC_TEST(archives_may_nest_a_little),
        CODEC_TEST(damage_is_found),
        CODEC_TEST(an_encrypted_zip_is_named),
        CODEC_TEST(bombs_are_refused_without_taking_their_memory),
        CODEC_TEST(a_dense_start_does_not_condemn_a_file_under_the_limit),
        CODEC_TEST(what_is_packed_unpacks_at_any_size_and_name),
        CODEC_TEST(the_limit_is_exact_and_counts_all_layers),
        CODEC_TEST(a_link_or_a_pointer_in_place_of_the_graph_is_named),
        CODEC_TEST(the_highest_version_is_taken_and_other_choices_are_refused),
        CODEC_TEST(the_newest_checkpoint_is_taken),
        CODEC_TEST(a_checkpoint_goes_with_the_one_graph_beside_it),
        CODEC_TEST(an_archive_with_no_model_lists_its_files),
        CODEC_TEST(a_format_is_told_under_any_packing_with_no_reader),
        CODEC_TEST(a_graph_is_not_taken_for_json_or_for_a_file_beside_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
