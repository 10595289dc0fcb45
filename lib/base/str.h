/* Borrowed runs of bytes: names, and encoded messages. They may hold NULs and end with none. */
#ifndef QP_BASE_STR_H
#define QP_BASE_STR_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

typedef struct qp_ctx qp_ctx;

typedef struct qp_str {
    const char *data;
    size_t size;
} qp_str;

#define QP_LENGTH(array) (sizeof(array) / sizeof *(array))

/* A literal as an initializer, and as a value. */
#define QP_STR_INIT(literal)                                                                       \
    {                                                                                              \
        "" literal, sizeof(literal) - 1                                                            \
    }
#define QP_STR(literal) ((qp_str)QP_STR_INIT(literal))

/* The arguments of "%.*s" in a message. A long name is cut, so that the advice after it shows. */
#define QP_SHOW(str) (int)((str).size < 240 ? (str).size : 240), ((str).size ? (str).data : "")

static inline qp_str qp_str_of(const char *text)
{
    return (qp_str){ text, strlen(text) };
}

static inline bool qp_str_equal(qp_str a, qp_str b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool qp_str_is(qp_str str, const char *text)
{
    return qp_str_equal(str, qp_str_of(text));
}

static inline qp_str qp_str_head(qp_str str, size_t size)
{
    return (qp_str){ str.data, size };
}

static inline qp_str qp_str_from(qp_str str, size_t start)
{
    return start ? (qp_str){ str.data + start, str.size - start } : str;
}

static inline bool qp_str_starts(qp_str str, qp_str prefix)
{
    return str.size >= prefix.size && qp_str_equal(qp_str_head(str, prefix.size), prefix);
}

static inline bool qp_str_ends(qp_str str, qp_str suffix)
{
    return str.size >= suffix.size &&
           qp_str_equal(qp_str_from(str, str.size - suffix.size), suffix);
}

bool qp_str_contains(qp_str str, qp_str part);

/* Orders by bytes, like memcmp; a prefix comes first. */
int qp_str_compare(qp_str a, qp_str b);

/* Takes the text up to the next separator off `rest`. False when nothing is left. */
bool qp_str_split(qp_str *rest, char separator, qp_str *part);

qp_str qp_str_trim(qp_str str);

/* `*` matches any run of bytes, slashes too, and `?` any one byte. It polls the job, since a
 * request chooses both lengths. */
bool qp_glob(qp_ctx *ctx, qp_str pattern, qp_str str);

/* For a short pattern of our own. */
static inline bool qp_str_glob(qp_str pattern, qp_str str)
{
    return qp_glob(NULL, pattern, str);
}

/* The number of single-byte edits between two strings, of which the first 64 bytes count. */
size_t qp_str_distance(qp_str a, qp_str b);

/* Copies as much as fits into `out` as one NUL-ended line of valid UTF-8, with \xNN for any other
 * byte. Returns its length. Four bytes for each of `str`, and one more, are always enough. */
size_t qp_str_printable(qp_str str, char *out, size_t capacity);

/* These allocate, and end their result with a NUL that its size leaves out. */
qp_str qp_str_join(qp_ctx *ctx, const qp_str *parts, size_t count);
qp_str qp_format(qp_ctx *ctx, const char *format, ...) __attribute__((format(printf, 2, 3)));
#define qp_concat(ctx, ...)                                                                        \
    qp_str_join(ctx, (qp_str[]){ __VA_ARGS__ }, QP_LENGTH(((qp_str[]){ __VA_ARGS__ })))

#endif
