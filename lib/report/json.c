#include "lib/report/json.h"

#include <math.h>
#include <stdlib.h>

/* Nine digits tell any two floats apart. */
enum { DUMP_FLAGS = JSON_ENCODE_ANY | JSON_REAL_PRECISION(9), USUAL_SIZE = 1024 };

static void release_value(void *value)
{
    json_decref(value);
}

qp_json_writer qp_json_begin(qp_ctx *ctx)
{
    return (qp_json_writer){ .ctx = ctx, .held = qp_defer(ctx, release_value) };
}

static void add(qp_json_writer *out, const char *text)
{
    qp_buffer_add(out->ctx, &out->text, qp_str_of(text));
}

static void write_after(qp_json_writer *out, const char *prefix, json_t *value)
{
    *out->held = value;
    add(out, prefix);
    size_t room, size = USUAL_SIZE;
    do {
        qp_reserve(out->ctx, &out->text, size);
        room = out->text.capacity - out->text.count;
        size = value ? json_dumpb(value, out->text.items + out->text.count, room, DUMP_FLAGS) : 0;
    } while (size > room);
    if (size == 0)
        qp_fail(out->ctx, QP_ERR_NO_MEMORY, "out of memory while writing the report");
    out->text.count += size;
    *out->held = NULL;
    json_decref(value);
}

void qp_json_value(qp_json_writer *out, json_t *value)
{
    write_after(out, "", value);
}

void qp_json_item(qp_json_writer *out, json_t *value)
{
    write_after(out, out->has_item ? ",\n    " : "\n    ", value);
    out->has_item = true;
}

void qp_json_member(qp_json_writer *out, const char *name)
{
    add(out, out->text.count ? ",\n  \"" : "{\n  \"");
    add(out, name);
    add(out, "\": ");
}

void qp_json_open_list(qp_json_writer *out, const char *name)
{
    qp_json_member(out, name);
    add(out, "[");
    out->has_item = false;
}

void qp_json_close_list(qp_json_writer *out)
{
    add(out, out->has_item ? "\n  ]" : "]");
}

qp_str qp_json_end(qp_json_writer *out)
{
    add(out, "\n}\n");
    qp_push(out->ctx, &out->text, '\0');
    return (qp_str){ out->text.items, out->text.count - 1 };
}

json_t *qp_json_text(qp_str text)
{
    size_t capacity = 4 * text.size + 1;
    char *printable = malloc(capacity);
    if (!printable)
        return NULL;
    json_t *value = json_stringn_nocheck(printable, qp_str_printable(text, printable, capacity));
    free(printable);
    return value;
}

json_t *qp_json_number(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

static json_t *unless_failed(json_t *container, int status)
{
    if (status == 0)
        return container;
    json_decref(container);
    return NULL;
}

json_t *qp_json_with(json_t *object, const char *key, json_t *value)
{
    return unless_failed(object, json_object_set_new(object, key, value));
}

json_t *qp_json_append(json_t *array, json_t *value)
{
    return unless_failed(array, json_array_append_new(array, value));
}
