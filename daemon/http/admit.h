/* Decides, from its headers alone, where a request goes and whether it may. */
#ifndef QD_HTTP_ADMIT_H
#define QD_HTTP_ADMIT_H

#include "daemon/http/request.h"

/* Sets the request's route, path and query from `target`, which it changes and borrows. A request
 * that may not go on has a reply afterwards. */
void qd_admit(qd_request *request, char *target, uint64_t declared_size);

/* Whether the request's route takes a body of this size. */
bool qd_admit_size(const qd_request *request, uint64_t size, qd_error *error);

#endif
