/* The footer locates an index block, whose values locate the data blocks. After each block come a
 * compression byte and a checksum. In a block, each key starts with some of the one before it. */
#include "lib/tensorflow/codec/checkpoint/sorted_table.h"

#include "lib/base/wire.h"

#include <snappy-c.h>

#define MAGIC "\x57\xfb\x80\x8b\x24\x75\x47\xdb"

enum { FOOTER_SIZE = 48, TRAILER_SIZE = 5 };
enum { UNCOMPRESSED, SNAPPY };

typedef struct reader {
    qp_ctx *ctx;
    const qp_crc32c *crc;
    const qp_file *file;
} reader;

typedef struct block {
    uint64_t start, end; /* in the file */
    qp_str rest, key, value;
} block;

bool qp_is_table(qp_str bytes)
{
    return bytes.size >= FOOTER_SIZE && qp_str_ends(bytes, QP_STR(MAGIC));
}

static _Noreturn void fail_at(const reader *r, uint64_t offset, const char *cause)
{
    qp_fail_with_remedy(r->ctx, QP_ERR_INVALID_MODEL, QP_ADVICE("Copy or save it again"),
                        "byte %zu of \"%.*s\": the checkpoint's index is damaged (%s)",
                        (size_t)offset, QP_SHOW(r->file->path), cause);
}

/* The block is checked first, so that a false size takes no memory. */
static bool decompress(qp_ctx *ctx, qp_str *content)
{
    qp_str packed = *content;
    if (snappy_validate_compressed_buffer(packed.data, packed.size) != SNAPPY_OK ||
        snappy_uncompressed_length(packed.data, packed.size, &content->size) != SNAPPY_OK)
        return false;
    char *plain = qp_alloc_raw(ctx, content->size);
    content->data = plain;
    return snappy_uncompress(packed.data, packed.size, plain, &content->size) == SNAPPY_OK;
}

/* `handle` holds the block's offset and size, and was found at byte `from`. */
static block open_block(const reader *r, qp_str handle, uint64_t from)
{
    qp_str bytes = r->file->bytes;
    uint64_t start, size, last = bytes.size - TRAILER_SIZE;
    if (!qp_wire_varint(&handle, &start) || !qp_wire_varint(&handle, &size) || start > last ||
        size > last - start)
        fail_at(r, from, "a block lies outside the file");
    qp_str content = { bytes.data + start, size };
    const char *trailer = content.data + size;
    uint32_t sum = qp_crc32c_extend(r->crc, 0, qp_str_head(content, size + 1));
    if (qp_crc32c_mask(sum) != qp_little_endian(trailer + 1, 4))
        fail_at(r, start, "a block's checksum is wrong");
    if (*trailer != UNCOMPRESSED && !(*trailer == SNAPPY && decompress(r->ctx, &content)))
        fail_at(r, start, "a block cannot be decompressed");

    /* It ends with the offsets of some entries, for searching, and their number. */
    uint64_t words =
        content.size < 4 ? 1 : qp_little_endian(content.data + content.size - 4, 4) + 1;
    if (words > content.size / 4)
        fail_at(r, start, "a block is malformed");
    return (block){ start, start + size, .rest = qp_str_head(content, content.size - 4 * words) };
}

static bool next_entry(const reader *r, block *b)
{
    uint64_t shared, own, size;
    if (b->rest.size == 0)
        return false;
    if (!qp_wire_varint(&b->rest, &shared) || !qp_wire_varint(&b->rest, &own) ||
        !qp_wire_varint(&b->rest, &size) || shared > b->key.size || own > b->rest.size ||
        size > b->rest.size - own)
        fail_at(r, b->start, "a block is malformed");
    b->key = qp_concat(r->ctx, qp_str_head(b->key, shared), qp_str_head(b->rest, own));
    b->value = qp_str_head(qp_str_from(b->rest, own), size);
    b->rest = qp_str_from(b->rest, own + size);
    return true;
}

qp_map qp_table_read(qp_ctx *ctx, const qp_crc32c *crc, const qp_file *file)
{
    const reader r = { ctx, crc, file };
    qp_str bytes = qp_file_content(ctx, file);
    if (!qp_is_table(bytes))
        fail_at(&r, bytes.size, "it is truncated, or is no index");
    size_t end = bytes.size - FOOTER_SIZE;
    qp_str footer = qp_str_from(bytes, end);
    /* The first handle is of a block that checkpoints leave empty. */
    for (uint64_t i = 0, unused; i < 2; i++)
        if (!qp_wire_varint(&footer, &unused))
            fail_at(&r, end, "its footer is malformed");

    qp_map entries = { 0 };
    uint64_t reached = 0;
    for (block index = open_block(&r, footer, end); next_entry(&r, &index);) {
        block data = open_block(&r, index.value, index.start);
        if (data.start < reached)
            fail_at(&r, data.start, "blocks overlap");
        for (reached = data.end; next_entry(&r, &data);)
            *qp_map_slot(ctx, &entries, data.key) = qp_clone(ctx, data.value);
    }
    return entries;
}

static void put_number(qp_ctx *ctx, qp_buffer *out, uint64_t number)
{
    char bytes[QP_VARINT_MOST];
    qp_buffer_add(ctx, out, (qp_str){ bytes, (size_t)(qp_varint_write(bytes, number) - bytes) });
}

/* Appends a block to the file, and its offset and size to `handle`. */
static void put_block(qp_ctx *ctx, const qp_crc32c *crc, qp_buffer *file, qp_strs pairs,
                      qp_buffer *handle)
{
    size_t start = file->count;
    for (size_t i = 0; i < pairs.count; i += 2) {
        put_number(ctx, file, 0);
        put_number(ctx, file, pairs.items[i].size);
        put_number(ctx, file, pairs.items[i + 1].size);
        qp_buffer_add(ctx, file, qp_concat(ctx, pairs.items[i], pairs.items[i + 1]));
    }
    const uint32_t searched[] = { 0, 1 }; /* only the first entry */
    qp_buffer_add(ctx, file, (qp_str){ (const char *)searched, sizeof searched });
    put_number(ctx, handle, start);
    put_number(ctx, handle, file->count - start);
    put_number(ctx, file, UNCOMPRESSED);
    uint32_t sum =
        qp_crc32c_mask(qp_crc32c_extend(crc, 0, qp_str_from(qp_buffer_str(file), start)));
    qp_buffer_add(ctx, file, (qp_str){ (const char *)&sum, sizeof sum });
}

qp_str qp_table_write(qp_ctx *ctx, const qp_crc32c *crc, qp_strs pairs)
{
    qp_buffer file = { 0 }, handle = { 0 }, footer = { 0 };
    put_block(ctx, crc, &file, pairs, &handle);
    put_block(ctx, crc, &file, (qp_strs){ 0 }, &footer);
    qp_str index[] = { pairs.items[pairs.count - 2], qp_buffer_str(&handle) };
    put_block(ctx, crc, &file, (qp_strs){ index, QP_LENGTH(index), 0 }, &footer);
    while (footer.count < FOOTER_SIZE - strlen(MAGIC))
        put_number(ctx, &footer, 0);
    return qp_concat(ctx, qp_buffer_str(&file), qp_buffer_str(&footer), QP_STR(MAGIC));
}
