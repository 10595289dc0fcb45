#include "lib/base/unicode.h"

enum { MARK = 0xfeff, REPLACEMENT = 0xfffd, LAST = 0x10ffff };
enum { LOW_SURROGATES = 0xdc00 };

typedef struct form {
    size_t width;
    bool big_endian;
} form;

static uint32_t unit_at(qp_str bytes, form f, size_t index)
{
    uint32_t unit = 0;
    for (size_t i = 0; i < f.width; i++)
        unit |= (uint32_t)(unsigned char)bytes.data[index * f.width + i]
                << 8 * (f.big_endian ? f.width - 1 - i : i);
    return unit;
}

/* With no mark, the text must start in ASCII, as JSON and the text format do. */
static bool has_form(qp_str bytes, form f)
{
    if (bytes.size < 2 * f.width)
        return false;
    uint32_t first = unit_at(bytes, f, 0), second = unit_at(bytes, f, 1);
    return first == MARK || (first >= '\t' && first <= '~' && second >= '\t' && second <= '~');
}

void qp_put_utf8(qp_ctx *ctx, qp_buffer *out, uint32_t code)
{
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

qp_str qp_to_utf8(qp_ctx *ctx, qp_str bytes)
{
    static const form forms[] = { { 4, false }, { 4, true }, { 2, false }, { 2, true } };
    for (const form *f = forms; f < forms + QP_LENGTH(forms); f++) {
        if (!has_form(bytes, *f))
            continue;
        qp_buffer text = { 0 };
        qp_reserve(ctx, &text, bytes.size / f->width + 4);
        for (size_t i = 0; i < bytes.size / f->width; i++)
            qp_put_utf8(ctx, &text, unit_at(bytes, *f, i));
        bytes = qp_buffer_str(&text);
        break;
    }
    const qp_str mark = QP_STR("\xef\xbb\xbf");
    while (qp_str_starts(bytes, mark))
        bytes = qp_str_from(bytes, mark.size);
    return bytes;
}

qp_str qp_first_text(qp_ctx *ctx, qp_str bytes)
{
    enum { ENOUGH = 256 };
    return qp_str_trim(qp_to_utf8(ctx, bytes.size > ENOUGH ? qp_str_head(bytes, ENOUGH) : bytes));
}
