/* Writes the wire format while it reads. A field's length is filled in when the field ends. */
#include "lib/tensorflow/codec/text/text_read.h"
#include "lib/tensorflow/codec/text/text_scanner.h"
#include "proto/meta_graph.pb-c.h"

enum { ANY_TYPE_URL = 1, ANY_VALUE };

typedef struct parser {
    qp_scanner s;
    qp_buffer out;
    qp_fields fields; /* these two serve each message that needs sorting */
    qp_buffer sorted;
} parser;

/* A message being read. */
typedef struct frame {
    const qp_message_type *type;
    unsigned depth;
    uint64_t seen; /* a bit for each field */
    const qp_field_type *last;
    size_t packed; /* where the open run of `last`'s numbers starts, or 0 */
    bool needs_order;
} frame;

static void put_number(parser *p, qp_wire_type type, uint64_t value)
{
    qp_reserve(p->s.ctx, &p->out, QP_VARINT_MOST);
    char *end = p->out.items + p->out.count;
    if (type == QP_WIRE_VARINT)
        end = qp_varint_write(end, value);
    else
        end = mempcpy(end, &value, type == QP_WIRE_FIXED32 ? 4 : 8);
    p->out.count = (size_t)(end - p->out.items);
}

/* Leaves one byte for the length, and returns where the content starts. */
static size_t open_field(parser *p, uint32_t number)
{
    qp_put_head(p->s.ctx, &p->out, number, 0);
    return p->out.count;
}

static void close_field(parser *p, size_t start)
{
    size_t size = p->out.count - start, more = qp_varint_size(size) - 1;
    if (more) {
        qp_reserve(p->s.ctx, &p->out, more);
        memmove(p->out.items + start + more, p->out.items + start, size);
        p->out.count += more;
    }
    qp_varint_write(p->out.items + start - 1, size);
}

static void close_packed(parser *p, frame *f)
{
    if (f->packed)
        close_field(p, f->packed);
    f->packed = 0;
}

static void put_in_order(parser *p, const qp_message_type *type, size_t start)
{
    if (qp_schema_order(p->s.ctx, type, qp_str_from(qp_buffer_str(&p->out), start), &p->fields))
        return;
    p->sorted.count = 0;
    QP_EACH (field, p->fields)
        qp_buffer_add(p->s.ctx, &p->sorted, field->whole);
    p->out.count = start;
    qp_buffer_add(p->s.ctx, &p->out, qp_buffer_str(&p->sorted));
}

static const qp_field_type *find_field(const qp_message_type *type, qp_str name)
{
    for (const qp_field_type *field = type->fields; field < type->fields + type->n_fields; field++)
        if (qp_str_is(name, field->name))
            return field;
    return NULL;
}

static _Noreturn void fail_for_name(parser *p, const qp_message_type *type, qp_str name)
{
    qp_strs names = { 0 };
    for (unsigned i = 0; i < type->n_fields; i++)
        qp_push(p->s.ctx, &names, qp_str_of(type->fields[i].name));
    qp_scan_fail(&p->s, name.data,
                 qp_format(p->s.ctx, "%s has no field \"%.*s\"; it has %s", type->short_name,
                           QP_SHOW(name), qp_str_list(p->s.ctx, names).data));
}

/* The members of a oneof share a bit; no message has more than one oneof. */
static uint64_t bit_of(const qp_message_type *type, const qp_field_type *field)
{
    return field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF ? 1 : UINT64_C(2) << (field - type->fields);
}

static const qp_field_type *read_name(parser *p, frame *f)
{
    qp_str name = qp_scan_word(&p->s);
    if (name.size == 0)
        qp_scan_expected(&p->s, name.data,
                         f->depth ? "a field or the bracket that ends the message" : "a field");
    const qp_field_type *field = find_field(f->type, name);
    if (!field)
        fail_for_name(p, f->type, name);
    if (field->label != PROTOBUF_C_LABEL_REPEATED && (f->seen & bit_of(f->type, field)))
        qp_scan_fail(&p->s, name.data,
                     qp_format(p->s.ctx, "\"%s\" gives this %s a second value, and it takes one",
                               field->name, f->type->short_name));
    if (field != f->last)
        close_packed(p, f);
    f->needs_order |= (f->last && field < f->last) || (field->type == PROTOBUF_C_TYPE_MESSAGE &&
                                                       qp_schema_is_entry(field->descriptor));
    f->seen |= bit_of(f->type, field);
    return f->last = field;
}

