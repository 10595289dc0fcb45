#include "lib/base/unicode.h"

#include <errno.h>
#include <iconv.h>

typedef struct encoding {
    qp_str glob; /* of a file's first bytes */
    const char *fault;
    bool is_utf16;
} encoding;

#define UNMARKED "has NUL bytes, like text in UTF-16 or UTF-32 with no byte order mark"

static const encoding *encoding_of(qp_str bytes)
{
    static const encoding encodings[] = {
        { QP_STR_INIT("\xff\xfe\0\0*"), "is in UTF-32", false },
        { QP_STR_INIT("\0\0\xfe\xff*"), "is in UTF-32", false },
        { QP_STR_INIT("\xff\xfe*"), "starts as UTF-16, but is not valid UTF-16", true },
        { QP_STR_INIT("\xfe\xff*"), "starts as UTF-16, but is not valid UTF-16", true },
        { QP_STR_INIT("\0\0\0\0*"), NULL, false },
        { QP_STR_INIT("?\0?\0?\0?\0"), UNMARKED, false },
        { QP_STR_INIT("\0?\0?\0?\0?"), UNMARKED, false },
        { QP_STR_INIT("*"), NULL, false },
    };
    const encoding *found = encodings;
    while (!qp_str_glob(found->glob, qp_str_head(bytes, bytes.size < 8 ? bytes.size : 8)))
        found++;
    return found;
}

static qp_str from_utf16(qp_ctx *ctx, qp_str bytes)
{
    size_t left = bytes.size, room = left / 2 * 3;
    char *in = (char *)bytes.data, *text = qp_alloc_raw(ctx, room), *end = text;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    /* glibc may say EINVAL when it had no memory to load the converter. */
    if ((intptr_t)converter == -1)
        qp_fail_for_memory(ctx);
    bool is_valid = iconv(converter, &in, &left, &end, &room) != SIZE_MAX || errno == EINVAL;
    iconv_close(converter);
    return is_valid ? (qp_str){ text, (size_t)(end - text) } : bytes;
}

qp_str qp_to_utf8(qp_ctx *ctx, qp_str bytes)
{
    const qp_str mark = QP_STR("\xef\xbb\xbf");
    qp_str text = encoding_of(bytes)->is_utf16 ? from_utf16(ctx, bytes) : bytes;
    while (qp_str_starts(text, mark))
        text = qp_str_from(text, mark.size);
    return text;
}

qp_str qp_require_utf8(qp_ctx *ctx, qp_str bytes, qp_code code, const char *file)
{
    qp_str text = qp_to_utf8(ctx, bytes);
    const char *fault = encoding_of(text)->fault;
    if (fault)
        qp_fail_with_remedy(ctx, code, QP_ADVICE("Save it as UTF-8"), "%s %s", file, fault);
    return text;
}

bool qp_has_control_bytes(qp_str bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        if ((unsigned char)bytes.data[i] < ' ' && (bytes.data[i] < '\t' || bytes.data[i] > '\r'))
            return true;
    return false;
}

qp_str qp_first_text(qp_ctx *ctx, qp_str bytes)
{
    enum { ENOUGH = 256 };
    return qp_str_trim(qp_to_utf8(ctx, bytes.size > ENOUGH ? qp_str_head(bytes, ENOUGH) : bytes));
}

static void release(void *locale)
{
    freelocale(locale);
}

locale_t qp_locale(qp_ctx *ctx, const char *name)
{
    void **locale = qp_defer(ctx, release);
    return *locale = newlocale(LC_CTYPE_MASK, name, NULL);
}
