/* A frozen SavedModel has signatures but no Python object to call. That is how MLflow sees a
 * TensorFlow 1 model, so it is described as one, whatever its source was: load_model then returns
 * the signature's function, and the pyfunc flavor can serve it. Values are written as JSON, which
 * YAML includes. */
#include "daemon/registry/mlflow/mlmodel.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/base/json.h"
#include "daemon/base/text.h"

/* Writes "KEY: VALUE" on a line, and releases `value`. */
static bool write_member(FILE *out, const char *indented_key, json_t *value)
{
    bool written = fprintf(out, "%s: ", indented_key) > 0 &&
                   json_dumpf(value, out, JSON_ENCODE_ANY) == 0 && fputc('\n', out) != EOF;
    json_decref(value);
    return written;
}

static bool is_in_numpy(const char *dtype)
{
    return qd_text_is_among(QD_NAMES("bool", "float16", "float32", "float64", "int8", "int16",
                                     "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
                            dtype);
}

/* The report's unknown size is null, and MLflow's is -1. */
static json_t *sizes_of(const json_t *shape)
{
    json_auto_t *sizes = json_array();
    size_t i;
    json_t *size;
    json_array_foreach (shape, i, size)
        if (json_array_append_new(sizes,
                                  json_is_null(size) ? json_integer(-1) : json_incref(size)) != 0)
            return NULL;
    return json_incref(sizes);
}

/* MLflow's schema, which is JSON inside a string; NULL when it cannot describe the tensors. */
static json_t *schema_of(json_t *tensors)
{
    json_auto_t *specs = json_array();
    const char *key;
    json_t *tensor;
    json_object_foreach (tensors, key, tensor) {
        const char *dtype = qd_json_text(tensor, "dtype");
        json_t *shape = json_object_get(tensor, "shape");
        if (!is_in_numpy(dtype) || !json_is_array(shape) ||
            json_array_append_new(specs, json_pack("{ss ss s{ss so}}", "name", key, "type",
                                                   "tensor", "tensor-spec", "dtype", dtype, "shape",
                                                   sizes_of(shape))) != 0)
            return NULL;
    }
    char *text = json_array_size(specs) ? json_dumps(specs, JSON_ENSURE_ASCII) : NULL;
    json_t *schema = json_string(text);
    free(text);
    return schema;
}

static bool write_signature(FILE *out, const json_t *signature)
{
    json_t *inputs = schema_of(json_object_get(signature, "inputs"));
    if (!inputs)
        return true;
    fputs("signature:\n", out);
    if (!write_member(out, "  inputs", inputs))
        return false;
    json_t *outputs = schema_of(json_object_get(signature, "outputs"));
    return write_member(out, "  outputs", outputs ? outputs : json_null());
}

static bool write_tensorflow(FILE *out, const char *model, const json_t *signature,
                             const qd_bundle *side_files)
{
    fputs("  python_function:\n    loader_module: mlflow.tensorflow\n", out);
    if (qd_bundle_file(side_files, "conda.yaml").data) {
        fputs("    env:\n      conda: conda.yaml\n", out);
        if (qd_bundle_file(side_files, "python_env.yaml").data)
            fputs("      virtualenv: python_env.yaml\n", out);
    }
    fputs("  tensorflow:\n    model_type: tf1-estimator\n", out);
    return write_member(out, "    saved_model_dir", json_string(model)) &&
           write_member(out, "    meta_graph_tags",
                        json_incref(json_object_get(signature, "tags"))) &&
           write_member(out, "    signature_def_key",
                        json_string(qd_json_text(signature, "name"))) &&
           write_signature(out, signature);
}

char *qd_mlmodel_write(const char *model, const json_t *signature, const qd_bundle *side_files)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    fputs("flavors:\n  quantd:\n    report: " QD_FILE_REPORT "\n", out);
    bool written = write_member(out, "    model", json_string(model)) &&
                   write_member(out, "    version", json_string(qp_version())) &&
                   (!signature || write_tensorflow(out, model, signature, side_files));
    if (fclose(out) == 0 && written)
        return text;
    free(text);
    return NULL;
}
