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

/* Adds to the text in an array, cutting what does not fit. */
#define QD_APPEND(array, ...) qd_text_append(array, sizeof(array), __VA_ARGS__)
__attribute__((format(printf, 3, 4))) void qd_text_append(char *target, size_t size,
                                                          const char *format, ...);

/* A string literal as qp_bytes. */
#define QD_BYTES(literal)                                                                          \
    {                                                                                              \
        (const uint8_t *)(literal), sizeof(literal) - 1                                            \
    }

void qd_text_replace(char *text, char from, char to);

/* Turns each byte that is no part of a printable UTF-8 character into '?', so that the text is safe
 * in JSON and on a terminal. */
void qd_text_clean(char *text);

bool qd_text_starts(const char *text, const char *start);
bool qd_text_ends(const char *text, const char *end);

/* Whether a comma-separated list, which may be NULL, has the word, in either case. */
bool qd_text_is_listed(const char *list, const char *word);

/* Writes 2 * size digits and a NUL. */
void qd_text_hex(char *target, const void *bytes, size_t size);

/* An unguessable name: 32 hexadecimal digits. */
enum { QD_ID_SIZE = 33 };
void qd_id_new(char id[QD_ID_SIZE]);
bool qd_id_is_valid(const char *text);

/* A member's string; "" when it is absent or not a string. */
const char *qd_json_text(const json_t *object, const char *key);

/* A member's integer; 0 when it is absent or not one. */
long long qd_json_integer(const json_t *object, const char *key);

/* One line of JSON, for the caller to free; NULL for NULL, or when out of memory. */
char *qd_json_dump(const json_t *value);

#endif
