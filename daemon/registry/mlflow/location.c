#include "daemon/registry/mlflow/location.h"

#include <string.h>

#include "daemon/base/file.h"
#include "daemon/base/json.h"
#include "daemon/base/text.h"

enum { MOST_PATH = 1024, RUN_SIZE = 128 };

bool qd_location_is_plain(const char *path)
{
    if (strlen(path) > MOST_PATH)
        return false;
    for (;; path++) {
        size_t length = strcspn(path, "/");
        if (length <= 2 && strspn(path, ".") >= length)
            return false;
        path += length;
        if (!*path)
            return true;
    }
}

/* What follows `start`; NULL when the text is NULL or begins otherwise. */
static const char *skip_prefix(const char *text, const char *start)
{
    return text && qd_text_starts(text, start) ? text + strlen(start) : NULL;
}

/* A path begins with "ID/", or with "workspaces/NAME/ID/". */
void qd_location_experiment(char experiment[PATH_MAX], const char *folder)
{
    const char *workspace = skip_prefix(folder, "workspaces/");
    const char *slash = workspace ? strchr(workspace, '/') : NULL;
    const char *id = slash ? slash + 1 : folder;
    int digits = (int)strspn(id, "0123456789");
    bool has_id = digits > 0 && id[digits] == '/';
    snprintf(experiment, PATH_MAX, "%.*s%.*s", (int)(id - folder), folder, has_id ? digits : 1,
             has_id ? id : "0");
}

/* The path in a URI that names our own server's artifact store, or NULL. */
static const char *served_path(const char *uri, const char *server)
{
    const char *rest = skip_prefix(uri, "mlflow-artifacts:");
    if (!rest)
        return skip_prefix(skip_prefix(uri, server), "/api/2.0/mlflow-artifacts/artifacts/");
    const char *host = skip_prefix(rest, "//");
    if (!host || *host == '/')
        return rest;
    const char *ours = strstr(server, "//") + strlen("//");
    size_t length = strcspn(ours, "/");
    return strncmp(host, ours, length) == 0 && host[length] == '/' ? host + length : NULL;
}

/* A URI may hold a password or a signed query, so a message shows only its scheme. */
static bool refuse_foreign(const char *uri, qd_error *error)
{
    int length = (int)strspn(uri, "abcdefghijklmnopqrstuvwxyz0123456789+-");
    bool has_scheme = length < 30 && uri[length] == ':';
    return qd_fail(error, QD_ERR_FORBIDDEN,
                   "the version's files are at an address (%.*s:) that this MLflow server does not "
                   "serve, and quantd calls no other; log the model through the server's own "
                   "artifact store (mlflow-artifacts:/)",
                   has_scheme ? length : 4, has_scheme ? uri : "file");
}

/* Sets `folder` to the path of `uri`/`below`, which must be on our server. */
static bool name_folder(char folder[PATH_MAX], const qd_mlflow *mlflow, const char *uri,
                        const char *below, qd_error *error)
{
    const char *path = served_path(uri, qd_remote_url(mlflow->remote));
    if (!path)
        return refuse_foreign(uri, error);
    snprintf(folder, PATH_MAX, "%s%s%s", path + strspn(path, "/"),
             qd_text_ends(path, "/") ? "" : "/", below);
    while (qd_text_ends(folder, "/"))
        folder[strlen(folder) - 1] = '\0';
    return qd_location_is_plain(folder) ||
           qd_fail(error, QD_ERR_INVALID_MODEL,
                   "the version's source, \"%.300s\", is not a plain path", folder);
}

bool qd_location_of_run(char folder[PATH_MAX], const qd_mlflow *mlflow, const json_t *run,
                        qd_error *error)
{
    const char *uri = qd_json_text(json_object_get(run, "info"), "artifact_uri");
    return name_folder(folder, mlflow, uri, "", error);
}

/* The same, for a folder that must have files. */
static bool use_folder(char folder[PATH_MAX], const qd_mlflow *mlflow, const char *uri,
                       const char *below, qd_error *error)
{
    if (!name_folder(folder, mlflow, uri, below, error))
        return false;
    json_auto_t *files = qd_mlflow_list(mlflow, folder, error);
    return files &&
           (json_array_size(files) > 0 ||
            qd_fail(error, QD_ERR_NOT_FOUND,
                    "there is no folder with files at mlflow-artifacts:/%.300s; upload the "
                    "model before registering it",
                    folder));
}

/* MLflow 3 keeps a run's models apart from its other files. Of those with the name, the newest. */
static bool find_logged_model(json_t **newest, const qd_mlflow *mlflow, const json_t *run,
                              const char *name, qd_error *error)
{
    size_t i;
    json_t *output;
    json_array_foreach (json_object_get(json_object_get(run, "outputs"), "model_outputs"), i,
                        output) {
        const char *id = qd_json_text(output, "model_id");
        char route[PATH_MAX];
        if (!qd_location_is_plain(id) || !qd_path_join(route, "mlflow/logged-models", id, error))
            continue;
        json_auto_t *model = qd_mlflow_get(mlflow, route, NULL, "model", error);
        if (!model && error->code != QD_ERR_NOT_FOUND)
            return false;
        json_t *info = json_object_get(model, "info");
        if (info && strcmp(qd_json_text(info, "name"), name) == 0 &&
            qd_mlflow_number(info, "creation_timestamp_ms") >=
                qd_mlflow_number(*newest, "creation_timestamp_ms")) {
            json_decref(*newest);
            *newest = json_incref(info);
        }
    }
    return true;
}

/* `path` is RUN/BELOW. */
static bool find_in_run(char folder[PATH_MAX], const qd_mlflow *mlflow, const char *path,
                        qd_error *error)
{
    char id[RUN_SIZE];
    size_t length = strcspn(path, "/");
    snprintf(id, sizeof id, "%.*s", (int)length, path);
    const char *below = path + length + strspn(path + length, "/");
    json_auto_t *run =
        qd_mlflow_get(mlflow, "mlflow/runs/get", QD_PAIRS("run_id", id), "run", error);
    if (!run)
        return false;
    const char *uri = qd_json_text(json_object_get(run, "info"), "artifact_uri");
    if (use_folder(folder, mlflow, uri, below, error))
        return true;
    if (error->code != QD_ERR_NOT_FOUND)
        return false;

    qd_error missing = *error;
    json_auto_t *model = NULL;
    if (!find_logged_model(&model, mlflow, run, below, error))
        return false;
    *error = missing;
    return model && use_folder(folder, mlflow, qd_json_text(model, "artifact_uri"), "", error);
}

bool qd_location_find(char folder[PATH_MAX], const qd_mlflow *mlflow, const json_t *version,
                      qd_error *error)
{
    /* The server resolves models:/ URIs, but not runs:/. */
    json_auto_t *answer = qd_mlflow_get(mlflow, "mlflow/model-versions/get-download-uri",
                                        QD_PAIRS("name", qd_json_text(version, "name"), "version",
                                                 qd_json_text(version, "version")),
                                        NULL, error);
    if (!answer)
        return false;
    const char *uri = qd_json_text(answer, "artifact_uri");
    const char *in_run = skip_prefix(uri, "runs:");
    return in_run ? find_in_run(folder, mlflow, in_run + strspn(in_run, "/"), error)
                  : use_folder(folder, mlflow, uri, "", error);
}
