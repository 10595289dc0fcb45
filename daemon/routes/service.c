#include "daemon/routes/service.h"

#include <stdlib.h>

#include "daemon/base/memory.h"
#include "daemon/base/telemetry/metrics.h"

void qd_handle_health(qd_request *request)
{
    qd_reply_json(request, 200, json_pack("{ss ss}", "status", "ok", "version", qp_version()));
}

static bool is_ready(const qd_app *app, qd_error *error)
{
    if (app->stopping)
        return qd_fail(error, QD_ERR_UNAVAILABLE, "the daemon is stopping");
    return qd_queue_is_ready(app->queue, error);
}

void qd_handle_readiness(qd_request *request)
{
    qd_error error;
    if (is_ready(qd_request_context(request), &error))
        qd_reply_json(request, 200, json_pack("{ss}", "status", "ready"));
    else
        qd_reply_error(request, &error);
}

void qd_handle_metrics(qd_request *request)
{
    const qd_app *app = qd_request_context(request);
    qd_error error;
    size_t size;
    qd_metrics_set(QD_METRIC_BUILD, QD_LABELS(qp_version()), 1);
    qd_metrics_set(QD_METRIC_READY, QD_NO_LABELS, is_ready(app, &error));
    qd_metrics_set(QD_METRIC_MEMORY_LIMIT, QD_NO_LABELS, (double)qd_memory_limit());
    qd_metrics_set(QD_METRIC_MEMORY_HELD, QD_NO_LABELS, (double)qd_memory_held());
    qd_metrics_set(QD_METRIC_MEMORY_WAITERS, QD_NO_LABELS, (double)qd_memory_waiters());
    if (uv_resident_set_memory(&size) == 0)
        qd_metrics_set(QD_METRIC_RESIDENT_BYTES, QD_NO_LABELS, (double)size);

    char *text = qd_metrics_render(&size);
    if (text) {
        qd_reply(request, 200, "text/plain; version=0.0.4; charset=utf-8", text, size);
    } else {
        qd_fail_memory(&error);
        qd_reply_error(request, &error);
    }
    free(text);
}

void qd_handle_openapi(qd_request *request)
{
    static const uint8_t description[] = {
#include "api/openapi.json.inc"
    };
    qd_reply(request, 200, "application/json", description, sizeof description);
}
