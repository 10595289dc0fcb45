/* The route table. It mirrors api/openapi.json. */
#ifndef QD_ROUTES_TABLE_H
#define QD_ROUTES_TABLE_H

#include "daemon/http/request.h"

/* Ends with a NULL method. The context of a request is a qd_app. */
extern const qd_route qd_routes[];

#endif
