#include "daemon/routes/hooks.h"

void qd_handle_mlflow_hook(qd_request *request)
{
    qd_app *app = qd_request_context(request);
    qd_delivery delivery = {
        .id = qd_request_header(request, "X-MLflow-Delivery-Id"),
        .timestamp = qd_request_header(request, "X-MLflow-Timestamp"),
        .signature = qd_request_header(request, "X-MLflow-Signature"),
        .body = qd_request_body(request),
        .request_id = qd_request_id(request),
    };
    qd_error error;
    const char *ignored = NULL;
    if (!qd_registry_deliver(app->registry, app->queue, &delivery, &ignored, &error))
        qd_reply_error(request, &error);
    else if (ignored)
        qd_reply_json(request, 200, json_pack("{ss ss}", "status", "ignored", "reason", ignored));
    else
        qd_reply_json(request, 202, json_pack("{ss}", "status", "queued"));
}
