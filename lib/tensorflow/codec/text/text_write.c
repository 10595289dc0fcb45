/* Prints as TensorFlow does: a field a line, by number, with maps by key and no defaults. */
#include "lib/tensorflow/codec/text/text_write.h"
#include "lib/tensorflow/codec/text/text_scanner.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { FLUSH_SIZE = 16 << 10, LONGEST_NUMBER = 40 };

typedef struct printer {
    qp_ctx *ctx;
    locale_t numbers;
    qp_rope out;
    qp_buffer text;           /* not yet in `out` */
    QP_VEC(qp_fields) levels; /* the fields of each open message */
} printer;

static void flush(printer *p)
{
    qp_rope_copy(p->ctx, &p->out, qp_buffer_str(&p->text));
    p->text.count = 0;
}

static void put(printer *p, const char *text)
{
    qp_buffer_add(p->ctx, &p->text, qp_str_of(text));
}

static void start_line(printer *p, size_t depth, const char *name, const char *after)
{
    if (p->text.count >= FLUSH_SIZE)
        flush(p);
    for (size_t i = 0; i < depth; i++)
        put(p, "  ");
    put(p, name);
    put(p, after);
}

static void print_string(printer *p, qp_str bytes)
{
    static const char letters['\\' + 1] = {
        ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't', ['"'] = '"', ['\''] = '\'', ['\\'] = '\\'
    };
    put(p, "\"");
    for (size_t i = 0; i < bytes.size; i++) {
        if (p->text.count >= FLUSH_SIZE)
            flush(p);
        unsigned char c = (unsigned char)bytes.data[i];
        char octal[] = { '\\', (char)('0' + (c >> 6)), (char)('0' + (c >> 3 & 7)),
                         (char)('0' + (c & 7)) };
        if (c < sizeof letters && letters[c])
            qp_buffer_add(p->ctx, &p->text, (qp_str){ (char[]){ '\\', letters[c] }, 2 });
        else if (c < ' ' || c > '~')
            qp_buffer_add(p->ctx, &p->text, (qp_str){ octal, sizeof octal });
        else
            qp_push(p->ctx, &p->text, (char)c);
    }
    put(p, "\"\n");
}

/* With the fewest digits that read back as the same number. */
static void format_real(const printer *p, char *text, uint64_t bits, bool single)
{
    double real = qp_float_of_bits(bits);
    if (!single)
        memcpy(&real, &bits, sizeof real);
    locale_t outer = uselocale(p->numbers);
    for (int digits = single ? 6 : 15; digits <= 17; digits++) {
        snprintf(text, LONGEST_NUMBER, "%.*g", digits, real);
        double back = strtod(text, NULL);
        if (isnan(real) || (single ? (float)back : back) == real)
            break;
    }
    uselocale(outer);
}

static const char *format_number(const printer *p, char *text, const qp_field_type *type,
                                 uint64_t value)
{
    const ProtobufCEnumValue *named = NULL;
    switch (type->type) {
    case PROTOBUF_C_TYPE_BOOL:
        return value ? "true" : "false";
    case PROTOBUF_C_TYPE_FLOAT:
    case PROTOBUF_C_TYPE_DOUBLE:
        format_real(p, text, value, type->type == PROTOBUF_C_TYPE_FLOAT);
        break;
    case PROTOBUF_C_TYPE_ENUM:
        named = protobuf_c_enum_descriptor_get_value(type->descriptor, (int32_t)value);
        /* fall through */
    case PROTOBUF_C_TYPE_INT32:
        snprintf(text, LONGEST_NUMBER, "%" PRId32, (int32_t)value);
        break;
    case PROTOBUF_C_TYPE_UINT32:
        snprintf(text, LONGEST_NUMBER, "%" PRIu32, (uint32_t)value);
        break;
    case PROTOBUF_C_TYPE_SINT64:
        value = value >> 1 ^ (0 - (value & 1));
        /* fall through */
    case PROTOBUF_C_TYPE_INT64:
        snprintf(text, LONGEST_NUMBER, "%" PRId64, (int64_t)value);
        break;
    default:
        snprintf(text, LONGEST_NUMBER, "%" PRIu64, value);
    }
    return named ? named->name : text;
}

