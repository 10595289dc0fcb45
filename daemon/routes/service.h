/* The routes that describe the daemon itself. They run on the loop, so no backlog delays them. */
#ifndef QD_ROUTES_SERVICE_H
#define QD_ROUTES_SERVICE_H

#include "daemon/routes/app.h"

qd_handler qd_handle_health, qd_handle_readiness, qd_handle_metrics, qd_handle_openapi;

#endif
