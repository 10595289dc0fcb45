/* The checkpoint in tests/models holds the values that its frozen graph does. */
#include "lib/tensorflow/codec/checkpoint/crc32c.h"
#include "tests/support/c/codec.h"

enum { META, INDEX, DATA };

static qp_files checkpoint_files(void)
{
    const char *const paths[] = { "checkpoint/model.meta", "checkpoint/model.index",
                                  "checkpoint/model.data-00000-of-00001" };
    qp_files files = { 0 };
    for (size_t i = 0; i < QP_LENGTH(paths); i++) {
        qp_str bytes = fixture(paths[i]);
        qp_push(ctx, &files, FILE_OF(paths[i], bytes));
    }
    return files;
}

typedef struct lookup {
    qp_checkpoint checkpoint;
    const char *key;
    qp_value value;
    bool found;
    qp_error error;
} lookup;

static void read_step(qp_ctx *context, void *argument)
{
    lookup *l = argument;
    l->found = l->checkpoint.read(context, l->checkpoint.state, qp_str_of(l->key), &l->value);
}

static lookup look_up(qp_files files, const char *key)
{
    lookup l = { .checkpoint = read_files(files).graph->checkpoint, .key = key };
    if (qp_try(ctx, read_step, &l) != QP_OK)
        l.error = ctx->error;
    return l;
}

static qp_str frozen_value(const char *name)
{
    qp_value value;
    const qp_node *node = qp_graph_find(read_bytes(fixture("frozen.pb")).graph, qp_str_of(name));
    assert_true(qp_constant_value(ctx, node, &value));
    return value.data;
}

static void a_value_is_read_in_place(void **state)
{
    (void)state;
    qp_files files = checkpoint_files();
    qp_value value = look_up(files, "conv/weights").value;
    assert_int_equal(value.dtype, QP_FLOAT32);
    assert_int_equal(value.shape.rank, 4);
    assert_bytes(value.data, frozen_value("conv/weights"));
    qp_str shard = files.items[DATA].bytes;
    assert_ptr_equal(value.data.data, shard.data + offset_of(shard, value.data));
    assert_false(look_up(files, "conv").found);
    assert_false(look_up(files, "").found);
}

static void partitions_come_whole(void **state)
{
    (void)state;
    qp_value value = look_up(checkpoint_files(), "dense/weights").value;
    assert_int_equal(value.shape.dims[0], 64);
    assert_bytes(value.data, qp_concat(ctx, frozen_value("dense/weights/part_0"),
                                       frozen_value("dense/weights/part_1")));
}

static void a_changed_value_fails_its_checksum_and_spares_the_others(void **state)
{
    (void)state;
    qp_files files = checkpoint_files();
    qp_str *shard = &files.items[DATA].bytes;
    *shard = flipped(*shard, offset_of(*shard, frozen_value("dense/weights/part_1")));
    assert_error(look_up(files, "dense/weights").error, QP_ERR_INVALID_MODEL,
                 "checksum of \"dense/weights\"");
    assert_bytes(look_up(files, "dense/biases").value.data, frozen_value("dense/biases"));
}

static void no_changed_byte_of_the_index_gives_a_wrong_value(void **state)
{
    (void)state;
    qp_files files = checkpoint_files();
    qp_str index = files.items[INDEX].bytes, right = look_up(files, "dense/weights").value.data;
    for (size_t i = 0; i < index.size; i++) {
        files.items[INDEX].bytes = flipped(index, i);
        lookup l = look_up(files, "dense/weights");
        if (l.error.code)
            assert_error(l.error, QP_ERR_INVALID_MODEL, "index is damaged");
        else
            assert_bytes(l.value.data, right);
    }
}

static void add_varint(qp_buffer *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        qp_push(ctx, out, (char)(value | 0x80));
    qp_push(ctx, out, (char)value);
}

/* Returns the block's handle. Compressed, it is one run of new bytes. */
static qp_str add_block(qp_buffer *table, qp_str content, bool compressed)
{
    qp_buffer handle = { 0 };
    size_t start = table->count;
    if (compressed) {
        const char run[] = { (char)0xf4, (char)(content.size - 1),
                             (char)((content.size - 1) >> 8) };
        add_varint(table, content.size);
        qp_buffer_add(ctx, table, (qp_str){ run, sizeof run });
    }
    qp_buffer_add(ctx, table, content);
    add_varint(&handle, start);
    add_varint(&handle, table->count - start);
    qp_push(ctx, table, (char)compressed);
    uint32_t sum = qp_crc32c_mask(
        qp_crc32c_extend(qp_crc32c_new(ctx), 0, qp_str_from(qp_buffer_str(table), start)));
    qp_buffer_add(ctx, table, (qp_str){ (const char *)&sum, sizeof sum });
    return qp_buffer_str(&handle);
}

