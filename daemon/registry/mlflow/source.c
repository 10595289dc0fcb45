#include "daemon/registry/mlflow/source.h"

#include <string.h>

#include "daemon/base/json.h"
#include "daemon/base/settings/query.h"
#include "daemon/base/text.h"
#include "daemon/registry/mlflow/location.h"
#include "daemon/registry/mlflow/yaml.h"

#define SAMPLE_FILES(name)                                                                         \
    name ".npy", name ".npz", name ".zip", name ".tar", name ".tar.gz", name ".tgz"
#define CALIBRATION_FILES SAMPLE_FILES("samples"), SAMPLE_FILES("validation"), "ranges.json"

enum { MOST_SIDE_FILE_BYTES = 16 << 20 };

static bool refuse_flavors(json_t *flavors, qd_error *error)
{
    char names[256] = "";
    const char *name;
    json_t *flavor;
    json_object_foreach (flavors, name, flavor)
        qd_text_append(names, sizeof names, "%s%s", *names ? ", " : "", name);
    return qd_fail(error, QD_ERR_UNSUPPORTED_FORMAT,
                   "quantd takes the flavors tensorflow, keras and onnx, and this model has %s",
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

static bool fetch_tensorflow(qd_source *source, const qd_mlflow *mlflow, const qd_config *config,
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
        !qd_bundle_fetch(&source->model, mlflow, config, folder, (qd_file_filter){ 0 }, error))
        return false;
    if (json_object_size(source->model.extents) > 0)
        return true;
    if (*named)
        return qd_fail(error, QD_ERR_INVALID_MODEL,
                       "MLmodel names the folder \"%.300s\", which has no files", named);
    return qd_fail(
        error, QD_ERR_UNSUPPORTED_FORMAT,
        "the model is saved as a .keras or .h5 file, which holds no graph; log it with "
        "mlflow.keras.log_model(model, save_exported_model=True, signature=...) or, if it has "
        "several inputs, log its export in a tf.Module");
}

static bool fetch_all_but_samples(qd_source *source, const qd_mlflow *mlflow,
                                  const qd_config *config, qd_error *error)
{
    return qd_bundle_fetch(&source->model, mlflow, config, source->folder,
                           (qd_file_filter){ .except = QD_NAMES(CALIBRATION_FILES) }, error);
}

/* MLflow writes the weights beside the model, in a file whose name only the model knows. */
static bool fetch_onnx(qd_source *source, const qd_mlflow *mlflow, const qd_config *config,
                       const json_t *flavor, qd_error *error)
{
    const char *name = qd_json_text(flavor, "data");
    if (!fetch_all_but_samples(source, mlflow, config, error))
        return false;
    source->onnx = qd_bundle_file(&source->model, name);
    return (source->onnx.data && !strchr(name, '/')) ||
           qd_fail(error, QD_ERR_INVALID_MODEL,
                   "MLmodel names the ONNX model \"%.300s\", which is not a file beside it", name);
}

bool qd_source_fetch(qd_source *source, const qd_mlflow *mlflow, const qd_config *config,
                     const json_t *version, qd_error *error)
{
    qd_file_filter side_files = { .only = QD_NAMES("MLmodel", QD_ENVIRONMENT_FILES),
                                  .max_size = MOST_SIDE_FILE_BYTES };
    *source = (qd_source){ .options = json_object() };
    if (!source->options)
        return qd_fail_memory(error);
    if (!qd_location_find(source->folder, mlflow, version, error) ||
        !qd_bundle_fetch(&source->side_files, mlflow, config, source->folder, side_files, error))
        return false;

    /* With no MLmodel the folder itself is the model, and the library tells which kind. */
    qp_bytes text = qd_bundle_file(&source->side_files, "MLmodel");
    if (!text.data)
        return fetch_all_but_samples(source, mlflow, config, error);

    json_auto_t *description = qd_yaml_parse(text, "MLmodel", error);
    if (!description)
        return false;
    json_t *flavors = json_object_get(description, "flavors");
    const json_t *flavor = json_object_get(flavors, "tensorflow");
    if (!flavor)
        flavor = json_object_get(flavors, "keras");
    if (flavor)
        return fetch_tensorflow(source, mlflow, config, flavor, error);
    flavor = json_object_get(flavors, "onnx");
    return flavor ? fetch_onnx(source, mlflow, config, flavor, error)
                  : refuse_flavors(flavors, error);
}

static const char *read_external_data(void *bundle, const char *path, qp_bytes *content)
{
    *content = qd_bundle_file(bundle, path);
    return content->data ? NULL : "is not among the version's files";
}

void qd_source_give_model(qd_source *source, qp_job *job)
{
    if (source->onnx.data) {
        qp_job_set_model(job, source->onnx.data, source->onnx.size);
        qp_job_set_file_reader(job, read_external_data, &source->model);
        return;
    }
    const char *path;
    json_t *extent;
    json_object_foreach (source->model.extents, path, extent) {
        qp_bytes file = qd_bundle_file(&source->model, path);
        qp_job_add_file(job, path, file.data, file.size);
    }
}

/* A file is taken for the input that it is named after. */
static bool take_input(qd_source *source, const char *path, qd_error *error)
{
    for (qd_input input = 0; input < QD_INPUT_COUNT; input++) {
        const char *name = qd_input_table[input].name;
        if (!qd_text_starts(path, name))
            continue;
        if (source->inputs.files[input].data)
            return qd_fail(error, QD_ERR_INVALID_SAMPLES,
                           "the version has both %s and another %s file; keep only one of them",
                           path, name);
        source->inputs.files[input] = qd_bundle_file(&source->calibration, path);
    }
    return true;
}

bool qd_source_fetch_calibration(qd_source *source, const qd_mlflow *mlflow,
                                 const qd_config *config, qd_error *error)
{
    qd_file_filter filter = { .only = QD_NAMES(CALIBRATION_FILES) };
    if (!qd_bundle_fetch(&source->calibration, mlflow, config, source->folder, filter, error))
        return false;
    const char *path;
    json_t *extent;
    json_object_foreach (source->calibration.extents, path, extent)
        if (!take_input(source, path, error))
            return false;
    return true;
}

void qd_source_release(qd_source *source)
{
    qd_bundle_release(&source->side_files);
    qd_bundle_release(&source->model);
    qd_bundle_release(&source->calibration);
    json_decref(source->options);
    source->options = NULL;
}