static void read_scalar(parser *p, frame *f, const qp_field_type *field)
{
    qp_wire_type type = qp_schema_wire_type(field);
    size_t before = p->out.count;
    bool is_default;
    if (type == QP_WIRE_BYTES) {
        size_t start = open_field(p, field->id);
        qp_scan_string(&p->s, &p->out);
        is_default = p->out.count == start;
        close_field(p, start);
    } else {
        uint64_t value = qp_scan_number(&p->s, field);
        is_default = value == 0;
        if (field->label != PROTOBUF_C_LABEL_REPEATED)
            put_number(p, QP_WIRE_VARINT, field->id << 3 | type);
        else if (!f->packed)
            f->packed = open_field(p, field->id);
        put_number(p, type, value);
    }
    if (is_default && qp_schema_omits_default(f->type, field))
        p->out.count = before;
}

/* NOLINTBEGIN(misc-no-recursion): the nesting limit bounds it */
static void read_fields(parser *p, const qp_message_type *type, unsigned depth, char closer);

static void read_message(parser *p, uint32_t number, const qp_message_type *type, unsigned depth)
{
    bool angled = qp_scan_mark(&p->s, '<');
    if (!angled && !qp_scan_mark(&p->s, '{'))
        qp_scan_expected(&p->s, p->s.rest.data, "`{`");
    qp_nesting_check(p->s.ctx, depth);
    size_t start = open_field(p, number);
    read_fields(p, type, depth, angled ? '>' : '}');
    close_field(p, start);
}

/* An Any may spell out its message: [type.googleapis.com/tensorflow.AssetFileDef] { ... } */
static void read_any(parser *p, const frame *f)
{
    static const qp_message_type *const types[] = {
        &tensorflow__asset_file_def__descriptor, &tensorflow__signature_def__descriptor,
        &tensorflow__tensor_info__descriptor,    &tensorflow__tensor_proto__descriptor,
        &tensorflow__graph_def__descriptor,      &tensorflow__saver_def__descriptor,
    };
    qp_str host = qp_scan_word(&p->s);
    qp_scan_mark(&p->s, '/');
    qp_str name = qp_scan_word(&p->s);
    for (size_t i = 0; i < QP_LENGTH(types); i++) {
        if (qp_str_is(name, types[i]->name) && qp_scan_mark(&p->s, ']')) {
            qp_scan_mark(&p->s, ':');
            qp_put_bytes(p->s.ctx, &p->out, ANY_TYPE_URL,
                         qp_concat(p->s.ctx, host, QP_STR("/"), name));
            read_message(p, ANY_VALUE, types[i], f->depth + 1);
            return;
        }
    }
    qp_scan_fail(&p->s, host.data,
                 qp_format(p->s.ctx, "the type \"%.*s\" is unknown here; send the model as binary",
                           QP_SHOW(name)));
}

static void read_field(parser *p, frame *f)
{
    const qp_field_type *field = read_name(p, f);
    bool is_message = field->type == PROTOBUF_C_TYPE_MESSAGE;
    if (!qp_scan_mark(&p->s, ':') && !is_message)
        qp_scan_expected(&p->s, p->s.rest.data, "`:`");
    bool is_list = field->label == PROTOBUF_C_LABEL_REPEATED && qp_scan_mark(&p->s, '[');
    if (is_list && qp_scan_mark(&p->s, ']'))
        return;
    do {
        if (is_message)
            read_message(p, field->id, field->descriptor, f->depth + 1);
        else
            read_scalar(p, f, field);
    } while (is_list && qp_scan_mark(&p->s, ','));
    if (is_list && !qp_scan_mark(&p->s, ']'))
        qp_scan_expected(&p->s, p->s.rest.data, "`,` or `]`");
}

static void read_fields(parser *p, const qp_message_type *type, unsigned depth, char closer)
{
    frame f = { .type = type, .depth = depth };
    size_t start = p->out.count;
    while (closer ? !qp_scan_mark(&p->s, closer) : p->s.rest.size > 0) {
        if (type == &tensorflow__any__descriptor && qp_scan_mark(&p->s, '['))
            read_any(p, &f);
        else
            read_field(p, &f);
        if (!qp_scan_mark(&p->s, ','))
            qp_scan_mark(&p->s, ';');
    }
    close_packed(p, &f);
    if (f.needs_order)
        put_in_order(p, type, start);
}
/* NOLINTEND(misc-no-recursion) */

bool qp_text_starts_as(const qp_message_type *type, qp_str text)
{
    qp_scanner s = { .rest = text };
    qp_scan_space(&s);
    return find_field(type, qp_scan_word(&s)) && s.rest.size && s.rest.data[0] &&
           strchr(":{<[", s.rest.data[0]);
}

qp_str qp_text_read(qp_ctx *ctx, const qp_message_type *type, qp_str text)
{
    parser p = { .s = { ctx, text, text, qp_locale(ctx, "C") } };
    qp_scan_space(&p.s);
    read_fields(&p, type, 0, '\0');
    return qp_buffer_str(&p.out);
}
