/* Finds the model, and the ranges if any, in a request's body, without copying them. */
#ifndef QD_HTTP_FORM_H
#define QD_HTTP_FORM_H

#include "daemon/base/error.h"

typedef struct qd_form {
    qp_bytes model;
    qp_bytes ranges; /* `data` is NULL when there are none */
} qd_form;

/* Splits multipart/form-data; any other body, whatever its `type` (which may be NULL), is the
 * model. Takes time in proportion to the body. */
bool qd_form_read(qd_form *form, const char *type, qp_bytes body, qd_error *error);

#endif
