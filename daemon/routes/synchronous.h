/* The routes that rewrite while the client waits. */
#ifndef QD_ROUTES_SYNCHRONOUS_H
#define QD_ROUTES_SYNCHRONOUS_H

#include "daemon/routes/app.h"

qd_handler qd_prepare_rewrite, qd_handle_rewrite, qd_handle_inspect;

/* Describes a model in its reply's headers. `counts` is from qd_rewrite_counts. */
void qd_reply_model_headers(qd_request *request, const json_t *counts, const char *suffix);

/* The media type of a result whose file name has this ending. */
const char *qd_model_type(const char *suffix);

#endif
