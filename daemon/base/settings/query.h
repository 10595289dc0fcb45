/* A query is a JSON object whose values are strings: a URL's parameters, or a rewrite's options. */
#ifndef QD_BASE_SETTINGS_QUERY_H
#define QD_BASE_SETTINGS_QUERY_H

#include "daemon/base/error.h"

/* Reads "a=1&b=x%20y". A name with no '=' has the value "true". The caller owns the result. */
json_t *qd_query_parse(const char *text, qd_error *error);

/* Refuses a name that is there already, and text that is not UTF-8. */
bool qd_query_add(json_t *query, const char *name, const char *value, qd_error *error);

/* Refuses any name but these, which end with NULL. */
bool qd_query_allow(json_t *query, const char *const *names, qd_error *error);

/* A numeric parameter: its range, and its value once it has been read. */
typedef struct qd_number_parameter {
    const char *name;
    double value; /* the default, which stays if the parameter is absent or empty */
    double low, high;
    bool whole;
} qd_number_parameter;

bool qd_query_number(json_t *query, qd_number_parameter *number, qd_error *error);

/* The library's options for a query, checked. The caller frees them. */
qp_options *qd_query_to_options(json_t *query, qd_error *error);
/* The check alone. */
bool qd_query_check(json_t *query, qd_error *error);

#endif
