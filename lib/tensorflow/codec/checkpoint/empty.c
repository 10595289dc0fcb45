#include "lib/tensorflow/codec/checkpoint/empty.h"

#include "lib/tensorflow/codec/checkpoint/sorted_table.h"
#include "lib/tensorflow/codec/fields.h"

static qp_str bytes_of(const uint32_t *number)
{
    return (qp_str){ (const char *)number, sizeof *number };
}

qp_files qp_empty_checkpoint(qp_ctx *ctx, qp_str prefix)
{
    const qp_crc32c *crc = qp_crc32c_new(ctx);
    const qp_str objects = QP_STR("\x0a\x00"); /* a TrackableObjectGraph of one empty node */

    /* A string is stored as its length, a checksum of that, and its bytes. The length is a varint
     * in the shard, and four bytes in the checksums. */
    const uint32_t length = (uint32_t)objects.size;
    uint32_t sum = qp_crc32c_extend(crc, 0, bytes_of(&length));
    const uint32_t length_sum = qp_crc32c_mask(sum);
    qp_str rest = qp_concat(ctx, bytes_of(&length_sum), objects);
    qp_str shard = qp_concat(ctx, qp_str_head(bytes_of(&length), 1), rest);

    qp_buffer header = { 0 }, entry = { 0 };
    qp_put_varint(ctx, &header, QP_BUNDLE_SHARDS, 1);
    qp_put_bytes(ctx, &header, QP_BUNDLE_VERSION, QP_FIRST_VERSION);
    qp_put_varint(ctx, &entry, QP_BUNDLE_ENTRY_DTYPE, QP_STRING);
    qp_put_bytes(ctx, &entry, QP_BUNDLE_ENTRY_SHAPE, QP_STR(""));
    qp_put_varint(ctx, &entry, QP_BUNDLE_ENTRY_SIZE, shard.size);
    sum = qp_crc32c_mask(qp_crc32c_extend(crc, sum, rest));
    qp_push(ctx, &entry, QP_BUNDLE_ENTRY_SUM << 3 | QP_WIRE_FIXED32);
    qp_buffer_add(ctx, &entry, bytes_of(&sum));
    qp_str pairs[] = { QP_STR(""), qp_buffer_str(&header), QP_STR("_CHECKPOINTABLE_OBJECT_GRAPH"),
                       qp_buffer_str(&entry) };

    qp_files files = { 0 };
    qp_str index = qp_table_write(ctx, crc, (qp_strs){ pairs, QP_LENGTH(pairs), 0 });
    qp_push(ctx, &files, (qp_file){ qp_concat(ctx, prefix, QP_STR(".index")), index });
    qp_push(ctx, &files,
            (qp_file){ qp_concat(ctx, prefix, QP_STR(".data-00000-of-00001")), shard });
    return files;
}
