/* Strings that end with a NUL. None of these functions allocates. */
#ifndef QD_BASE_TEXT_H
#define QD_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>

/* Copies into an array, cutting what does not fit. NULL counts as empty. */
#define QD_COPY(array, text) qd_text_copy(array, sizeof(array), text)
void qd_text_copy(char *target, size_t size, const char *text);

/* Adds to the text in an array, cutting what does not fit. */
#define QD_APPEND(array, ...) qd_text_append(array, sizeof(array), __VA_ARGS__)
__attribute__((format(printf, 3, 4))) void qd_text_append(char *target, size_t size,
                                                          const char *format, ...);

void qd_text_replace(char *text, char from, char to);

/* Turns each byte that is no part of a printable UTF-8 character into '?', so that the text is safe
 * in JSON and on a terminal. */
void qd_text_clean(char *text);

bool qd_text_starts(const char *text, const char *start);
bool qd_text_ends(const char *text, const char *end);

/* The length of the text without the white space at its end. */
size_t qd_text_trimmed_length(const char *text);

/* Whether a comma-separated list, which may be NULL, has the word. Case is ignored, as in HTTP. */
bool qd_text_is_listed(const char *list, const char *word);

/* Whether an array that ends with NULL has exactly this name. */
#define QD_NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })
bool qd_text_is_among(const char *const *names, const char *name);

/* Writes 2 * size digits and a NUL. */
void qd_text_hex(char *target, const void *bytes, size_t size);

#endif
