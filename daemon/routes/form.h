/* Finds the model and the other inputs in a request's body, without copying them. */
#ifndef QD_ROUTES_FORM_H
#define QD_ROUTES_FORM_H

#include "daemon/base/settings/inputs.h"
#include "daemon/http/request.h"

typedef struct qd_form {
    qd_inputs inputs;
    char file_name[256]; /* of the model, cut to fit and made printable; or "" */
} qd_form;

/* Refuses, from the headers, a Content-Encoding that would not be undone. */
bool qd_form_check_encoding(const qd_request *request, qd_error *error);

/* Splits multipart/form-data; any other body, whatever its `type` (which may be NULL), is the
 * model. Takes time in proportion to the body. */
bool qd_form_read(qd_form *form, const char *type, qp_bytes body, qd_error *error);

#endif
