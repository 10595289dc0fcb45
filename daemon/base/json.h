/* Shorthands over Jansson. Like its own functions, they take NULL for a value that is absent. */
#ifndef QD_BASE_JSON_H
#define QD_BASE_JSON_H

#include <jansson.h>

/* A member's string; "" when it is absent or not a string. */
const char *qd_json_text(const json_t *object, const char *key);

/* A member's integer; 0 when it is absent or not one. */
long long qd_json_integer(const json_t *object, const char *key);

/* One line of JSON, for the caller to free; NULL for NULL, or when out of memory. */
char *qd_json_dump(const json_t *value);

#endif
