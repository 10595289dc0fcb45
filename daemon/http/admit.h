/* Finds a request's route, and checks its access and the limits, before any of its body is read. */
#ifndef QD_HTTP_ADMIT_H
#define QD_HTTP_ADMIT_H

#include "daemon/http/request.h"

/* Sets the request's route, path and query from `target`, which it changes and borrows. If the
 * request is refused, its reply has been set. */
void qd_admit(qd_request *request, char *target, uint64_t declared_size);

/* Whether the request's route takes a body of this size. */
bool qd_admit_size(const qd_request *request, uint64_t size, qd_error *error);

#endif
