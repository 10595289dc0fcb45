#include "lib/formats/identify.h"

#include "lib/base/unicode.h"
#include "lib/base/wire.h"

#define FROM_KERAS                                                                                 \
    "Load it with keras.models.load_model, call model.export(\"folder\") (before Keras 2.13, "     \
    "tf.saved_model.save), and send that SavedModel"
#define USE_TFLITE_MODE "Send it with mode=tflite, and in at most one archive"
#define FROM_PYTORCH "Export it with torch.onnx.export, and send that file with samples"
#define FROM_WEIGHTS "Load it into the model that it belongs to, and export that as a SavedModel"
#define FROM_SOURCE "Send the SavedModel or the frozen graph that it was converted from"
#define REPACK "Pack the model as tar, tar.gz or zip"

/* The ONNX Model Zoo packs these tensors with each model. */
#define ONNX_TEST_DATA "input_?.pb output_?.pb"

typedef struct format {
    qp_str mark;
    size_t offset;
    const char *name, *advice;
} format;

/* Marks past offset 0 include NULs, so that no node's name can spell them. */
static const format binary_formats[] = {
    { QP_STR_INIT("\x89HDF\r\n"), 0, "an HDF5 file, as Keras saves (.h5)", FROM_KERAS },
    { QP_STR_INIT("\x80\x02\x8a\x0a\x6c\xfc\x9c\x46"), 0, "a PyTorch file", FROM_PYTORCH },
    { QP_STR_INIT("\x80\x02"), 0, "a Python pickle, as PyTorch saves", FROM_PYTORCH },
    { QP_STR_INIT("\x80\x03"), 0, "a Python pickle", FROM_WEIGHTS },
    { QP_STR_INIT("\x80\x04"), 0, "a Python pickle", FROM_WEIGHTS },
    { QP_STR_INIT("\x80\x05"), 0, "a Python pickle", FROM_WEIGHTS },
    { QP_STR_INIT("\0\0\0\0{\""), 4, "a safetensors file", FROM_WEIGHTS },
    { QP_STR_INIT("\x93NUMPY"), 0, "a NumPy array", FROM_WEIGHTS },
    { QP_STR_INIT("GGUF"), 0, "a GGUF model", FROM_SOURCE },
    { QP_STR_INIT("BZh"), 0, "compressed with bzip2", REPACK },
    { QP_STR_INIT("\3757zXZ"), 0, "compressed with xz", REPACK },
    { QP_STR_INIT("\x28\xb5\x2f\xfd"), 0, "compressed with zstd", REPACK },
    { QP_STR_INIT("7z\xbc\xaf"), 0, "a 7-Zip archive", REPACK },
    { QP_STR_INIT("Rar!\x1a"), 0, "a RAR archive", REPACK },
    { QP_STR_INIT("%PDF-"), 0, "a PDF document", NULL },
    { QP_STR_INIT("\x89PNG"), 0, "a PNG image", NULL },
    { QP_STR_INIT("\xff\xd8\xff"), 0, "a JPEG image", NULL },
};

#define FROM_PAGE "A download probably saved the page about the model; fetch the raw file"

static const format text_formats[] = {
    { QP_STR_INIT("<!"), 0, "an HTML page", FROM_PAGE },
    { QP_STR_INIT("<html"), 0, "an HTML page", FROM_PAGE },
    { QP_STR_INIT("{"), 0, "JSON",
      "Send the model's own bytes; for a Keras or TensorFlow.js model, export a SavedModel" },
};

/* The marks are globs of files' names. TensorFlow's own come first, since its models often lie
 * beside what was converted from them. */
static const format layouts[] = {
    { QP_STR_INIT(QP_GRAPH_NAMES " *.index"), 0, NULL, NULL },
    { QP_STR_INIT("model.weights.h5 model.weights.npz model.weights.json"), 0, "a .keras model",
      FROM_KERAS },
    { QP_STR_INIT("data.pkl"), 0, "a PyTorch file", FROM_PYTORCH },
    { QP_STR_INIT("model.json"), 0, "a TensorFlow.js model", FROM_SOURCE },
};

static const format tflite = { QP_STR_INIT("\0\0TFL3"), 2, "a TFLite (TensorFlow Lite) model",
                               USE_TFLITE_MODE };

static const format *find_marked(qp_str bytes, const format *formats, size_t count)
{
    for (const format *f = formats; f < formats + count; f++)
        if (bytes.size > f->offset && qp_str_starts(qp_str_from(bytes, f->offset), f->mark))
            return f;
    return NULL;
}

/* Like a SavedModel it starts with a version, but its graph is field 7, which may be cut short. */
static bool is_onnx(qp_str bytes)
{
    enum { GRAPH_TAG = 7 << 3 | QP_WIRE_BYTES };
    if (!qp_str_starts(bytes, QP_STR("\x08")))
        return false;
    for (qp_field field; qp_wire_next(&bytes, &field);)
        if (bytes.size && bytes.data[0] == GRAPH_TAG)
            return true;
    return false;
}

static qp_identity identify_file(qp_ctx *ctx, qp_file file)
{
    qp_str text = qp_first_text(ctx, qp_file_content(ctx, &file));
    if (find_marked(file.bytes, &tflite, 1))
        return (qp_identity){ QP_FILE_TFLITE, tflite.name, tflite.advice, file };
    if (is_onnx(file.bytes))
        return (qp_identity){ QP_FILE_ONNX, "an ONNX model", USE_TFLITE_MODE, file };
    const format *f = find_marked(file.bytes, binary_formats, QP_LENGTH(binary_formats));
    /* A GraphDef whose first node has 123 bytes starts with a newline and "{". */
    if (!f && !qp_has_control_bytes(text))
        f = find_marked(text, text_formats, QP_LENGTH(text_formats));
    return f ? (qp_identity){ QP_FILE_OTHER, f->name, f->advice, file } : (qp_identity){ 0 };
}

/* By content, since a model's data is larger than the model. Names only settle between several. */
static const qp_file *find_onnx(qp_ctx *ctx, qp_files files)
{
    const qp_file *found[2] = { 0 };
    qp_strs paths[2] = { 0 };
    QP_EACH (file, files)
        if (is_onnx(file->bytes)) {
            bool is_named = qp_file_is_named(file, "*.onnx");
            found[is_named] = file;
            qp_push(ctx, &paths[is_named], file->path);
        }
    bool has_named = found[1];
    if (paths[has_named].count > 1)
        qp_fail_with_remedy(
            ctx, QP_ERR_INVALID_MODEL, QP_ADVICE("Pack one alone, or name it on the command line"),
            "the input holds several ONNX models: %s", qp_str_list(ctx, paths[has_named]).data);
    return found[has_named];
}

qp_identity qp_identify(qp_ctx *ctx, const qp_upload *upload)
{
    for (const format *f = layouts; f < layouts + QP_LENGTH(layouts); f++)
        QP_EACH (file, upload->files)
            if (qp_file_is_named(file, f->mark.data) && !qp_file_is_named(file, ONNX_TEST_DATA))
                return (qp_identity){ .name = f->name, f->advice };
    const qp_file *onnx = find_onnx(ctx, upload->files);
    if (onnx)
        return identify_file(ctx, *onnx);
    qp_file largest = { upload->path, upload->bytes };
    QP_EACH (file, upload->files)
        if (file->bytes.size > largest.bytes.size)
            largest = *file;
    return largest.bytes.data ? identify_file(ctx, largest) : (qp_identity){ 0 };
}
