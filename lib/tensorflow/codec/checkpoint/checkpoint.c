/* The index maps a key to a BundleEntryProto, which says where the value's bytes are. That of a
 * partitioned variable lists slices, and each slice has an entry under a key of its own. */
#include "lib/tensorflow/codec/checkpoint/checkpoint.h"

#include "lib/tensorflow/codec/checkpoint/sorted_table.h"
#include "lib/tensorflow/codec/fields.h"

#include <inttypes.h>

enum { SLICE_EXTENT = 1 };
enum { EXTENT_START = 1, EXTENT_LENGTH };
enum { WHOLE_AXIS = -1 };

typedef struct bundle {
    qp_ctx *ctx;
    qp_files files;
    const qp_file *index;
    const qp_crc32c *crc; /* NULL until the index is read */
    qp_map entries;
    uint64_t shard_count;
    qp_str key; /* of the value being read */
} bundle;

typedef struct slice {
    int64_t starts[QP_MAX_RANK];
    qp_value value;
} slice;

qp_str qp_checkpoint_prefix(const qp_file *index)
{
    return qp_str_head(index->path, index->path.size - strlen(".index"));
}

static _Noreturn void fail_entry(const bundle *b, const char *cause)
{
    qp_fail_with_remedy(b->ctx, QP_ERR_INVALID_MODEL, QP_ADVICE("Save the checkpoint again"),
                        "\"%.*s\": the entry of \"%.*s\" is damaged (%s)", QP_SHOW(b->index->path),
                        QP_SHOW(b->key), cause);
}

static void read_index(bundle *b)
{
    const qp_crc32c *crc = qp_crc32c_new(b->ctx);
    b->entries = qp_table_read(b->ctx, crc, b->index);
    const qp_str *header = qp_map_get(&b->entries, QP_STR(""));
    if (!header)
        qp_fail(b->ctx, QP_ERR_INVALID_MODEL,
                "\"%.*s\" has no header, so it is not a checkpoint's index",
                QP_SHOW(b->index->path));
    if (qp_wire_find(*header, QP_BUNDLE_BIG_ENDIAN).value)
        qp_fail_with_remedy(b->ctx, QP_ERR_UNSUPPORTED_FORMAT,
                            QP_ADVICE("Save it again on a little-endian machine"),
                            "the checkpoint is big-endian");
    b->shard_count = qp_wire_find(*header, QP_BUNDLE_SHARDS).value;
    b->crc = crc;
}

static const qp_file *find_shard(const bundle *b, uint64_t number)
{
    qp_str ending = qp_format(b->ctx, ".data-%05" PRIu64 "-of-%05" PRIu64, number, b->shard_count);
    qp_str path = qp_concat(b->ctx, qp_checkpoint_prefix(b->index), ending);
    const qp_file *shard = qp_files_find(b->files, path);
    if (!shard)
        qp_fail_with_remedy(b->ctx, QP_ERR_MISSING_VARIABLES,
                            QP_ADVICE("Send every .data-* file with the .index"),
                            "the checkpoint's file \"%.*s\", which holds \"%.*s\", is missing",
                            QP_SHOW(path), QP_SHOW(b->key));
    return shard;
}

/* Strings are stored as their lengths, a checksum of those, and their bytes. The sum of the whole
 * takes each length as 32 bits. */
static bool read_strings(const bundle *b, qp_str stored, qp_value *value, uint32_t *sum)
{
    int64_t count = qp_shape_count(&value->shape);
    qp_str texts = stored;
    uint64_t length;
    *sum = 0;
    for (int64_t i = 0; i < count; i++) {
        if (!qp_wire_varint(&texts, &length))
            return false;
        *sum = qp_crc32c_extend(b->crc, *sum, (qp_str){ (const char *)&length, 4 });
    }
    if (texts.size < 4)
        return false;
    *sum = qp_crc32c_extend(b->crc, *sum, texts);
    texts = qp_str_from(texts, 4);

    qp_buffer fields = { 0 };
    for (int64_t i = 0; i < count; i++) {
        if (!qp_wire_varint(&stored, &length) || length > texts.size)
            return false;
        qp_put_bytes(b->ctx, &fields, QP_STRING_VAL_FIELD, qp_str_head(texts, length));
        texts = qp_str_from(texts, length);
    }
    value->data = qp_buffer_str(&fields);
    return true;
}

