#include "daemon/routes/table.h"

#include "daemon/routes/hooks.h"
#include "daemon/routes/jobs.h"
#include "daemon/routes/page.h"
#include "daemon/routes/results.h"
#include "daemon/routes/service.h"
#include "daemon/routes/synchronous.h"

/* Each row names a member, if only with its default, or compilers warn of those left out. */
// clang-format off
const qd_route qd_routes[] = {
    { "POST", "/v1/rewrite", qd_handle_rewrite, QD_ON_WORKER, .prepare = qd_prepare_rewrite, .takes_model = true },
    { "POST", "/v1/inspect", qd_handle_inspect, QD_ON_WORKER, .prepare = qd_prepare_rewrite, .takes_model = true },

    { "POST",   "/v1/jobs",             qd_handle_submission,  QD_ON_STORE, .prepare = qd_prepare_submission, .takes_model = true },
    { "GET",    "/v1/jobs",             qd_handle_job_list,    QD_ON_STORE, .prepare = NULL },
    { "GET",    "/v1/jobs/{id}",        qd_handle_job,         QD_ON_STORE, .prepare = qd_prepare_wait },
    { "DELETE", "/v1/jobs/{id}",        qd_handle_job_removal, QD_ON_STORE, .prepare = NULL },
    { "GET",    "/v1/jobs/{id}/model",  qd_handle_job_model,   QD_ON_STORE, .prepare = NULL },
    { "GET",    "/v1/jobs/{id}/report", qd_handle_job_report,  QD_ON_STORE, .prepare = NULL },

    { "POST", "/v1/hooks/mlflow", qd_handle_mlflow_hook, QD_ON_STORE, .is_public = true },

    { "GET", "/healthz",         qd_handle_health,    QD_ON_LOOP, .is_public = true },
    { "GET", "/readyz",          qd_handle_readiness, QD_ON_LOOP, .is_public = true },
    { "GET", "/metrics",         qd_handle_metrics,   QD_ON_LOOP, .is_public = false },
    { "GET", "/v1/openapi.json", qd_handle_openapi,   QD_ON_LOOP, .is_public = true },
    { "GET", "/",                qd_handle_page,      QD_ON_LOOP, .is_public = true },
    { "GET", "/page/{path}",     qd_handle_page_file, QD_ON_LOOP, .is_public = true },

    { .method = NULL },
};
// clang-format on
