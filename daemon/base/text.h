/* Small helpers for strings and JSON. */
#ifndef QD_BASE_TEXT_H
#define QD_BASE_TEXT_H

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>

#define QD_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Copies into an array, cutting what does not fit. NULL counts as empty. */
#define QD_COPY(array, text) qd_text_copy(array, sizeof(array), text)
void qd_text_copy(char *target, size_t size, const char *text);

/* Turns control characters and bytes that are not UTF-8 into '?', so that the text is safe in JSON
 * and on a terminal. */
void qd_text_clean(char *text);

bool qd_text_starts(const char *text, const char *start);
bool qd_text_ends(const char *text, const char *end);

/* How many characters must be added, removed or changed to turn one short word into another. */
size_t qd_text_distance(const char *first, const char *second);

/* Writes 2 * size digits and a NUL. */
void qd_text_hex(char *target, const void *bytes, size_t size);

/* An unguessable name: 32 hexadecimal digits. */
enum { QD_ID_SIZE = 33 };
void qd_id_new(char id[QD_ID_SIZE]);
bool qd_id_is_valid(const char *text);

/* A member's string; "" when it is absent or not a string. */
const char *qd_json_text(const json_t *object, const char *key);

/* One line of JSON, for the caller to free; NULL for NULL, or when out of memory. */
char *qd_json_dump(const json_t *value);

#endif
