#include "lib/tensorflow/codec/text/text_scanner.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

void qp_scan_fail(const qp_scanner *s, const char *at, qp_str problem)
{
    size_t line = 1, column = 1;
    for (const char *c = s->text.data; c < at; c++) {
        if (*c == '\n' || (*c == '\r' && (c + 1 == at || c[1] != '\n')))
            line++, column = 1;
        else
            column += (*c & 0xc0) != 0x80;
    }
    qp_fail(s->ctx, QP_ERR_INVALID_MODEL, "line %zu, column %zu: %s", line, column, problem.data);
}

void qp_scan_expected(const qp_scanner *s, const char *at, const char *wanted)
{
    enum { SHOWN = 24 };
    qp_str rest = qp_str_from(s->text, (size_t)(at - s->text.data));
    if (rest.size == 0)
        qp_scan_fail(s, at, qp_format(s->ctx, "expected %s, but the text ends here", wanted));
    int size = 1;
    while (size < SHOWN && (size_t)size < rest.size && (unsigned char)at[size] > ' ')
        size++;
    qp_scan_fail(s, at, qp_format(s->ctx, "expected %s, but found `%.*s`", wanted, size, at));
}

/* 0 at the end. */
static char peek(const qp_scanner *s)
{
    return (char)(s->rest.size ? s->rest.data[0] : 0);
}

static char take(qp_scanner *s)
{
    s->rest.size--;
    return *s->rest.data++;
}

void qp_scan_space(qp_scanner *s)
{
    for (bool comment = false; s->rest.size; take(s)) {
        char c = peek(s);
        comment = c == '#' || (comment && c != '\n' && c != '\r');
        if (!comment && c != ' ' && (c < '\t' || c > '\r'))
            return;
    }
}

bool qp_scan_mark(qp_scanner *s, char mark)
{
    if (s->rest.size == 0 || peek(s) != mark)
        return false;
    take(s);
    qp_scan_space(s);
    return true;
}

/* 0 to 35 for digits and letters; more for anything else. */
static unsigned digit_value(char c)
{
    unsigned digit = (unsigned)(c - '0'), letter = (unsigned)((c | 0x20) - 'a');
    return digit < 10 ? digit : letter < 26 ? letter + 10 : 36;
}

qp_str qp_scan_word(qp_scanner *s)
{
    qp_str word = { s->rest.data, 0 };
    bool is_number = digit_value(peek(s)) < 10 || peek(s) == '.';
    for (char c, last = 0; (c = peek(s)); last = take(s), word.size++) {
        bool exponent_sign = is_number && (last | 0x20) == 'e' && (c == '+' || c == '-');
        if (digit_value(c) >= 36 && c != '_' && c != '.' && !exponent_sign)
            break;
    }
    qp_scan_space(s);
    return word;
}

static uint32_t scan_digits(qp_scanner *s, unsigned base, int fewest, int most)
{
    uint32_t value = 0;
    int count = 0;
    for (; count < most && digit_value(peek(s)) < base; count++)
        value = value * base + digit_value(take(s));
    if (count < fewest)
        qp_scan_expected(s, s->rest.data, "a hexadecimal digit");
    return value;
}

/* The low half of a surrogate pair joins the high half before it. */
static void put_utf8(qp_ctx *ctx, qp_buffer *out, uint32_t code)
{
    enum { LOW_SURROGATES = 0xdc00, REPLACEMENT = 0xfffd, LAST = 0x10ffff };
    if (code >> 10 == LOW_SURROGATES >> 10 && out->count >= 3) {
        const unsigned char *last = (unsigned char *)out->items + out->count - 3;
        if (last[0] == 0xed && (last[1] & 0xf0) == 0xa0) {
            code = 0x10000 + ((last[1] & 0xfU) << 16 | (last[2] & 0x3fU) << 10 | (code & 0x3ff));
            out->count -= 3;
        }
    }
    if (code > LAST)
        code = REPLACEMENT;
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    static const unsigned char leads[] = { 0, 0xc0, 0xe0, 0xf0 };
    qp_push(ctx, out, (char)(leads[more] | code >> 6 * more));
    while (more--)
        qp_push(ctx, out, (char)(0x80 | (code >> 6 * more & 0x3f)));
}

static void scan_escape(qp_scanner *s, qp_buffer *out)
{
    static const char letters[] = "abfnrtv\\'\"?", meanings[] = "\a\b\f\n\r\t\v\\'\"?";
    char c = peek(s), byte;
    if (digit_value(c) < 8) {
        byte = (char)scan_digits(s, 8, 1, 3);
    } else if (c == 'x' || c == 'X') {
        take(s);
        byte = (char)scan_digits(s, 16, 1, 2);
    } else if (c == 'u' || c == 'U') {
        int digits = take(s) == 'u' ? 4 : 8;
        put_utf8(s->ctx, out, scan_digits(s, 16, digits, digits));
        return;
    } else {
        const char *letter = c ? strchr(letters, c) : NULL;
        if (!letter)
            qp_scan_expected(s, s->rest.data, "an escape such as \\n or \\377 after the backslash");
        take(s);
        byte = meanings[letter - letters];
    }
    qp_push(s->ctx, out, byte);
}

