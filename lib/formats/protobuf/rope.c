#include "lib/formats/protobuf/rope.h"

enum {
    USUAL_ROOM = 256 << 10,
    LARGE_ROPE = 16 << 20,
    LARGE_ROOM = 4 << 20,
    LONGEST_HEAD = 2 * QP_VARINT_MOST
};

static bool follows(qp_str first, size_t gap, qp_str second)
{
    return first.size && (uintptr_t)first.data + first.size + gap == (uintptr_t)second.data;
}

static void add_piece(qp_ctx *ctx, qp_rope *rope, qp_str piece)
{
    qp_strs *pieces = &rope->pieces;
    if (pieces->count && follows(pieces->items[pieces->count - 1], 0, piece))
        pieces->items[pieces->count - 1].size += piece.size;
    else
        qp_push(ctx, pieces, piece);
}

static void add_copy(qp_ctx *ctx, qp_rope *rope, qp_str bytes)
{
    if (bytes.size > rope->room_size) {
        /* Large rooms get huge pages. */
        size_t step = rope->room_taken < USUAL_ROOM   ? rope->room_taken
                      : rope->room_taken < LARGE_ROPE ? USUAL_ROOM
                                                      : LARGE_ROOM;
        rope->room_size = bytes.size + QP_ROPE_SHORT + step;
        rope->room_taken += rope->room_size;
        rope->room = qp_alloc_raw(ctx, rope->room_size);
    }
    add_piece(ctx, rope, (qp_str){ memcpy(rope->room, bytes.data, bytes.size), bytes.size });
    rope->room += bytes.size;
    rope->room_size -= bytes.size;
}

static void end_run(qp_ctx *ctx, qp_rope *rope)
{
    if (rope->run.size >= QP_ROPE_SHORT)
        add_piece(ctx, rope, rope->run);
    else if (rope->run.size)
        add_copy(ctx, rope, rope->run);
    rope->run.size = 0;
}

void qp_rope_copy(qp_ctx *ctx, qp_rope *rope, qp_str bytes)
{
    if (bytes.size == 0)
        return;
    end_run(ctx, rope);
    add_copy(ctx, rope, bytes);
    rope->size += bytes.size;
}

void qp_rope_add(qp_ctx *ctx, qp_rope *rope, qp_str bytes)
{
    if (!follows(rope->run, 0, bytes)) {
        end_run(ctx, rope);
        rope->run.data = bytes.data;
    }
    rope->run.size += bytes.size;
    rope->size += bytes.size;
}

static qp_str write_head(char *head, uint32_t number, uint64_t size)
{
    char *end = qp_varint_write(qp_varint_write(head, (uint64_t)number << 3 | QP_WIRE_BYTES), size);
    return (qp_str){ head, (size_t)(end - head) };
}

void qp_rope_add_field(qp_ctx *ctx, qp_rope *rope, uint32_t number, qp_str bytes)
{
    /* A field that follows the run in the input has its head in the gap between them. */
    char memory[LONGEST_HEAD];
    qp_str head = write_head(memory, number, bytes.size);
    if (follows(rope->run, head.size, bytes) &&
        memcmp(bytes.data - head.size, head.data, head.size) == 0)
        qp_rope_add(ctx, rope, (qp_str){ bytes.data - head.size, head.size });
    else
        qp_rope_copy(ctx, rope, head);
    qp_rope_add(ctx, rope, bytes);
}

void qp_rope_nest(qp_ctx *ctx, qp_rope *rope, uint32_t number, qp_rope *content)
{
    char memory[LONGEST_HEAD];
    qp_rope_copy(ctx, rope, write_head(memory, number, content->size));
    qp_strs pieces = qp_rope_pieces(ctx, content);
    qp_reserve(ctx, &rope->pieces, pieces.count);
    QP_EACH (piece, pieces)
        add_piece(ctx, rope, *piece);
    rope->size += content->size;
}

qp_strs qp_rope_pieces(qp_ctx *ctx, qp_rope *rope)
{
    end_run(ctx, rope);
    return rope->pieces;
}
