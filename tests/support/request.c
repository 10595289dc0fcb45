#include "tests/support/request.h"

#include "tests/support/invented_samples.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

static qp_file checkpoint[] = {
    { .path = QP_STR_INIT("checkpoint/model.meta") },
    { .path = QP_STR_INIT("checkpoint/model.index") },
    { .path = QP_STR_INIT("checkpoint/model.data-00000-of-00001") },
};
static qp_file streaming[] = {
    { .path = QP_STR_INIT("streaming/model.meta") },
    { .path = QP_STR_INIT("streaming/model.index") },
    { .path = QP_STR_INIT("streaming/model.data-00000-of-00001") },
};
static qp_file saved_model[] = {
    { .path = QP_STR_INIT("saved_model/saved_model.pb") },
    { .path = QP_STR_INIT("saved_model/variables/variables.index") },
    { .path = QP_STR_INIT("saved_model/variables/variables.data-00000-of-00001") },
};
static qp_file frozen[] = { { .path = QP_STR_INIT("frozen.pb") } };
static qp_file functions[] = { { .path = QP_STR_INIT("functions.pb") } };
static qp_file awkward[] = { { .path = QP_STR_INIT("awkward.pb") } };
static qp_file external[] = {
    { .path = QP_STR_INIT("external/model.onnx") },
    { .path = QP_STR_INIT("external/model.data") },
};
static qp_file float_file[] = { { .path = QP_STR_INIT("float.tflite") } };
static qp_file colours[] = { { .path = QP_STR_INIT("colours.pbtxt") } };
static qp_file pictures[] = { { .path = QP_STR_INIT("pictures.zip") } };
static qp_file streaming_file[] = { { .path = QP_STR_INIT("streaming.tflite") } };
static qp_file control[] = { { .path = QP_STR_INIT("control.onnx") } };
static qp_file recurrent[] = { { .path = QP_STR_INIT("recurrent.onnx") } };

static void load(qp_file *file)
{
    enum { LARGEST = 1 << 16 };
    char path[4096], *bytes = malloc(LARGEST);
    snprintf(path, sizeof path, "%s/%s", MODELS_FOLDER, file->path.data);
    FILE *stream = fopen(path, "rb");
    if (!stream || !bytes) {
        perror(path);
        abort();
    }
    size_t size = fread(bytes, 1, LARGEST, stream);
    fclose(stream);
    file->bytes = (qp_str){ realloc(bytes, size), size }; /* so that a read past its end shows */
}

qp_files model_files(qp_str name)
{
    qp_files files = { frozen, QP_LENGTH(frozen), 0 };
    if (qp_str_is(name, "functions.pb"))
        files.items = functions;
    if (qp_str_is(name, "awkward.pb"))
        files.items = awkward;
    if (qp_str_is(name, "float.tflite"))
        files.items = float_file;
    if (qp_str_is(name, "control.onnx"))
        files.items = control;
    if (qp_str_is(name, "recurrent.onnx"))
        files.items = recurrent;
    if (qp_str_is(name, "colours.pbtxt"))
        files.items = colours;
    if (qp_str_is(name, "pictures.zip"))
        files.items = pictures;
    if (qp_str_is(name, "external"))
        files = (qp_files){ external, QP_LENGTH(external), 0 };
    if (qp_str_is(name, "streaming.tflite"))
        files.items = streaming_file;
    if (qp_str_is(name, "streaming"))
        files = (qp_files){ streaming, QP_LENGTH(streaming), 0 };
    if (qp_str_is(name, "checkpoint"))
        files = (qp_files){ checkpoint, QP_LENGTH(checkpoint), 0 };
    if (qp_str_is(name, "saved_model"))
        files = (qp_files){ saved_model, QP_LENGTH(saved_model), 0 };
    QP_EACH (file, files)
        if (!file->bytes.data)
            load(file);
    return files;
}

qp_str join_pieces(qp_ctx *ctx, const qp_bytes *pieces, size_t count)
{
    qp_str *parts = qp_new_array(ctx, qp_str, count);
    for (size_t i = 0; i < count; i++)
        parts[i] = (qp_str){ (const char *)pieces[i].data, pieces[i].size };
    return qp_str_join(ctx, parts, count);
}

