#include "lib/tensorflow/codec/locate.h"

#include "lib/base/unicode.h"
#include "lib/formats/identify.h"
#include "lib/tensorflow/codec/checkpoint/checkpoint.h"
#include "lib/tensorflow/codec/checkpoint/sorted_table.h"
#include "lib/tensorflow/codec/document.h"
#include "lib/tensorflow/codec/text/text_read.h"
#include "proto/checkpoint.pb-c.h"

#include <stdlib.h>

enum { STATE_NEWEST = 1 };

typedef QP_VEC(const qp_file *) choices;

/* Each list of globs has spaces between them. */
#define SAVED_MODEL_NAMES "saved_model.pb saved_model.pbtxt saved_model.pb.gz saved_model.pbtxt.gz"
#define BYSTANDERS "fingerprint.pb keras_metadata.pb"

static const char *list_paths(qp_ctx *ctx, choices files, const qp_file *but)
{
    qp_strs paths = { 0 };
    QP_EACH (file, files)
        if (*file != but)
            qp_push(ctx, &paths, (*file)->path);
    return qp_str_list(ctx, paths).data;
}

static _Noreturn void refuse_several(qp_ctx *ctx, const char *kind, choices found)
{
    qp_fail_with_remedy(ctx, QP_ERR_INVALID_MODEL,
                        QP_ADVICE("Pack one alone, or name it on the command line"),
                        "the input holds several %s: %s", kind, list_paths(ctx, found, NULL));
}

/* Takes the last number out of a path. */
static qp_str without_number(qp_ctx *ctx, qp_str path, uint64_t *number)
{
    size_t end = path.size, start;
    while (end && (path.data[end - 1] < '0' || path.data[end - 1] > '9'))
        end--;
    for (start = end; start && path.data[start - 1] >= '0' && path.data[start - 1] <= '9';)
        start--;
    *number = strtoull(qp_concat(ctx, qp_str_from(path, start)).data, NULL, 10);
    return qp_concat(ctx, qp_str_head(path, start), QP_STR("#"), qp_str_from(path, end));
}

/* The one with the highest number, if their paths differ in nothing else and, with "#" for the
 * number, match the glob. NULL otherwise. */
static const qp_file *highest(qp_ctx *ctx, choices found, const char *glob)
{
    const qp_file *best = found.items[0];
    uint64_t most, number;
    qp_str pattern = without_number(ctx, best->path, &most);
    QP_EACH (file, found) {
        if (!qp_str_equal(without_number(ctx, (*file)->path, &number), pattern))
            return NULL;
        if (number > most) {
            best = *file;
            most = number;
        }
    }
    return qp_str_glob(qp_str_of(glob), qp_concat(ctx, QP_STR("/"), pattern)) ? best : NULL;
}

/* Numbered folders are versions, of which TensorFlow Serving takes the highest. */
static const qp_file *find_saved_model(qp_ctx *ctx, qp_files files)
{
    choices found = { 0 };
    QP_EACH (file, files)
        if (qp_file_is_named(file, SAVED_MODEL_NAMES) &&
            !(found.count && qp_str_equal(qp_name_scope(found.items[found.count - 1]->path),
                                          qp_name_scope(file->path))))
            qp_push(ctx, &found, file);
    if (found.count <= 1)
        return found.count ? found.items[0] : NULL;
    const qp_file *newest = highest(ctx, found, "*/#/*");
    if (!newest)
        refuse_several(ctx, "SavedModels", found);
    return newest;
}

static const qp_file *beside(qp_ctx *ctx, qp_files files, const qp_file *file, qp_str name)
{
    return qp_files_find(files, qp_name_in(ctx, qp_name_scope(file->path), name));
}

/* The file `checkpoint` has the path that the Saver was given, of which only the end still holds.
 */
static const qp_file *named_newest(qp_ctx *ctx, qp_files files, choices found)
{
    const qp_message_type *type = &tensorflow__checkpoint_state__descriptor;
    QP_EACH (index, found)
        if (!qp_str_equal(qp_name_scope((*index)->path), qp_name_scope(found.items[0]->path)))
            return NULL;
    const qp_file *state = beside(ctx, files, found.items[0], QP_STR("checkpoint"));
    if (!state)
        return NULL;
    qp_str text =
        qp_require_utf8(ctx, state->bytes, QP_ERR_INVALID_MODEL, "the file \"checkpoint\"");
    if (text.size == 0 || !qp_text_starts_as(type, text))
        return NULL;
    qp_str path = qp_path_clean(ctx, qp_wire_bytes(qp_text_read(ctx, type, text), STATE_NEWEST));
    return beside(ctx, files, state, qp_concat(ctx, qp_name_leaf(path), QP_STR(".index")));
}

