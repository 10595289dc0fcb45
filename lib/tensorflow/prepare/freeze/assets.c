/* A frozen graph stands alone, so what it reads from assets becomes constants:
 *
 *     ReadFile(path)                              ->  Const
 *     InitializeTableFromTextFile(table, path)    ->  InitializeTable(table, keys, values)
 *
 * In 1.x the path is a tensor that the loader feeds; 2.x assigns that tensor to a variable. */
#include "lib/tensorflow/prepare/freeze/assets.h"

#include "lib/tensorflow/graph/variables.h"

/* What `key_index` and `value_index` may name, beside a column. */
enum { WHOLE_LINE = -2, LINE_NUMBER = -1 };

typedef struct column {
    int64_t index;
    qp_dtype dtype;
    qp_buffer data;
} column;

/* An integer of the type, in decimal. */
static bool parse_integer(qp_str text, qp_dtype dtype, int64_t *number)
{
    text = qp_str_trim(text);
    bool is_negative = qp_str_starts(text, QP_STR("-"));
    text = qp_str_from(text, is_negative);
    *number = 0;
    for (size_t i = 0; i < text.size; i++) {
        int digit = text.data[i] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, is_negative ? -digit : digit, number))
            return false;
    }
    return text.size && (dtype == QP_INT64 || *number == (int32_t)*number);
}

/* Returns what is wrong, or NULL. */
static const char *add_cell(qp_ctx *ctx, column *c, qp_str line, char delimiter, int64_t number)
{
    /* With one more delimiter, an empty last column counts. */
    qp_str cell = line, rest = qp_concat(ctx, line, (qp_str){ &delimiter, 1 });
    for (int64_t i = 0; i <= c->index; i++)
        if (!qp_str_split(&rest, delimiter, &cell))
            return "a line has too few columns";
    if (c->dtype == QP_STRING && c->index != LINE_NUMBER) {
        qp_put_bytes(ctx, &c->data, QP_STRING_VAL_FIELD, cell);
        return NULL;
    }
    if (c->dtype != QP_INT64 && c->dtype != QP_INT32)
        return "its table holds other types than strings and integers";
    if (c->index != LINE_NUMBER && !parse_integer(cell, c->dtype, &number))
        return "a line has no integer where its table needs one";
    qp_buffer_add(ctx, &c->data, (qp_str){ (const char *)&number, qp_dtype_size(c->dtype) });
    return NULL;
}

/* TensorFlow drops carriage returns wherever they are. */
static qp_str without_returns(qp_ctx *ctx, qp_str text)
{
    qp_buffer kept = { 0 };
    for (qp_str run; qp_str_split(&text, '\r', &run);)
        qp_buffer_add(ctx, &kept, run);
    return qp_buffer_str(&kept);
}

static qp_tensor add_column(qp_ctx *ctx, qp_graph *graph, const qp_node *filler, qp_str leaf,
                            const column *c, int64_t count)
{
    qp_value value = { c->dtype, QP_VECTOR_SHAPE(count), qp_buffer_str(&c->data) };
    return qp_output(
        qp_graph_add_constant(ctx, graph, qp_name_in(ctx, filler->name, leaf), &value));
}

/* Returns what is wrong, or NULL. That is an error only if the outputs need the table. */
static const char *fill_from_constants(qp_ctx *ctx, qp_graph *graph, qp_node *filler, qp_str text)
{
    const qp_node *table = qp_origin(filler->inputs[0]).node;
    column keys = { .index = qp_attr_int(filler, "key_index", WHOLE_LINE),
                    .dtype = qp_attr_type(table, "key_dtype", QP_NO_TYPE) };
    column values = { .index = qp_attr_int(filler, "value_index", LINE_NUMBER),
                      .dtype = qp_attr_type(table, "value_dtype", QP_NO_TYPE) };
    qp_str given = qp_attr_string(filler, "delimiter");
    char delimiter = *(given.size ? given.data : "\t");
    int64_t wanted = qp_attr_int(filler, "vocab_size", -1), count = 0;
    uint64_t first = (uint64_t)qp_attr_int(filler, "offset", 0);

    text = without_returns(ctx, text);
    for (qp_str line; count != wanted && qp_str_split(&text, '\n', &line); count++) {
        int64_t number = (int64_t)(first + (uint64_t)count);
        const char *problem =
            line.size ? add_cell(ctx, &keys, line, delimiter, number) : "a line is empty";
        if (problem || (problem = add_cell(ctx, &values, line, delimiter, number)))
            return problem;
    }
    if (count < wanted || count == 0)
        return "it has fewer lines than its table needs";

    qp_tensor inputs[] = { filler->inputs[0],
                           add_column(ctx, graph, filler, QP_STR("keys"), &keys, count),
                           add_column(ctx, graph, filler, QP_STR("values"), &values, count) };
    qp_node_become(filler, qp_info(filler)->on_values);
    qp_node_set_inputs(ctx, filler, inputs, QP_LENGTH(inputs));
    qp_attr_set_type(ctx, filler, "Tkey", keys.dtype);
    qp_attr_set_type(ctx, filler, "Tval", values.dtype);
    return NULL;
}

