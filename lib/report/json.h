/* Writes JSON into the job's arena, one small Jansson value at a time, so that a report of a
 * million layers never exists as a tree.
 *
 * The calls that return a value give NULL when memory runs out, and take NULL in turn; writing a
 * NULL fails the job. */
#ifndef QP_REPORT_JSON_H
#define QP_REPORT_JSON_H

#include "lib/base/context.h"

#include <jansson.h>

typedef struct qp_json_writer {
    qp_ctx *ctx;
    qp_buffer text;
    void **held;   /* the value being written, in case the job fails meanwhile */
    bool has_item; /* the open list needs a comma */
} qp_json_writer;

qp_json_writer qp_json_begin(qp_ctx *ctx);

/* These two take the reference. An item goes on a line of its own. */
void qp_json_value(qp_json_writer *out, json_t *value);
void qp_json_item(qp_json_writer *out, json_t *value);

/* Adds the next member's name to the outermost object, which it opens if need be. */
void qp_json_member(qp_json_writer *out, const char *name);
void qp_json_open_list(qp_json_writer *out, const char *name);
void qp_json_close_list(qp_json_writer *out);

/* Closes the object. A NUL follows the text. */
qp_str qp_json_end(qp_json_writer *out);

/* A string of any bytes; those that are not printable UTF-8 are spelled \xNN. */
json_t *qp_json_text(qp_str text);

/* A number, or null for NaN and infinity. */
json_t *qp_json_number(double number);

/* The object or array with one more value. They take both references. */
json_t *qp_json_with(json_t *object, const char *key, json_t *value);
json_t *qp_json_append(json_t *array, json_t *value);

#endif
