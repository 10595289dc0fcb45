#include "lib/formats/protobuf/schema.h"

#include <inttypes.h>
#include <stdlib.h>

enum { DEEPEST = 1000, REMEMBERED = 256, LONGEST_REMEMBERED = 128 };

typedef struct checked {
    const qp_message_type *type;
    qp_str bytes;
    unsigned depth;
} checked;

typedef struct checker {
    qp_ctx *ctx;
    const char *start, *end;
    uint64_t deepest;
    checked recent[REMEMBERED];
} checker;

static uint64_t nesting_limit(const qp_ctx *ctx)
{
    return ctx->limits[QP_LIMIT_NESTING] < DEEPEST ? ctx->limits[QP_LIMIT_NESTING] : DEEPEST;
}

void qp_nesting_check(qp_ctx *ctx, unsigned depth)
{
    if (depth > nesting_limit(ctx))
        qp_fail_with_remedy(ctx, QP_ERR_LIMIT_EXCEEDED,
                            QP_ADVICE("Raise the limit (--max-nesting)"),
                            "the model's messages pass the nesting limit of %" PRIu64 " levels",
                            nesting_limit(ctx));
}

qp_wire_type qp_schema_wire_type(const qp_field_type *type)
{
    static const qp_wire_type wire_types[] = {
        [PROTOBUF_C_TYPE_FLOAT] = QP_WIRE_FIXED32,   [PROTOBUF_C_TYPE_DOUBLE] = QP_WIRE_FIXED64,
        [PROTOBUF_C_TYPE_FIXED64] = QP_WIRE_FIXED64, [PROTOBUF_C_TYPE_STRING] = QP_WIRE_BYTES,
        [PROTOBUF_C_TYPE_BYTES] = QP_WIRE_BYTES,     [PROTOBUF_C_TYPE_MESSAGE] = QP_WIRE_BYTES,
    };
    return wire_types[type->type];
}

bool qp_schema_is_entry(const qp_message_type *type)
{
    return type->n_fields == 2 && qp_str_ends(qp_str_of(type->short_name), QP_STR("Entry"));
}

bool qp_schema_omits_default(const qp_message_type *owner, const qp_field_type *type)
{
    return type->label == PROTOBUF_C_LABEL_NONE && type->type != PROTOBUF_C_TYPE_MESSAGE &&
           !(type->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) && !qp_schema_is_entry(owner);
}

/* NULL for an unknown field. They are sorted, so none stands later than its number. */
static inline const qp_field_type *find_field(const qp_message_type *type, uint32_t number)
{
    uint32_t place = number < type->n_fields ? number : type->n_fields;
    while (place && type->fields[place - 1].id > number)
        place--;
    return place && type->fields[place - 1].id == number ? &type->fields[place - 1] : NULL;
}

static _Noreturn void fail_at(const checker *c, const qp_message_type *type, qp_str rest)
{
    size_t offset = (size_t)(rest.data - c->start);
    uint64_t tag, size;
    if (rest.data + rest.size == c->end && qp_wire_varint(&rest, &tag) && tag < 64 &&
        (tag & 7) == QP_WIRE_BYTES && find_field(type, (uint32_t)tag >> 3) &&
        qp_wire_varint(&rest, &size) && size > rest.size && size <= INT32_MAX)
        qp_fail_with_remedy(c->ctx, QP_ERR_INVALID_MODEL,
                            QP_ADVICE("Copy or export the file again"),
                            "byte %zu: the model is truncated: a field of its %s needs %" PRIu64
                            " bytes, and %zu are left",
                            offset, type->short_name, size, rest.size);
    qp_fail_with_remedy(c->ctx, QP_ERR_INVALID_MODEL, QP_ADVICE("Copy or export the model again"),
                        "byte %zu: not a valid %s: the file is damaged, or is not a TensorFlow "
                        "GraphDef, MetaGraphDef or SavedModel, or an ONNX model",
                        offset, type->short_name);
}

static bool is_packed(const qp_field_type *type, const qp_field *field)
{
    if (type->label != PROTOBUF_C_LABEL_REPEATED || field->type != QP_WIRE_BYTES)
        return false;
    qp_str values = field->bytes;
    if (qp_schema_wire_type(type) != QP_WIRE_VARINT)
        return values.size % (qp_schema_wire_type(type) == QP_WIRE_FIXED32 ? 4 : 8) == 0;
    return values.size == 0 || !(values.data[values.size - 1] & 0x80);
}

/* Whether an equal message was met lately. Most of a graph is attributes, and most of those repeat.
 */
static bool is_repeat(checker *c, const qp_message_type *type, qp_str bytes, unsigned depth)
{
    if (bytes.size < 8 || bytes.size > LONGEST_REMEMBERED)
        return false;
    uint64_t end = qp_little_endian(bytes.data + bytes.size - 8, 8) + bytes.size;
    checked *last = &c->recent[(end * 0x9e3779b97f4a7c15 >> 32) % REMEMBERED];
    if (last->type == type && last->depth == depth && qp_str_equal(last->bytes, bytes))
        return true;
    *last = (checked){ type, bytes, depth };
    return false;
}

/* NOLINTNEXTLINE(misc-no-recursion): the nesting limit bounds it */
static void check(checker *c, const qp_message_type *type, qp_str rest, unsigned depth)
{
    if (depth > c->deepest)
        qp_nesting_check(c->ctx, depth);
    qp_spend(c->ctx, rest.size);
    while (rest.size) {
        qp_str here = rest;
        qp_field field;
        if (!qp_wire_next(&rest, &field))
            fail_at(c, type, here);
        const qp_field_type *known = find_field(type, field.number);
        if (!known)
            continue;
        if (field.type != qp_schema_wire_type(known) && !is_packed(known, &field))
            fail_at(c, type, here);
        if (known->type == PROTOBUF_C_TYPE_MESSAGE &&
            !is_repeat(c, known->descriptor, field.bytes, depth + 1))
            check(c, known->descriptor, field.bytes, depth + 1);
    }
}

void qp_schema_check(qp_ctx *ctx, const qp_message_type *type, qp_str bytes)
{
    checker c = { ctx, bytes.data, bytes.data + bytes.size, .deepest = nesting_limit(ctx) };
    check(&c, type, bytes, 0);
}

static int compare_fields(const void *left, const void *right, void *message_type)
{
    const qp_field *a = left, *b = right;
    if (a->number != b->number)
        return a->number < b->number ? -1 : 1;
    const qp_field_type *type = find_field(message_type, a->number);
    if (type && type->type == PROTOBUF_C_TYPE_MESSAGE && qp_schema_is_entry(type->descriptor)) {
        qp_field x = qp_wire_find(a->bytes, QP_ENTRY_KEY), y = qp_wire_find(b->bytes, QP_ENTRY_KEY);
        int order = x.value == y.value ? qp_str_compare(x.bytes, y.bytes)
                                       : (x.value > y.value) - (x.value < y.value);
        if (order)
            return order;
    }
    return (a->whole.data > b->whole.data) - (a->whole.data < b->whole.data);
}

bool qp_schema_order(qp_ctx *ctx, const qp_message_type *type, qp_str message, qp_fields *fields)
{
    bool in_order = true;
    fields->count = 0;
    for (qp_field field; qp_wire_next(&message, &field);) {
        if (in_order && fields->count)
            in_order = compare_fields(&fields->items[fields->count - 1], &field, (void *)type) < 0;
        qp_push(ctx, fields, field);
    }
    if (!in_order)
        qsort_r(fields->items, fields->count, sizeof *fields->items, compare_fields, (void *)type);
    return in_order;
}