void qp_scan_string(qp_scanner *s, qp_buffer *out)
{
    if (peek(s) != '"' && peek(s) != '\'')
        qp_scan_expected(s, s->rest.data, "a string in straight quotes");
    while (peek(s) == '"' || peek(s) == '\'') {
        const char *start = s->rest.data;
        for (char quote = take(s), c;;) {
            if (s->rest.size == 0 || (c = take(s)) == '\n')
                qp_scan_fail(s, start, QP_STR("this string has no closing quote on its line"));
            if (c == quote)
                break;
            if (c == '\\')
                scan_escape(s, out);
            else
                qp_push(s->ctx, out, c);
        }
        qp_scan_space(s);
    }
}

/* Decimal, octal or hexadecimal. */
static bool parse_integer(const char *text, bool negative, ProtobufCType type, uint64_t *value)
{
    static const uint64_t greatest[PROTOBUF_C_TYPE_MESSAGE] = {
        [PROTOBUF_C_TYPE_INT32] = INT32_MAX,    [PROTOBUF_C_TYPE_ENUM] = INT32_MAX,
        [PROTOBUF_C_TYPE_INT64] = INT64_MAX,    [PROTOBUF_C_TYPE_SINT64] = INT64_MAX,
        [PROTOBUF_C_TYPE_UINT32] = UINT32_MAX,  [PROTOBUF_C_TYPE_UINT64] = UINT64_MAX,
        [PROTOBUF_C_TYPE_FIXED64] = UINT64_MAX, [PROTOBUF_C_TYPE_BOOL] = 1,
    };
    uint64_t most = greatest[type];
    if (negative)
        most = most == INT32_MAX || most == INT64_MAX ? most + 1 : 0;
    char *end;
    errno = 0;
    *value = strtoull(text, &end, 0);
    if (end == text || *end || errno || *value > most)
        return false;
    if (negative)
        *value = 0 - *value;
    if (type == PROTOBUF_C_TYPE_SINT64)
        *value = *value << 1 ^ (0 - (*value >> 63));
    return true;
}

static bool parse_real(const qp_scanner *s, const char *text, bool negative, bool single,
                       uint64_t *bits)
{
    char *end;
    double real = copysign(strtod_l(text, &end, s->numbers), negative ? -1 : 1);
    float narrow = (float)real;
    *bits = 0;
    memcpy(bits, single ? (void *)&narrow : &real, single ? sizeof narrow : sizeof real);
    return end != text && (!*end || strcasecmp(end, "f") == 0);
}

static bool parse_name(qp_str word, const qp_field_type *type, uint64_t *value)
{
    if (type->type == PROTOBUF_C_TYPE_BOOL) {
        *value = qp_str_is(word, "true") || qp_str_is(word, "True") || qp_str_is(word, "t");
        return *value || qp_str_is(word, "false") || qp_str_is(word, "False") ||
               qp_str_is(word, "f");
    }
    const ProtobufCEnumDescriptor *names = type->descriptor;
    for (unsigned i = 0; type->type == PROTOBUF_C_TYPE_ENUM && i < names->n_values; i++) {
        *value = (uint64_t)names->values[i].value;
        if (qp_str_is(word, names->values[i].name))
            return true;
    }
    return false;
}

uint64_t qp_scan_number(qp_scanner *s, const qp_field_type *type)
{
    const char *at = s->rest.data, *kind = "an integer that fits";
    bool negative = qp_scan_mark(s, '-'), single = type->type == PROTOBUF_C_TYPE_FLOAT;
    if (!negative)
        qp_scan_mark(s, '+');
    qp_str word = qp_scan_word(s);
    char small[64];
    char *text = word.size < sizeof small ? small : qp_alloc_raw(s->ctx, word.size + 1);
    *(char *)mempcpy(text, word.data, word.size) = '\0';
    uint64_t value;
    if (single || type->type == PROTOBUF_C_TYPE_DOUBLE) {
        if (parse_real(s, text, negative, single, &value))
            return value;
        kind = "a number for";
    } else if (parse_integer(text, negative, type->type, &value) ||
               (!negative && parse_name(word, type, &value))) {
        return value;
    } else if (type->type == PROTOBUF_C_TYPE_BOOL) {
        kind = "true or false for";
    } else if (type->type == PROTOBUF_C_TYPE_ENUM) {
        kind = "a known name for";
    }
    qp_scan_expected(s, at, qp_format(s->ctx, "%s \"%s\"", kind, type->name).data);
}