static void read_from_constant(qp_ctx *ctx, qp_node *reader, qp_str content)
{
    qp_buffer data = { 0 };
    qp_tensor path = reader->inputs[0];
    qp_put_bytes(ctx, &data, QP_STRING_VAL_FIELD, content);
    qp_node_make_constant(ctx, reader,
                          &(qp_value){ QP_STRING, QP_SCALAR_SHAPE, qp_buffer_str(&data) });
    /* Inside a branch or a loop this edge keeps it there; elsewhere freezing drops it. */
    qp_node_add_inputs(ctx, reader, &(qp_tensor){ path.node, QP_CONTROL }, 1);
}

/* The result gives each node's use, by name. */
static qp_map find_uses(qp_ctx *ctx, const qp_graph *graph, qp_asset_uses *uses)
{
    qp_map fed = { 0 }, by_name = { 0 };
    QP_EACH (asset, graph->assets) {
        qp_node *node = qp_graph_find_tensor(graph, asset->tensor).node;
        if (node) {
            *qp_map_slot(ctx, &fed, node->name) = asset;
            qp_push(ctx, uses, (qp_asset_use){ node, asset, NULL });
        }
    }
    QP_EACH (each, graph->nodes) {
        const qp_node *node = *each;
        if (!qp_has_trait(node, QP_ASSIGNS) || node->input_count < 2)
            continue;
        const qp_asset *asset = qp_map_get(&fed, qp_origin(node->inputs[1]).node->name);
        qp_node *variable = qp_variable_of(node->inputs[0]);
        if (asset && variable)
            qp_push(ctx, uses, (qp_asset_use){ variable, asset, NULL });
    }
    QP_EACH (use, *uses)
        *qp_map_slot(ctx, &by_name, use->node->name) = use;
    return by_name;
}

qp_asset_uses qp_embed_assets(qp_ctx *ctx, qp_graph *graph)
{
    qp_asset_uses uses = { 0 };
    qp_map by_name = find_uses(ctx, graph, &uses);
    for (size_t id = 0, count = graph->nodes.count; uses.count && id < count; id++) {
        qp_node *node = graph->nodes.items[id];
        bool fills = qp_is(node, QP_OP_TABLE_FROM_FILE);
        if (!(fills || qp_str_is(node->op_name, "ReadFile")) || node->input_count <= fills)
            continue;
        qp_tensor path = node->inputs[fills];
        const qp_node *variable = qp_variable_of(path);
        qp_asset_use *use =
            qp_map_get(&by_name, (variable ? variable : qp_origin(path).node)->name);
        if (use && use->asset->bytes.data && fills)
            use->obstacle = fill_from_constants(ctx, graph, node, use->asset->bytes);
        else if (use && use->asset->bytes.data)
            read_from_constant(ctx, node, use->asset->bytes);
    }
    return uses;
}

void qp_check_assets(qp_ctx *ctx, qp_asset_uses uses)
{
    QP_EACH (use, uses) {
        if (use->node->removed)
            continue;
        qp_blame(ctx, use->node);
        if (!use->asset->bytes.data)
            qp_fail_with_remedy(ctx, QP_ERR_UNSUPPORTED_GRAPH,
                                QP_ADVICE("Send the SavedModel's whole folder"),
                                "the outputs need the asset \"%.*s\", which is missing, or is only "
                                "a link or a Git LFS pointer",
                                QP_SHOW(use->asset->path));
        qp_fail_with_remedy(
            ctx, QP_ERR_UNSUPPORTED_GRAPH,
            QP_ADVICE("Name the tensors that come from it in `inputs`"),
            "the outputs need the asset \"%.*s\", which cannot become a constant: %s",
            QP_SHOW(use->asset->path),
            use->obstacle ? use->obstacle : "an op needs its path, and not only its content");
    }
}
