#include "daemon/registry/mlflow/api.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/array.h"
#include "daemon/base/file.h"
#include "daemon/base/json.h"

#define API "/api/2.0"
#define ARTIFACTS "mlflow-artifacts/artifacts"

/* The server fetches a whole file from its own store before it sends the first byte. */
enum { CALL_SECONDS = 30, SLOWEST_BYTES_A_SECOND = 5000000 };

/* What MLflow's refusals mean to us. The first row that matches counts. Any other answer is
 * QD_ERR_UNAVAILABLE. */
static const struct {
    long status;
    const char *cause; /* MLflow's error_code; NULL for any */
    qd_code code;
    const char *advice;
} refusals[] = {
    { 400, "RESOURCE_ALREADY_EXISTS", QD_OK, "" },
    { 400, "INVALID_PARAMETER_VALUE", QD_ERR_INVALID_MODEL, "" },
    { 401, NULL, QD_ERR_UNAUTHORIZED,
      "; check MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or "
      "MLFLOW_TRACKING_TOKEN" },
    { 403, NULL, QD_ERR_FORBIDDEN,
      "; check the permissions of quantd's user, and MLflow's --allowed-hosts" },
    { 404, "RESOURCE_DOES_NOT_EXIST", QD_ERR_NOT_FOUND, "" },
    { 404, NULL, QD_ERR_UNAVAILABLE, "; check --mlflow-url" },
    { 413, NULL, QD_ERR_TOO_LARGE, "; raise the upload limit of the proxy in front of it" },
};

static bool check_answer(const char *route, const qd_answer *answer, qd_error *error)
{
    if (answer->status == 200)
        return true;
    json_auto_t *body = json_loads(answer->text, 0, NULL);
    const char *cause = qd_json_text(body, "error_code");
    qd_code code = QD_ERR_UNAVAILABLE;
    const char *advice = answer->status / 100 == 3 ? "; quantd follows no redirect" : "";
    for (size_t i = 0; i < QD_COUNT(refusals); i++) {
        if (refusals[i].status == answer->status &&
            (!refusals[i].cause || strcmp(refusals[i].cause, cause) == 0)) {
            code = refusals[i].code;
            advice = refusals[i].advice;
            break;
        }
    }
    const char *message = qd_json_text(body, "message");
    return code == QD_OK || qd_fail(error, code, "MLflow answered %ld to %.300s%s%.400s%s",
                                    answer->status, route, *message ? ": " : "", message, advice);
}

/* The caller frees the answer's text. */
static bool ask(const qd_mlflow *mlflow, const char *route, qd_call call, qd_answer *answer,
                qd_error *error)
{
    char path[PATH_MAX];
    *answer = (qd_answer){ 0 };
    call.path = path;
    call.silence_seconds += CALL_SECONDS;
    call.cancel = mlflow->cancel;
    call.headers = QD_PAIRS("X-MLFLOW-WORKSPACE", mlflow->workspace);
    return qd_path_join(path, API, route, error) &&
           qd_remote_call(mlflow->remote, &call, answer, error) &&
           check_answer(route, answer, error);
}

static json_t *ask_for_json(const qd_mlflow *mlflow, const char *route, qd_call call,
                            const char *member, qd_error *error)
{
    qd_answer answer;
    bool answered = ask(mlflow, route, call, &answer, error);
    json_auto_t *whole = answered ? json_loads(answer.text, JSON_ALLOW_NUL, NULL) : NULL;
    free(answer.text);
    json_t *wanted = member ? json_object_get(whole, member) : whole;
    if (json_is_object(whole) && wanted)
        return json_incref(wanted);
    if (answered)
        qd_fail(error, QD_ERR_UNAVAILABLE,
                "the answer to %.300s is not MLflow's; check --mlflow-url", route);
    return NULL;
}

json_t *qd_mlflow_get(const qd_mlflow *mlflow, const char *route, const char *const *query,
                      const char *member, qd_error *error)
{
    return ask_for_json(mlflow, route, (qd_call){ "GET", .query = query }, member, error);
}

