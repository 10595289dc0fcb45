/* What a finished job gives: its model, its report, or its problem. */
#ifndef QD_ROUTES_RESULTS_H
#define QD_ROUTES_RESULTS_H

#include "daemon/routes/app.h"

qd_handler qd_handle_job_model, qd_handle_job_report;

#endif
