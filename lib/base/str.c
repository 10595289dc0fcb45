#include "lib/base/str.h"

#include "lib/base/context.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

/* For names, this is several times as fast as memmem, which first builds a table. */
bool qp_str_contains(qp_str str, qp_str part)
{
    while (part.size && str.size >= part.size) {
        const char *start = memchr(str.data, part.data[0], str.size - part.size + 1);
        if (!start)
            return false;
        if (memcmp(start, part.data, part.size) == 0)
            return true;
        str = qp_str_from(str, (size_t)(start - str.data) + 1);
    }
    return part.size == 0;
}

int qp_str_compare(qp_str a, qp_str b)
{
    size_t common = a.size < b.size ? a.size : b.size;
    int order = common ? memcmp(a.data, b.data, common) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

bool qp_str_split(qp_str *rest, char separator, qp_str *part)
{
    if (rest->size == 0)
        return false;
    const char *end = memchr(rest->data, separator, rest->size);
    *part = end ? qp_str_head(*rest, (size_t)(end - rest->data)) : *rest;
    *rest = qp_str_from(*rest, part->size + (end != NULL));
    return true;
}

static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

qp_str qp_str_trim(qp_str str)
{
    while (str.size && is_space(str.data[0]))
        str = qp_str_from(str, 1);
    while (str.size && is_space(str.data[str.size - 1]))
        str.size--;
    return str;
}

bool qp_glob(qp_ctx *ctx, qp_str pattern, qp_str str)
{
    /* Only the last star is ever retried, so the cost is at most the product of the lengths. */
    size_t p = 0, s = 0, after_star = 0, retry = 0;
    if (ctx)
        qp_spend(ctx, pattern.size + 1);
    while (s < str.size) {
        if (p < pattern.size && pattern.data[p] == '*') {
            after_star = ++p;
            retry = s;
        } else if (p < pattern.size && (pattern.data[p] == '?' || pattern.data[p] == str.data[s])) {
            p++;
            s++;
        } else if (after_star) {
            if (ctx)
                qp_spend(ctx, s - retry + 1);
            p = after_star;
            s = ++retry;
        } else {
            return false;
        }
    }
    while (p < pattern.size && pattern.data[p] == '*')
        p++;
    return p == pattern.size;
}

size_t qp_str_distance(qp_str a, qp_str b)
{
    enum { MOST = 64 };
    size_t row[MOST + 1], width = MIN(b.size, MOST);
    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (size_t i = 0; i < MIN(a.size, MOST); i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < width; j++) {
            size_t replaced = diagonal + (a.data[i] != b.data[j]);
            diagonal = row[j + 1];
            row[j + 1] = MIN(replaced, MIN(row[j], row[j + 1]) + 1);
        }
    }
    return row[width];
}

size_t qp_edit_distance(const char *first, const char *second)
{
    return qp_str_distance(qp_str_of(first), qp_str_of(second));
}

/* Unicode's line and paragraph separators, and the characters with the property Bidi_Control. */
static bool reorders_text(uint32_t code)
{
    return code == 0x61c || code == 0x200e || code == 0x200f ||
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

size_t qp_printable_length(qp_bytes text)
{
    static const uint32_t first_of_size[] = { 0, 0, 0xa0, 0x800, 0x10000 };
    uint8_t lead = text.size ? text.data[0] : 0;
    if (lead < 0x80)
        return lead >= ' ' && lead != 0x7f;
    size_t size = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc2 || lead > 0xf4 || size > text.size)
        return 0;
    uint32_t code = lead & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((text.data[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text.data[i] & 0x3f);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    bool valid = code >= first_of_size[size] && code <= 0x10ffff && !surrogate;
    return valid && !reorders_text(code) ? size : 0;
}

size_t qp_str_printable(qp_str str, char *out, size_t capacity)
{
    size_t used = 0;
    while (str.size) {
        size_t size = qp_printable_length((qp_bytes){ (const uint8_t *)str.data, str.size });
        size_t needed = size ? size : 4;
        if (used + needed >= capacity)
            break;
        if (size)
            memcpy(out + used, str.data, size);
        else
            snprintf(out + used, needed + 1, "\\x%02x", (unsigned char)str.data[0]);
        used += needed;
        str = qp_str_from(str, size ? size : 1);
    }
    out[used] = '\0';
    return used;
}

qp_str qp_str_join(qp_ctx *ctx, const qp_str *parts, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].size;
    char *text = qp_alloc_raw(ctx, size + 1), *end = text;
    for (size_t i = 0; i < count; i++)
        if (parts[i].size == 1)
            *end++ = parts[i].data[0];
        else if (parts[i].size)
            end = mempcpy(end, parts[i].data, parts[i].size);
    *end = '\0';
    return (qp_str){ text, size };
}

qp_str qp_format(qp_ctx *ctx, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);

    char *text = qp_alloc_raw(ctx, size + 1);
    va_start(arguments, format);
    vsnprintf(text, size + 1, format, arguments);
    va_end(arguments);
    return (qp_str){ text, size };
}