static qp_value describe(const bundle *b, qp_str entry)
{
    qp_value value = { .dtype =
                           (qp_dtype)(qp_wire_find(entry, QP_BUNDLE_ENTRY_DTYPE).value & 0xffff),
                       .shape = qp_shape_decode(qp_wire_bytes(entry, QP_BUNDLE_ENTRY_SHAPE)) };
    bool is_partitioned = qp_wire_find(entry, QP_BUNDLE_ENTRY_SLICE).number;
    if (qp_shape_count(&value.shape) < 0 ||
        !(qp_dtype_size(value.dtype) || (value.dtype == QP_STRING && !is_partitioned)))
        qp_fail_with_remedy(
            b->ctx, QP_ERR_UNSUPPORTED_GRAPH,
            QP_ADVICE("Cut it off with the options inputs and outputs"),
            "the checkpoint's \"%.*s\" has a type (%s) or a shape that cannot become a constant",
            QP_SHOW(b->key), qp_dtype_name(value.dtype));
    return value;
}

static qp_value read_stored(const bundle *b, qp_str entry)
{
    qp_value value = describe(b, entry);
    uint64_t offset = qp_wire_find(entry, QP_BUNDLE_ENTRY_OFFSET).value;
    uint64_t size = qp_wire_find(entry, QP_BUNDLE_ENTRY_SIZE).value;
    if (value.dtype != QP_STRING &&
        size != (uint64_t)qp_shape_count(&value.shape) * qp_dtype_size(value.dtype))
        fail_entry(b, "its size does not fit its shape");

    const qp_file *shard = find_shard(b, qp_wire_find(entry, QP_BUNDLE_ENTRY_SHARD).value);
    qp_str bytes = qp_file_content(b->ctx, shard);
    if (offset > bytes.size || size > bytes.size - offset)
        qp_fail_with_remedy(b->ctx, QP_ERR_INVALID_MODEL,
                            QP_ADVICE("Copy or save the checkpoint again"),
                            "\"%.*s\" is truncated: it has %zu bytes, and \"%.*s\" takes %" PRIu64
                            " from byte %" PRIu64 "",
                            QP_SHOW(shard->path), bytes.size, QP_SHOW(b->key), size, offset);
    value.data = qp_str_head(qp_str_from(bytes, offset), size);

    uint32_t sum = value.dtype == QP_STRING ? 0 : qp_crc32c_extend(b->crc, 0, value.data);
    if ((value.dtype == QP_STRING && !read_strings(b, value.data, &value, &sum)) ||
        qp_crc32c_mask(sum) != qp_wire_find(entry, QP_BUNDLE_ENTRY_SUM).value)
        qp_fail_with_remedy(b->ctx, QP_ERR_INVALID_MODEL, QP_ADVICE("Copy or save it again"),
                            "byte %" PRIu64
                            " of \"%.*s\": the checksum of \"%.*s\" is wrong: the file is damaged, "
                            "or is from another checkpoint than the index",
                            offset, QP_SHOW(shard->path), QP_SHOW(b->key));
    qp_poll(b->ctx);
    return value;
}

/* A slice's key is in a code that keeps numbers in order: n bytes start with n one bits, which are
 * inverted for a negative number. */
static void put_ordered(qp_ctx *ctx, qp_buffer *key, int64_t number)
{
    int width = 1;
    while (width < 8 && number >> (7 * width - 1) > 0)
        width++;
    uint64_t code = (uint64_t)number ^ ((UINT64_C(1) << width) - 1) << (7 * width);
    while (width--)
        qp_push(ctx, key, (char)(code >> (8 * width)));
}

static qp_buffer start_slice_key(const bundle *b, int rank)
{
    qp_buffer key = { 0 };
    qp_push(b->ctx, &key, '\0');
    for (size_t i = 0; i < b->key.size; i++) {
        char byte = b->key.data[i];
        qp_push(b->ctx, &key, byte);
        if (byte == '\0' || byte == '\xff')
            qp_push(b->ctx, &key, (char)~byte);
    }
    qp_buffer_add(b->ctx, &key, QP_STR("\0\1\1"));
    qp_push(b->ctx, &key, (char)rank);
    return key;
}

