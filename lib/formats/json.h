/* Writes JSON straight into the job's arena, so that a report of a million layers never exists as a
 * tree, and workers do not meet in malloc.
 *
 * Each value comes with its key, which is NULL in an array and for the outermost value. Keys are
 * ours, and need no escapes. */
#ifndef QP_FORMATS_JSON_H
#define QP_FORMATS_JSON_H

#include "lib/base/context.h"

enum { QP_JSON_DEEPEST = 8 };

/* A tall container has a line for each value. */
typedef enum qp_json_form { QP_OBJECT, QP_ARRAY, QP_TALL_OBJECT, QP_TALL_ARRAY } qp_json_form;

typedef struct qp_json {
    qp_ctx *ctx;
    qp_buffer text;
    qp_json_form open[QP_JSON_DEEPEST];
    size_t depth;
    bool has_value; /* the open container does, so the next needs a comma */
    bool has_key;   /* qp_json_key has begun the next */
} qp_json;

void qp_json_open(qp_json *out, const char *key, qp_json_form form);
void qp_json_close(qp_json *out);

/* A key of any bytes, for the next value. */
void qp_json_key(qp_json *out, qp_str key);

/* Bytes that are not printable UTF-8 are written as \xNN. */
void qp_json_text(qp_json *out, const char *key, qp_str text);
void qp_json_word(qp_json *out, const char *key, const char *text);
void qp_json_integer(qp_json *out, const char *key, int64_t value);
void qp_json_number(qp_json *out, const char *key, double value); /* null unless it is finite */
void qp_json_bool(qp_json *out, const char *key, bool value);
void qp_json_null(qp_json *out, const char *key);
void qp_json_verbatim(qp_json *out, const char *key, qp_str json);

/* Ends the last line. A NUL follows the text. */
qp_str qp_json_end(qp_json *out);

#endif
