#include "daemon/registry/mlflow/source.h"

#include <string.h>

#include "daemon/base/query.h"
#include "daemon/base/text.h"
#include "daemon/registry/mlflow/location.h"
#include "daemon/registry/mlflow/yaml.h"

static bool refuse_flavors(json_t *flavors, qd_error *error)
{
    char names[256] = "";
    const char *name;
    json_t *flavor;
    json_object_foreach (flavors, name, flavor)
        qd_text_append(names, sizeof names, "%s%s", *names ? ", " : "", name);
    return qd_fail(error, QD_ERR_UNSUPPORTED_FORMAT,
                   "quantd takes the flavors tensorflow and keras, and this model has %s",
                   *names ? names : "none");
}

/* A TensorFlow 1 model names the part of its SavedModel that is to be served. */
static bool read_options(qd_source *source, const json_t *flavor, qd_error *error)
{
    char tags[512] = "";
    size_t i;
    json_t *tag;
    json_array_foreach (json_object_get(flavor, "meta_graph_tags"), i, tag)
        if (json_is_string(tag))
            qd_text_append(tags, sizeof tags, "%s%s", *tags ? "," : "", json_string_value(tag));
    const char *signature = qd_json_text(flavor, "signature_def_key");
    return (!*tags || qd_query_add(source->options, "tags", tags, error)) &&
           (!*signature || qd_query_add(source->options, "signature", signature, error));
}

static bool fetch_flavor(qd_source *source, const qd_mlflow *mlflow, const qd_config *config,
                         const json_t *flavor, qd_error *error)
{
    /* Keras models have "data", below which "model" is a folder only if it is a SavedModel. */
    char below[PATH_MAX];
    char folder[PATH_MAX];
    const char *data = qd_json_text(flavor, "data");
    const char *named = qd_json_text(flavor, "saved_model_dir");
    snprintf(below, sizeof below, "%s%s", *named ? named : data, *named ? "" : "/model");
    if (!qd_location_is_plain(below))
        return qd_fail(error, QD_ERR_INVALID_MODEL,
                       "MLmodel must give the model's folder as a plain relative path, not "
                       "\"%.300s\"",
                       *named ? named : data);
    if (!read_options(source, flavor, error) ||
        !qd_path_join(folder, source->folder, below, error) ||
        !qd_bundle_fetch(&source->model, mlflow, config, folder, NULL, error))
        return false;
    if (json_object_size(source->model.places) > 0)
        return true;
    if (*named)
        return qd_fail(error, QD_ERR_INVALID_MODEL,
                       "MLmodel names the folder \"%.300s\", which has no files", named);
    return qd_fail(error, QD_ERR_UNSUPPORTED_FORMAT,
                   "the model is saved as a .keras or .h5 file, which holds no graph; log it with "
                   "mlflow.keras.log_model(model, save_exported_model=True, signature=...)");
}

bool qd_source_fetch(qd_source *source, const qd_mlflow *mlflow, const qd_config *config,
                     const json_t *version, qd_error *error)
{
    static const char *const notes[] = { "MLmodel", QD_FILE_RANGES, QD_ENVIRONMENT_FILES, NULL };
    *source = (qd_source){ .options = json_object() };
    if (!source->options)
        return qd_fail_memory(error);
    if (!qd_location_find(source->folder, mlflow, version, error) ||
        !qd_bundle_fetch(&source->notes, mlflow, config, source->folder, notes, error))
        return false;

    /* With no MLmodel the folder itself is the model, and the library tells which kind. */
    qp_bytes text = qd_bundle_file(&source->notes, "MLmodel");
    if (!text.data)
        return qd_bundle_fetch(&source->model, mlflow, config, source->folder, NULL, error);

    json_auto_t *description = qd_yaml_parse(text, "MLmodel", error);
    if (!description)
        return false;
    json_t *flavors = json_object_get(description, "flavors");
    const json_t *flavor = json_object_get(flavors, "tensorflow");
    if (!flavor)
        flavor = json_object_get(flavors, "keras");
    return flavor ? fetch_flavor(source, mlflow, config, flavor, error)
                  : refuse_flavors(flavors, error);
}

void qd_source_release(qd_source *source)
{
    qd_bundle_release(&source->notes);
    qd_bundle_release(&source->model);
    json_decref(source->options);
    source->options = NULL;
}
