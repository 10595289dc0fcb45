/* Ways to answer a request. A handler calls one qd_reply function, and may then add headers. */
#ifndef QD_HTTP_REPLY_H
#define QD_HTTP_REPLY_H

#include "daemon/http/body.h"
#include "daemon/http/request.h"

/* Copies the body. `type` is its Content-Type, or NULL for none. */
void qd_reply(qd_request *request, unsigned status, const char *type, const void *body,
              size_t size);
/* Takes the reference; NULL means that memory ran out. */
void qd_reply_json(qd_request *request, unsigned status, json_t *body);
void qd_reply_error(qd_request *request, const qd_error *error);
void qd_reply_problem(qd_request *request, const json_t *problem);

/* 200, with the sections one after another. The array is copied, but the bytes are not: keep them
 * alive with qd_request_attach. */
void qd_reply_sections(qd_request *request, const char *type, const qd_section *sections,
                       size_t count);

/* The value is cut at 511 bytes. */
__attribute__((format(printf, 3, 4))) void qd_reply_header(qd_request *request, const char *name,
                                                           const char *format, ...);

#endif