static const qp_file *choose_checkpoint(qp_ctx *ctx, qp_files files, choices found)
{
    if (found.count <= 1)
        return found.count ? found.items[0] : NULL;
    const qp_file *newest = named_newest(ctx, files, found);
    if (!newest && !(newest = highest(ctx, found, "*-#.index")))
        refuse_several(ctx, "checkpoints", found);
    return newest;
}

static const qp_file *own_graph(qp_ctx *ctx, qp_files files, const qp_file *index)
{
    qp_str prefix = qp_checkpoint_prefix(index);
    const qp_file *plain = qp_files_find(files, qp_concat(ctx, prefix, QP_STR(".meta")));
    return plain ? plain : qp_files_find(files, qp_concat(ctx, prefix, QP_STR(".meta.gz")));
}

/* By content. Names only settle between a graph and, say, notes that start with "version:". */
static choices find_graphs(qp_ctx *ctx, qp_files files)
{
    choices likely = { 0 }, named = { 0 };
    QP_EACH (file, files) {
        qp_poll(ctx);
        if (file->bytes.size == 0 || qp_file_is_named(file, "*.index *.data-*-of-* " BYSTANDERS) ||
            !(qp_is_packed(file->bytes) || qp_document_is_likely(ctx, file->bytes)))
            continue;
        qp_push(ctx, &likely, file);
        if (qp_file_is_named(file, QP_GRAPH_NAMES))
            qp_push(ctx, &named, file);
    }
    return named.count ? named : likely;
}

/* With no graph in sight, a file that is named like one is read for the sake of its error. */
static const qp_file *find_damaged_graph(qp_ctx *ctx, qp_files files, const qp_file *index)
{
    choices all = { 0 };
    QP_EACH (file, files) {
        if (qp_file_is_named(file, QP_GRAPH_NAMES) && !qp_file_is_named(file, BYSTANDERS))
            return file;
        qp_push(ctx, &all, file);
    }
    if (index)
        qp_fail_with_remedy(ctx, QP_ERR_INVALID_MODEL,
                            QP_ADVICE("Add its .meta file or its saved_model.pb. A TensorFlow 2 "
                                      "checkpoint has none: restore it and export a SavedModel"),
                            "the checkpoint \"%.*s\" comes with no graph",
                            QP_SHOW(qp_checkpoint_prefix(index)));
    QP_EACH (file, files)
        qp_refuse_lone_index(ctx, file);
    qp_fail_with_remedy(
        ctx, QP_ERR_INVALID_MODEL,
        QP_ADVICE(
            "Pack a SavedModel's folder, a .meta file with its checkpoint, or a frozen graph"),
        "the input holds no SavedModel, checkpoint or graph; its files are: %s",
        list_paths(ctx, all, NULL));
}

static qp_str variables_path(qp_ctx *ctx, const qp_file *saved_model)
{
    return qp_name_in(ctx, qp_name_scope(saved_model->path), QP_STR("variables/variables.index"));
}

qp_location qp_locate_model(qp_ctx *ctx, qp_files files)
{
    choices graphs = find_graphs(ctx, files), indexes = { 0 };
    QP_EACH (file, files)
        if (qp_file_is_named(file, "*.index") &&
            (qp_is_table(file->bytes) || own_graph(ctx, files, file) ||
             qp_file_is_named(file, "variables.index")))
            qp_push(ctx, &indexes, file);

    qp_location location = { files, find_saved_model(ctx, files), NULL };
    if (location.graph) {
        location.index = qp_files_find(files, variables_path(ctx, location.graph));
        indexes.count = 0;
    } else if ((location.index = choose_checkpoint(ctx, files, indexes))) {
        location.graph = own_graph(ctx, files, location.index);
    }
    if (!location.graph && graphs.count > 1)
        refuse_several(ctx, "graphs", graphs);
    if (!location.graph)
        location.graph =
            graphs.count ? graphs.items[0] : find_damaged_graph(ctx, files, location.index);

    if (graphs.count > 1)
        qp_warn_with_remedy(
            ctx, "model_chosen",
            qp_format(ctx, "read \"%.*s\", and not %s", QP_SHOW(location.graph->path),
                      list_paths(ctx, graphs, location.graph)),
            QP_ADVICE("For another one, pack it alone, or name it on the command line"));
    if (indexes.count > 1)
        qp_warn_with_remedy(
            ctx, "checkpoint_chosen",
            qp_format(ctx, "took the newest checkpoint, \"%.*s\", and not %s",
                      QP_SHOW(location.index->path), list_paths(ctx, indexes, location.index)),
            QP_ADVICE("For another one, pack it alone, or name its prefix on the command line"));
    return location;
}