static qp_str table_of(qp_str block, bool compressed)
{
    qp_buffer table = { 0 };
    qp_str handle = add_block(&table, block, compressed);
    qp_str index = qp_concat(ctx, QP_STR("\0\0"), (qp_str){ &(char){ (char)handle.size }, 1 },
                             handle, QP_STR("\0\0\0\0"));
    handle = add_block(&table, index, compressed);
    qp_str padding = { qp_alloc(ctx, 38, 1), 38 - handle.size };
    return qp_concat(ctx, qp_buffer_str(&table), QP_STR("\0\0"), handle, padding,
                     QP_STR("\x57\xfb\x80\x8b\x24\x75\x47\xdb"));
}

/* The footer's first number is where the data ends. */
static qp_str data_block(qp_str index)
{
    qp_str footer = qp_str_from(index, index.size - 48);
    uint64_t end = 0;
    assert_true(qp_wire_varint(&footer, &end));
    return qp_str_head(index, end - 5);
}

static void an_index_may_be_compressed(void **state)
{
    (void)state;
    qp_files files = checkpoint_files();
    files.items[INDEX].bytes = table_of(data_block(files.items[INDEX].bytes), true);
    assert_bytes(look_up(files, "conv/weights").value.data, frozen_value("conv/weights"));
    /* The run of an empty block claims 65,536 bytes. */
    files.items[INDEX].bytes = table_of(QP_STR(""), true);
    assert_error(look_up(files, "conv/weights").error, QP_ERR_INVALID_MODEL,
                 "cannot be decompressed");
}

static void wrong_entries_behind_right_checksums_give_no_wrong_bytes(void **state)
{
    (void)state;
    qp_files files = checkpoint_files();
    qp_str block = qp_concat(ctx, data_block(files.items[INDEX].bytes));
    qp_str right = look_up(files, "dense/weights").value.data;
    files.items[META].bytes = graph_named("x");
    size_t refused = 0;
    for (size_t i = 0; i < block.size * 8; i++) {
        char *byte = (char *)block.data + i / 8, before = *byte;
        *byte = (char)(before ^ 1 << i % 8);
        files.items[INDEX].bytes = table_of(block, false);
        *byte = before;
        lookup l = look_up(files, "dense/weights");
        if (l.found)
            assert_bytes(l.value.data, right);
        refused += l.error.code != QP_OK;
    }
    assert_true(refused > 0);
}

static void a_shard_that_is_short_or_a_pointer_or_missing_is_named(void **state)
{
    (void)state;
    qp_files files = checkpoint_files();
    files.items[DATA].bytes.size /= 2;
    assert_error(look_up(files, "dense/weights").error, QP_ERR_INVALID_MODEL,
                 "00001\" is truncated");
    files.items[DATA].bytes = QP_STR("version https://git-lfs.github.com/spec/v1\n");
    assert_error(look_up(files, "dense/weights").error, QP_ERR_UNSUPPORTED_FORMAT, "Git LFS");
    files.count--;
    assert_error(look_up(files, "dense/weights").error, QP_ERR_MISSING_VARIABLES,
                 "\"checkpoint/model.data-00000-of-00001\"");
}

static void values_with_no_index_are_named(void **state)
{
    (void)state;
    qp_files files = checkpoint_files();
    qp_file old = FILE_OF("checkpoint/model", files.items[INDEX].bytes);
    assert_error(look_up(FILES(files.items[META], files.items[DATA]), "conv/weights").error,
                 QP_ERR_MISSING_VARIABLES, ".index file is missing");
    assert_error(look_up(FILES(files.items[META], old), "conv/weights").error,
                 QP_ERR_UNSUPPORTED_FORMAT, "V1");
}

static void the_checksum_is_crc32c_however_the_bytes_are_split(void **state)
{
    (void)state;
    const qp_crc32c *crc = qp_crc32c_new(ctx);
    qp_str text = QP_STR("123456789");
    for (size_t i = 0; i <= text.size; i++) {
        uint32_t first = qp_crc32c_extend(crc, 0, qp_str_head(text, i));
        assert_int_equal(qp_crc32c_extend(crc, first, qp_str_from(text, i)), 0xe3069283);
    }
}

static void the_fast_checksum_is_the_portable_one(void **state)
{
    (void)state;
    const qp_crc32c *crc = qp_crc32c_new(ctx);
    char data[70];
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (char)(i * i * 37);
    for (qp_str bytes = { data + 3, 0 }; bytes.size <= sizeof data - 3; bytes.size++)
        assert_int_equal(qp_crc32c_extend(crc, 7, bytes), qp_crc32c_extend_portably(crc, 7, bytes));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CODEC_TEST(the_fast_checksum_is_the_portable_one),
        CODEC_TEST(a_value_is_read_in_place),
        CODEC_TEST(partitions_come_whole),
        CODEC_TEST(a_changed_value_fails_its_checksum_and_spares_the_others),
        CODEC_TEST(no_changed_byte_of_the_index_gives_a_wrong_value),
        CODEC_TEST(an_index_may_be_compressed),
        CODEC_TEST(wrong_entries_behind_right_checksums_give_no_wrong_bytes),
        CODEC_TEST(a_shard_that_is_short_or_a_pointer_or_missing_is_named),
        CODEC_TEST(values_with_no_index_are_named),
        CODEC_TEST(the_checksum_is_crc32c_however_the_bytes_are_split),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