bool attempt_prepare(attempt *try, const request *wanted)
{
    *try = (attempt){ .options = qp_options_new() };
    QP_EACH (setting, wanted->settings)
        if (try->options &&
            qp_options_set(try->options, setting->name, setting->value, &try->error))
            return false;
    try->job = try->options ? qp_job_new() : NULL;
    if (!try->job) {
        qp_error_set(&try->error, QP_ERR_NO_MEMORY, "no memory for the options or the job");
        return false;
    }
    qp_job_set_limit(try->job, QP_LIMIT_UNPACKED_BYTES, 16 << 20);
    qp_job_set_limit(try->job, QP_LIMIT_MEMORY_BYTES, wanted->memory_limit);
    qp_job_set_limit(try->job, QP_LIMIT_NODES, 20000);

    if (wanted->source.upload.files.count == 0)
        qp_job_set_model(try->job, wanted->source.upload.bytes.data,
                         wanted->source.upload.bytes.size);
    QP_EACH (file, wanted->source.upload.files)
        qp_job_add_file(try->job, file->path.data, file->bytes.data, file->bytes.size);
    if (wanted->ranges.data)
        qp_job_set_ranges(try->job, wanted->ranges.data, wanted->ranges.size);
    if (wanted->samples.data)
        qp_job_set_samples(try->job, wanted->samples.data, wanted->samples.size);
    return true;
}

void attempt_free(attempt *try)
{
    qp_job_free(try->job);
    qp_options_free(try->options);
}

/* Gives each name in an observed graph the range from -1 to 2. */
static qp_str invent_ranges(qp_ctx *ctx, const qp_job *observed)
{
    size_t count;
    const qp_bytes *pieces = qp_job_model(observed, &count);
    qp_model model =
        qp_model_read(ctx, &(qp_model_request){ .upload.bytes = join_pieces(ctx, pieces, count) });
    const qp_node *node = qp_graph_find(model.graph, QP_STR("quantd/names"));
    qp_value names = { 0 };
    if (node)
        qp_constant_value(ctx, node, &names);

    json_t *ranges = json_object();
    for (qp_field name; qp_wire_next(&names.data, &name);)
        json_object_setn_new(ranges, name.bytes.data, name.bytes.size, json_pack("[i,i]", -1, 2));
    char *text = json_dumps(ranges, 0);
    qp_str copy = qp_concat(ctx, qp_str_of(text));
    free(text);
    json_decref(ranges);
    return copy;
}

static void observe(request *converting)
{
    attempt try;
    if (attempt_prepare(&try, converting)) {
        qp_options_set(try.options, "mode", "observe", &try.error);
        qp_options_set(try.options, "container", "graphdef", &try.error);
        if (qp_job_rewrite(try.job, try.options) == QP_OK)
            converting->ranges = invent_ranges(&converting->memory, try.job);
    }
    attempt_free(&try);
}

void request_init(request *made, qp_str line, qp_str payload)
{
    *made = (request){ .source.upload.bytes = payload, .memory_limit = 32 << 20 };
    qp_ctx *ctx = &made->memory;
    qp_ctx_init(ctx);
    qp_str model = { 0 }, replaced = { 0 };
    bool converts = false;
    size_t runs = 0;
    for (qp_str value, name; qp_str_split(&line, '&', &value);) {
        converts |= qp_str_is(value, "mode=convert");
        if (!qp_str_split(&value, '=', &name))
            continue;
        if (qp_str_is(name, "model"))
            model = qp_concat(ctx, value);
        else if (qp_str_is(name, "payload"))
            replaced = value;
        else if (qp_str_is(name, "samples"))
            runs = strtoul(qp_concat(ctx, value).data, NULL, 10) % 1000;
        else
            qp_push(ctx, &made->settings,
                    (option_setting){ qp_concat(ctx, name).data, qp_concat(ctx, value).data });
    }

    qp_files files = model.data ? model_files(model) : (qp_files){ 0 };
    if (files.count == 1) {
        made->source.upload.bytes = files.items[0].bytes;
    } else {
        QP_EACH (file, files) {
            bool is_replaced = replaced.size && qp_str_ends(file->path, replaced);
            qp_push(ctx, &made->source.upload.files,
                    (qp_file){ file->path, is_replaced ? payload : file->bytes });
        }
    }
    if (qp_str_is(replaced, "ranges"))
        made->ranges = payload;
    else if (qp_str_is(replaced, "samples"))
        made->samples = payload;
    else if (runs)
        made->samples = invent_samples(ctx, &made->source, runs);
    else if (converts)
        observe(made);
}

void request_free(request *made)
{
    qp_ctx_free(&made->memory);
}
