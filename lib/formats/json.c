#include "lib/formats/json.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static inline void add(qp_json *out, const char *text)
{
    qp_buffer_add(out->ctx, &out->text, qp_str_of(text));
}

static bool is_tall(const qp_json *out)
{
    return out->depth && out->open[out->depth - 1] >= QP_TALL_OBJECT;
}

static void break_line(qp_json *out, size_t depth)
{
    add(out, "\n");
    while (depth--)
        add(out, "  ");
}

static void begin_value(qp_json *out, const char *key)
{
    if (out->has_key) {
        out->has_key = false;
        return;
    }
    if (out->has_value)
        add(out, is_tall(out) ? "," : ", ");
    if (is_tall(out))
        break_line(out, out->depth);
    out->has_value = true;
    if (!key)
        return;
    add(out, "\"");
    add(out, key);
    add(out, "\": ");
}

static bool is_object(qp_json_form form)
{
    return form == QP_OBJECT || form == QP_TALL_OBJECT;
}

void qp_json_open(qp_json *out, const char *key, qp_json_form form)
{
    assert(out->depth < QP_JSON_DEEPEST);
    begin_value(out, key);
    add(out, is_object(form) ? "{" : "[");
    out->open[out->depth++] = form;
    out->has_value = false;
}

void qp_json_close(qp_json *out)
{
    if (is_tall(out) && out->has_value)
        break_line(out, out->depth - 1);
    add(out, is_object(out->open[--out->depth]) ? "}" : "]");
    out->has_value = true;
}

static bool is_plain(qp_str text)
{
    bool plain = true;
    for (size_t i = 0; i < text.size; i++)
        plain &= text.data[i] >= ' ' && text.data[i] <= '~' && text.data[i] != '"' &&
                 text.data[i] != '\\';
    return plain;
}

static void add_escaped(qp_json *out, qp_str text)
{
    size_t capacity = 4 * text.size + 1;
    char *printable = qp_alloc_raw(out->ctx, capacity);
    size_t size = qp_str_printable(text, printable, capacity);
    for (size_t i = 0; i < size; i++) {
        if (printable[i] == '"' || printable[i] == '\\')
            add(out, "\\");
        qp_buffer_add(out->ctx, &out->text, (qp_str){ printable + i, 1 });
    }
    qp_release(out->ctx, printable, capacity);
}

void qp_json_text(qp_json *out, const char *key, qp_str text)
{
    begin_value(out, key);
    add(out, "\"");
    if (is_plain(text))
        qp_buffer_add(out->ctx, &out->text, text);
    else
        add_escaped(out, text);
    add(out, "\"");
}

void qp_json_key(qp_json *out, qp_str key)
{
    qp_json_text(out, NULL, key);
    add(out, ": ");
    out->has_key = true;
}

void qp_json_word(qp_json *out, const char *key, const char *text)
{
    qp_json_text(out, key, qp_str_of(text));
}

void qp_json_verbatim(qp_json *out, const char *key, qp_str json)
{
    begin_value(out, key);
    qp_buffer_add(out->ctx, &out->text, json);
}

void qp_json_integer(qp_json *out, const char *key, int64_t value)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, value);
    qp_json_verbatim(out, key, qp_str_of(digits));
}

void qp_json_number(qp_json *out, const char *key, double value)
{
    if (!isfinite(value)) {
        qp_json_null(out, key);
        return;
    }
    /* Nine digits tell any two floats apart. The caller's locale may have a decimal comma. */
    char digits[32];
    snprintf(digits, sizeof digits, "%.9g", value);
    char *comma = strchr(digits, ',');
    if (comma)
        *comma = '.';
    qp_json_verbatim(out, key, qp_str_of(digits));
    if (!strpbrk(digits, ".e"))
        add(out, ".0");
}

void qp_json_bool(qp_json *out, const char *key, bool value)
{
    qp_json_verbatim(out, key, value ? QP_STR("true") : QP_STR("false"));
}

void qp_json_null(qp_json *out, const char *key)
{
    qp_json_verbatim(out, key, QP_STR("null"));
}

qp_str qp_json_end(qp_json *out)
{
    qp_buffer_add(out->ctx, &out->text, (qp_str){ "\n", sizeof "\n" });
    return (qp_str){ out->text.items, out->text.count - 1 };
}
