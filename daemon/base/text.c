#include "daemon/base/text.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <uv.h>

#include "lib/qp.h"

void qd_text_copy(char *target, size_t size, const char *text)
{
    snprintf(target, size, "%s", text ? text : "");
}

void qd_text_append(char *target, size_t size, const char *format, ...)
{
    size_t used = strlen(target);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(target + used, size - used, format, arguments);
    va_end(arguments);
}

void qd_text_replace(char *text, char from, char to)
{
    while ((text = strchr(text, from)))
        *text++ = to;
}

void qd_text_clean(char *text)
{
    for (const char *end = text + strlen(text); text < end;) {
        size_t length = qp_printable_length((qp_bytes){ (uint8_t *)text, (size_t)(end - text) });
        if (length == 0)
            *text++ = '?';
        text += length;
    }
}

bool qd_text_starts(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

bool qd_text_ends(const char *text, const char *end)
{
    size_t length = strlen(text);
    return length >= strlen(end) && strcmp(text + length - strlen(end), end) == 0;
}

bool qd_text_is_listed(const char *list, const char *word)
{
    while (list && *(list += strspn(list, ", "))) {
        size_t length = strcspn(list, ", ");
        if (length == strlen(word) && strncasecmp(list, word, length) == 0)
            return true;
        list += length;
    }
    return false;
}

static const char hex_digits[] = "0123456789abcdef";

void qd_text_hex(char *target, const void *bytes, size_t size)
{
    for (const uint8_t *byte = bytes; size > 0; size--, byte++) {
        *target++ = hex_digits[*byte >> 4];
        *target++ = hex_digits[*byte & 15];
    }
    *target = '\0';
}

void qd_id_new(char id[QD_ID_SIZE])
{
    uint8_t bytes[QD_ID_SIZE / 2];
    if (uv_random(NULL, NULL, bytes, sizeof bytes, 0, NULL) != 0)
        abort(); /* The system has neither getrandom nor /dev/urandom. */
    qd_text_hex(id, bytes, sizeof bytes);
}

bool qd_id_is_valid(const char *text)
{
    return strspn(text, hex_digits) == QD_ID_SIZE - 1 && text[QD_ID_SIZE - 1] == '\0';
}

const char *qd_json_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

long long qd_json_integer(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

char *qd_json_dump(const json_t *value)
{
    return json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(9));
}
