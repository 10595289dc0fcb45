/* A model registry's webhook. It takes no token: a delivery has its signature. */
#ifndef QD_ROUTES_HOOKS_H
#define QD_ROUTES_HOOKS_H

#include "daemon/routes/app.h"

qd_handler qd_handle_mlflow_hook;

#endif