json_t *qd_mlflow_send(const qd_mlflow *mlflow, const char *method, const char *route, json_t *body,
                       const char *member, qd_error *error)
{
    char *text = qd_json_dump(body);
    json_decref(body);
    if (!text) {
        qd_fail_memory(error);
        return NULL;
    }
    qp_bytes piece = { (uint8_t *)text, strlen(text) };
    qd_call call = { method, .type = "application/json", .pieces = &piece, .count = 1 };
    json_t *answer = ask_for_json(mlflow, route, call, member, error);
    free(text);
    return answer;
}

json_t *qd_mlflow_search(const qd_mlflow *mlflow, const char *filter, int64_t since,
                         bool (*keep)(const void *user, const json_t *version), const void *user,
                         qd_error *error)
{
    json_auto_t *kept = json_array();
    json_auto_t *token = NULL;
    do {
        json_auto_t *page =
            qd_mlflow_get(mlflow, "mlflow/model-versions/search",
                          QD_PAIRS("filter", filter, "order_by", "creation_timestamp DESC",
                                   "max_results", "100", "page_token", json_string_value(token)),
                          NULL, error);
        if (!page)
            return NULL;
        size_t i;
        json_t *version;
        json_array_foreach (json_object_get(page, "model_versions"), i, version) {
            if (qd_mlflow_number(version, "creation_timestamp") < since)
                return json_incref(kept);
            if (keep(user, version) && json_array_append(kept, version) != 0) {
                qd_fail_memory(error);
                return NULL;
            }
        }
        json_decref(token);
        token = json_incref(json_object_get(page, "next_page_token"));
    } while (json_string_length(token) > 0);
    return json_incref(kept);
}

bool qd_mlflow_tag(const qd_mlflow *mlflow, const json_t *version, const char *key,
                   const char *value, qd_error *error)
{
    json_t *body = json_pack("{ss ss ss ss*}", "name", qd_json_text(version, "name"), "version",
                             qd_json_text(version, "version"), "key", key, "value", value);
    json_auto_t *answer =
        qd_mlflow_send(mlflow, value ? "POST" : "DELETE",
                       value ? "mlflow/model-versions/set-tag" : "mlflow/model-versions/delete-tag",
                       body, NULL, error);
    return answer != NULL;
}

json_t *qd_mlflow_list(const qd_mlflow *mlflow, const char *folder, qd_error *error)
{
    json_auto_t *answer = qd_mlflow_get(mlflow, ARTIFACTS, QD_PAIRS("path", folder), NULL, error);
    if (!answer)
        return NULL;
    json_t *files = json_object_get(answer, "files");
    files = json_is_array(files) ? json_incref(files) : json_array();
    if (!files)
        qd_fail_memory(error);
    return files;
}

bool qd_mlflow_download(const qd_mlflow *mlflow, const char *path, uint64_t size, int descriptor,
                        qd_error *error)
{
    char route[PATH_MAX];
    qd_answer answer = { 0 };
    qd_call call = { "GET", .sink = &descriptor, .max_size = size,
                     .silence_seconds = (long)(size / SLOWEST_BYTES_A_SECOND) };
    bool got = size == 0 || (qd_path_join(route, ARTIFACTS, path, error) &&
                             ask(mlflow, route, call, &answer, error));
    free(answer.text);
    if (got ? answer.size == size : error->code != QD_ERR_TOO_LARGE)
        return got;
    return qd_fail(error, QD_ERR_UNAVAILABLE,
                   "MLflow listed %.300s with %" PRIu64 " bytes, and then sent another size", path,
                   size);
}

bool qd_mlflow_upload(const qd_mlflow *mlflow, const char *folder, const char *name,
                      const qp_bytes *pieces, size_t count, qd_error *error)
{
    char path[PATH_MAX];
    char route[PATH_MAX];
    qd_answer answer = { 0 };
    qd_call call = { "PUT", .type = "application/octet-stream", .pieces = pieces, .count = count };
    bool put = qd_path_join(path, folder, name, error) &&
               qd_path_join(route, ARTIFACTS, path, error) &&
               ask(mlflow, route, call, &answer, error);
    free(answer.text);
    return put;
}

int64_t qd_mlflow_number(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_string(value) ? strtoll(json_string_value(value), NULL, 10)
                                 : json_integer_value(value);
}
