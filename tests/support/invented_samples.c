#include "tests/support/invented_samples.h"

#include "lib/formats/identify.h"
#include "lib/onnx/ends.h"
#include "lib/tensorflow/graph/attr.h"
#include "lib/tensorflow/import/shapes.h"
#include "lib/tflite/read/ends.h"

#include <archive.h>
#include <archive_entry.h>
#include <inttypes.h>

enum { OPEN_SIZE = 4, MOST_ELEMENTS = 4096, MOST_BYTES = 256 << 10 };

/* Real inputs get values from -1 to 2. The others get 0 and 1, which are also valid indices. */
static qp_str invent_array(qp_ctx *ctx, qp_dtype dtype, qp_shape shape, uint32_t state, size_t runs)
{
    qp_str sizes = qp_format(ctx, "%zu,", runs);
    size_t count = runs;
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t size = shape.dims[axis] >= 0 ? shape.dims[axis] : axis ? OPEN_SIZE : 1;
        if (size > MOST_ELEMENTS || (count *= (size_t)size) > MOST_ELEMENTS)
            return QP_STR("");
        sizes = qp_format(ctx, "%s%" PRId64 ",", sizes.data, size);
    }
    bool is_real = qp_dtype_is_float(dtype);
    float *values = qp_new_array(ctx, float, count);
    for (size_t i = 0; i < count; i++) {
        state = state * 1664525 + 1013904223;
        values[i] = is_real ? (float)(state >> 16) * 3 / 65536 - 1 : (float)(state >> 31);
    }
    qp_str header =
        qp_format(ctx, "{'descr': '<f4', 'fortran_order': False, 'shape': (%s)}\n", sizes.data);
    const char length[] = { (char)header.size, 0 };
    return qp_concat(ctx, QP_STR("\x93NUMPY\1\0"), (qp_str){ length, sizeof length }, header,
                     (qp_str){ (const char *)values, count * sizeof *values });
}

typedef struct invention {
    const qp_model_request *source;
    size_t runs;
    qp_files arrays;
} invention;

static void invent_for_onnx(qp_ctx *ctx, invention *made, qp_str bytes)
{
    const qp_onnx_graph *graph = &qp_onnx_read(ctx, bytes)->graph;
    QP_EACH (name, graph->inputs) {
        qp_ir_type type = qp_onnx_type_in(graph, *name);
        qp_str array =
            invent_array(ctx, type.dtype, type.shape, (uint32_t)made->arrays.count, made->runs);
        qp_push(ctx, &made->arrays, (qp_file){ qp_concat(ctx, *name, QP_STR(".npy")), array });
    }
}

static void invent_for_tflite(qp_ctx *ctx, invention *made, qp_str bytes)
{
    qp_lite_part part = qp_lite_choose_part(ctx, qp_lite_read(ctx, bytes), &(qp_options){ 0 });
    QP_EACH (input, part.inputs) {
        qp_str array =
            invent_array(ctx, input->tensor->dtype, input->shape, input->tensor->id, made->runs);
        qp_push(ctx, &made->arrays, (qp_file){ qp_concat(ctx, input->key, QP_STR(".npy")), array });
    }
}

static void invent_arrays(qp_ctx *ctx, void *argument)
{
    invention *made = argument;
    qp_upload upload = made->source->upload;
    qp_upload_open(ctx, &upload);
    qp_identity found = qp_identify(ctx, &upload);
    if (found.kind != QP_FILE_OTHER) {
        (found.kind == QP_FILE_ONNX ? invent_for_onnx : invent_for_tflite)(ctx, made,
                                                                           found.file.bytes);
        return;
    }
    qp_model model = qp_model_read(ctx, made->source);
    QP_EACH (node, model.graph->nodes)
        if ((*node)->op == QP_OP_PLACEHOLDER)
            qp_push(ctx, &made->arrays,
                    (qp_file){ qp_concat(ctx, (*node)->name, QP_STR(".npy")),
                               invent_array(ctx, qp_tensor_type(qp_output(*node)),
                                            qp_declared_shape(qp_output(*node)), (*node)->id,
                                            made->runs) });
}

static size_t pack(qp_files files, char *packed)
{
    size_t size = 0;
    struct archive *archive = archive_write_new();
    archive_write_set_format_zip(archive);
    archive_write_zip_set_compression_store(archive);
    archive_write_open_memory(archive, packed, MOST_BYTES, &size);
    QP_EACH (file, files) {
        struct archive_entry *entry = archive_entry_new();
        archive_entry_set_pathname(entry, file->path.data);
        archive_entry_set_filetype(entry, AE_IFREG);
        archive_entry_set_size(entry, (la_int64_t)file->bytes.size);
        if (file->bytes.size && archive_write_header(archive, entry) == ARCHIVE_OK)
            archive_write_data(archive, file->bytes.data, file->bytes.size);
        archive_entry_free(entry);
    }
    archive_write_close(archive); /* After a fatal error, freeing alone leaks the buffer. */
    archive_write_free(archive);
    return size;
}

qp_str invent_samples(qp_ctx *ctx, const qp_model_request *source, size_t runs)
{
    qp_ctx reading;
    qp_ctx_init(&reading);
    reading.limits[QP_LIMIT_MEMORY_BYTES] = 32 << 20;
    invention made = { source, runs, { 0 } };
    qp_str samples = { 0 };
    if (qp_try(&reading, invent_arrays, &made) == QP_OK) {
        char *packed = qp_alloc_raw(ctx, MOST_BYTES);
        samples = (qp_str){ packed, pack(made.arrays, packed) };
    }
    qp_ctx_free(&reading);
    return samples;
}