static void print_scalars(printer *p, const qp_field_type *type, qp_field field, size_t depth)
{
    qp_repeated values = { field.whole, field.number, qp_schema_wire_type(type), { 0 } };
    if (values.type == QP_WIRE_BYTES) {
        start_line(p, depth, type->name, ": ");
        print_string(p, field.bytes);
        return;
    }
    for (uint64_t value; qp_repeated_next(&values, &value);) {
        char text[LONGEST_NUMBER];
        start_line(p, depth, type->name, ": ");
        put(p, format_number(p, text, type, value));
        put(p, "\n");
    }
}

/* Text gives a singular field once. Of several the last counts, or, of messages, all in a row. */
static qp_field last_of(printer *p, const qp_field_type *type, qp_fields fields, size_t *index)
{
    qp_field field = fields.items[*index];
    qp_buffer merged = { 0 };
    while (*index + 1 < fields.count && fields.items[*index + 1].number == field.number) {
        qp_buffer_add(p->ctx, &merged, field.bytes);
        field = fields.items[++*index];
    }
    if (merged.count && type->type == PROTOBUF_C_TYPE_MESSAGE)
        field.bytes = qp_concat(p->ctx, qp_buffer_str(&merged), field.bytes);
    return field;
}

/* Of a oneof's members, the last on the wire counts. No message has more than one oneof. */
static uint32_t chosen_member(const qp_message_type *owner, qp_str message)
{
    uint32_t chosen = 0;
    for (qp_field field; qp_wire_next(&message, &field);) {
        const qp_field_type *type = protobuf_c_message_descriptor_get_field(owner, field.number);
        if (type && type->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
            chosen = field.number;
    }
    return chosen;
}

/* NOLINTNEXTLINE(misc-no-recursion): the nesting limit bounded it when the model was read */
static void print_message(printer *p, const qp_message_type *owner, qp_str message, size_t depth)
{
    if (depth == p->levels.count)
        qp_push(p->ctx, &p->levels, (qp_fields){ 0 });
    qp_schema_order(p->ctx, owner, message, &p->levels.items[depth]);
    qp_fields fields = p->levels.items[depth];
    for (size_t i = 0; i < fields.count; i++) {
        qp_field field = fields.items[i];
        const qp_field_type *type = protobuf_c_message_descriptor_get_field(owner, field.number);
        if (!type)
            qp_fail_with_remedy(
                p->ctx, QP_ERR_UNSUPPORTED_GRAPH,
                (qp_remedy){ QP_STR("Use encoding=binary"), { { "encoding", QP_STR("binary") } } },
                "a %s has the unknown field %" PRIu32 ", which text cannot hold", owner->short_name,
                field.number);
        if (type->label != PROTOBUF_C_LABEL_REPEATED)
            field = last_of(p, type, fields, &i);
        if (type->flags & PROTOBUF_C_FIELD_FLAG_ONEOF &&
            field.number != chosen_member(owner, message))
            continue;
        if (type->type == PROTOBUF_C_TYPE_MESSAGE) {
            start_line(p, depth, type->name, " {\n");
            print_message(p, type->descriptor, field.bytes, depth + 1);
            start_line(p, depth, "}", "\n");
        } else if (field.value || field.bytes.size || !qp_schema_omits_default(owner, type)) {
            print_scalars(p, type, field, depth);
        }
    }
}

qp_rope qp_text_write(qp_ctx *ctx, const qp_message_type *type, qp_str message)
{
    printer p = { .ctx = ctx, .numbers = qp_locale(ctx, "C") };
    print_message(&p, type, message, 0);
    flush(&p);
    return p.out;
}
