#include "daemon/base/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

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

size_t qd_text_trimmed_length(const char *text)
{
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    return length;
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

bool qd_text_is_among(const char *const *names, const char *name)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names != NULL;
}

void qd_text_hex(char *target, const void *bytes, size_t size)
{
    static const char hex_digits[] = "0123456789abcdef";
    for (const uint8_t *byte = bytes; size > 0; size--, byte++) {
        *target++ = hex_digits[*byte >> 4];
        *target++ = hex_digits[*byte & 15];
    }
    *target = '\0';
}