static slice read_slice(const bundle *b, const qp_value *whole, qp_str proto)
{
    slice part = { 0 };
    qp_shape shape = { 0 };
    qp_buffer key = start_slice_key(b, whole->shape.rank);
    QP_EACH_FIELD (extent, proto, SLICE_EXTENT) {
        if (shape.rank == whole->shape.rank)
            fail_entry(b, "a slice has too many axes");
        uint64_t size = (uint64_t)whole->shape.dims[shape.rank];
        uint64_t start = qp_wire_find(extent.bytes, EXTENT_START).value;
        qp_field given = qp_wire_find(extent.bytes, EXTENT_LENGTH);
        uint64_t length = given.number ? given.value : size;
        if (start > size || length > size - start)
            fail_entry(b, "a slice lies outside the variable");
        put_ordered(b->ctx, &key, (int64_t)start);
        put_ordered(b->ctx, &key, given.number ? (int64_t)length : WHOLE_AXIS);
        part.starts[shape.rank] = (int64_t)start;
        shape.dims[shape.rank++] = (int64_t)length;
    }
    const qp_str *entry = qp_map_get(&b->entries, qp_buffer_str(&key));
    if (!entry || shape.rank == 0 || shape.rank != whole->shape.rank)
        fail_entry(b, "a slice is missing");
    part.value = read_stored(b, *entry);
    if (part.value.dtype != whole->dtype ||
        qp_shape_count(&part.value.shape) != qp_shape_count(&shape))
        fail_entry(b, "a slice has another type or size");
    part.value.shape = shape;
    return part;
}

static bool overlap(const slice *a, const slice *b)
{
    for (int axis = 0; axis < a->value.shape.rank; axis++)
        if (a->starts[axis] + a->value.shape.dims[axis] <= b->starts[axis] ||
            b->starts[axis] + b->value.shape.dims[axis] <= a->starts[axis])
            return false;
    return true;
}

static qp_value read_partitioned(const bundle *b, qp_str entry)
{
    qp_value whole = describe(b, entry);
    size_t size = (size_t)qp_shape_count(&whole.shape) * qp_dtype_size(whole.dtype), covered = 0;
    QP_VEC(slice) parts = { 0 };
    QP_EACH_FIELD (field, entry, QP_BUNDLE_ENTRY_SLICE) {
        slice part = read_slice(b, &whole, field.bytes);
        QP_EACH (other, parts)
            if (overlap(other, &part))
                fail_entry(b, "slices overlap");
        covered += part.value.data.size;
        qp_push(b->ctx, &parts, part);
    }
    if (covered != size)
        qp_fail_with_remedy(b->ctx, QP_ERR_MISSING_VARIABLES, QP_ADVICE("Save all of them"),
                            "the checkpoint has only some partitions of \"%.*s\"", QP_SHOW(b->key));
    whole.data = (qp_str){ qp_alloc_raw(b->ctx, size), size };
    QP_EACH (part, parts)
        qp_copy_slice(&whole, &part->value, part->starts, false);
    return whole;
}

static bool read_value(qp_ctx *ctx, void *state, qp_str key, qp_value *value)
{
    bundle *b = state;
    b->ctx = ctx;
    b->key = key;
    if (!b->crc)
        read_index(b);
    const qp_str *entry = key.size ? qp_map_get(&b->entries, key) : NULL;
    if (entry)
        *value = qp_wire_find(*entry, QP_BUNDLE_ENTRY_SLICE).number ? read_partitioned(b, *entry)
                                                                    : read_stored(b, *entry);
    return entry;
}

void qp_refuse_lone_index(qp_ctx *ctx, const qp_file *file)
{
    if (qp_is_table(file->bytes))
        qp_refuse_format(
            ctx, file->path, "a checkpoint's index, or a checkpoint in the V1 format",
            "Send the .meta, .index and .data-* files in one tar or zip archive, or name their "
            "prefix on the command line; restore a V1 checkpoint and save it again first");
}

static bool refuse_unindexed(qp_ctx *ctx, void *state, qp_str key, qp_value *value)
{
    (void)key, (void)value;
    const qp_file *unindexed = state;
    qp_refuse_lone_index(ctx, unindexed);
    qp_fail_with_remedy(
        ctx, QP_ERR_MISSING_VARIABLES, QP_ADVICE("Send it with the .data-* files"),
        "the values in \"%.*s\" cannot be read: the checkpoint's .index file is missing",
        QP_SHOW(unindexed->path));
}

qp_checkpoint qp_checkpoint_open(qp_ctx *ctx, qp_files files, const qp_file *index)
{
    if (!index) {
        QP_EACH (file, files)
            if (qp_is_table(file->bytes) || qp_str_glob(QP_STR("*.data-*-of-*"), file->path))
                return (qp_checkpoint){ refuse_unindexed, file };
        return (qp_checkpoint){ 0 };
    }
    return (qp_checkpoint){ read_value, qp_clone(ctx, (bundle){ .files = files, .index = index }) };
}
