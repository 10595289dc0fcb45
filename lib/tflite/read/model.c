#include "lib/tflite/read/model.h"

#include <inttypes.h>

typedef struct reader {
    qp_ctx *ctx;
    qp_lite_model *model;
    qp_flat_vector buffers, codes;
    qp_map names;
} reader;

const qp_lite_graph *qp_lite_graph_at(const qp_lite_model *model, qp_flat_record table,
                                      uint64_t index)
{
    qp_flat_require(table.file, table.position, index < model->graphs.count,
                    "it refers to a subgraph that does not exist");
    return &model->graphs.items[index];
}

qp_lite_tensor *qp_lite_tensor_at(const qp_lite_graph *graph, qp_flat_record table, uint64_t index)
{
    qp_flat_require(table.file, table.position, index < graph->tensors.count,
                    "it refers to a tensor that does not exist");
    return &graph->tensors.items[index];
}

qp_shape qp_lite_shape(qp_flat_vector sizes)
{
    if (sizes.count > QP_MAX_RANK)
        return QP_UNKNOWN_SHAPE;
    qp_shape shape = { .rank = (int)sizes.count };
    for (size_t axis = 0; axis < sizes.count; axis++)
        shape.dims[axis] = qp_flat_integer_at(sizes, axis);
    return shape;
}

/* Tensors */

/* Large files keep their data after the FlatBuffer. An offset of 1 is a placeholder. */
static qp_str read_data(const reader *r, uint64_t index)
{
    if (index == 0)
        return QP_STR("");
    qp_flat_record buffer = qp_flat_table_at(r->buffers, index);
    uint64_t offset = qp_flat_number(buffer, BUFFER_OFFSET, 8);
    return offset > 1 ? qp_flat_range(buffer.file, offset, qp_flat_number(buffer, BUFFER_SIZE, 8))
                      : qp_flat_bytes(buffer, BUFFER_DATA);
}

static qp_str make_name(reader *r, qp_str written, uint32_t id)
{
    qp_str first = QP_STR("");
    qp_str_split(&written, ';', &first);
    qp_str name = qp_concat(r->ctx, first.size ? first : QP_STR("tensor"));
    for (char *c = (char *)name.data; c < name.data + name.size; c++)
        if (*c == ',' || *c == '@' || *c == '\0')
            *c = '_';
    while (qp_map_get(&r->names, name))
        name = qp_format(r->ctx, "%s#%" PRIu32, name.data, id);
    *qp_map_slot(r->ctx, &r->names, name) = r;
    return name;
}

static qp_lite_tensor read_tensor(reader *r, qp_flat_record table, uint32_t id)
{
    qp_lite_tensor t = { table,
                         .written_name = qp_flat_bytes(table, TENSOR_NAME),
                         .type = (uint8_t)qp_flat_number(table, TENSOR_TYPE, 1),
                         .shape = qp_lite_shape(qp_flat_list(table, TENSOR_SHAPE, 4)),
                         .data = read_data(r, qp_flat_number(table, TENSOR_BUFFER, 4)),
                         .id = id,
                         .id_in_model = (uint32_t)r->model->tensor_count++ };
    t.written_name.size -= qp_str_ends(t.written_name, QP_STR(":0")) ? 2 : 0;
    qp_spend(r->ctx, t.written_name.size);
    t.name = make_name(r, t.written_name, t.id_in_model);
    t.dtype = qp_tflite_dtype(t.type);
    qp_flat_vector scales =
        qp_flat_list(qp_flat_child(table, TENSOR_QUANTIZATION), QUANTIZATION_SCALES, 4);
    t.has_scales = !qp_dtype_is_float(t.dtype) &&
                   (scales.count > 1 || (scales.count && qp_flat_integer_at(scales, 0)));
    return t;
}

static qp_lite_tensors list_tensors(const reader *r, const qp_lite_graph *graph,
                                    qp_flat_record table, int slot, bool may_have_gaps)
{
    qp_flat_vector indices = qp_flat_list(table, slot, 4);
    qp_lite_tensors tensors = { 0 };
    qp_reserve(r->ctx, &tensors, indices.count);
    for (size_t i = 0; i < indices.count; i++) {
        int64_t index = qp_flat_integer_at(indices, i);
        qp_push(r->ctx, &tensors,
                index == -1 && may_have_gaps ? NULL
                                             : qp_lite_tensor_at(graph, table, (uint64_t)index));
    }
    return tensors;
}

/* Operators */

static void read_code(const reader *r, qp_lite_node *node)
{
    qp_flat_record code = qp_flat_table_at(r->codes, qp_flat_number(node->table, OPERATOR_CODE, 4));
    int32_t old = (int32_t)qp_flat_number(code, CODE_DEPRECATED, 1),
            number = (int32_t)qp_flat_number(code, CODE_BUILTIN, 4);
    number = number > old ? number : old;
    node->row = qp_find_operator(number, &node->code);
    node->op_name =
        node->row ? qp_str_of(node->row->name) : qp_format(r->ctx, "BUILTIN_%" PRId32, number);
    if (qp_str_is(node->op_name, "CUSTOM"))
        node->op_name =
            qp_format(r->ctx, "custom %.*s", QP_SHOW(qp_flat_bytes(code, CODE_CUSTOM_NAME)));
    qp_spend(r->ctx, 200);
}

static void read_node(reader *r, const qp_lite_graph *graph, qp_lite_node *node)
{
    read_code(r, node);
    node->inputs = list_tensors(r, graph, node->table, OPERATOR_INPUTS, true);
    node->outputs = list_tensors(r, graph, node->table, OPERATOR_OUTPUTS, false);
    QP_EACH (output, node->outputs) {
        if ((*output)->producer)
            qp_fail(r->ctx, QP_ERR_INVALID_GRAPH, "the tensor \"%.*s\" is computed twice",
                    QP_SHOW((*output)->name));
        (*output)->producer = node;
    }
    const qp_lite_tensor *first = node->outputs.count ? node->outputs.items[0] : NULL;
    node->name = first ? first->name : node->op_name;
    qp_push(r->ctx, &node->names, node->name);
    qp_str rest = first ? first->written_name : QP_STR(""), fused;
    for (qp_str_split(&rest, ';', &fused); qp_str_split(&rest, ';', &fused);)
        if (fused.size)
            qp_push(r->ctx, &node->names, fused);
}

static void check_order(qp_ctx *ctx, const qp_lite_node *node)
{
    QP_EACH (input, node->inputs)
        if (*input && (*input)->producer && (*input)->producer->id >= node->id)
            qp_fail(ctx, QP_ERR_INVALID_GRAPH,
                    "the node \"%.*s\" reads \"%.*s\" before that is computed", QP_SHOW(node->name),
                    QP_SHOW((*input)->name));
}

/* A file with float activations may still expand its int8 weights, or look rows up in them. */
static void refuse_quantized(qp_ctx *ctx, const qp_lite_tensor *t)
{
    const qp_lite_node *p = t->producer;
    bool is_weights =
        p && (p->code == QP_IR_GATHER || p->code == QP_IR_GATHER_ND ||
              qp_str_is(p->op_name, "EMBEDDING_LOOKUP") || qp_str_is(p->op_name, "DENSIFY"));
    if (t->has_scales && !is_weights)
        qp_fail_with_remedy(
            ctx, QP_ERR_UNSUPPORTED_FORMAT,
            QP_ADVICE("Send the float .tflite file, or the model that it was converted from"),
            "the input is a TensorFlow Lite file whose activations are already quantized, such as "
            "\"%.*s\"",
            QP_SHOW(t->name));
}

static void read_graph(reader *r, qp_flat_record table, qp_lite_graph *graph)
{
    qp_ctx *ctx = r->ctx;
    qp_flat_vector tensors = qp_flat_list(table, GRAPH_TENSORS, 4),
                   nodes = qp_flat_list(table, GRAPH_OPERATORS, 4);
    r->model->node_count += nodes.count;
    if (r->model->node_count > ctx->limits[QP_LIMIT_NODES])
        qp_fail(ctx, QP_ERR_LIMIT_EXCEEDED, "the model passes the limit of %" PRIu64 " nodes",
                ctx->limits[QP_LIMIT_NODES]);
    for (uint32_t i = 0; i < tensors.count; i++)
        qp_push(ctx, &graph->tensors, read_tensor(r, qp_flat_table_at(tensors, i), i));
    graph->inputs = list_tensors(r, graph, table, GRAPH_INPUTS, false);
    graph->outputs = list_tensors(r, graph, table, GRAPH_OUTPUTS, false);
    for (uint32_t i = 0; i < nodes.count; i++)
        qp_push(ctx, &graph->nodes, (qp_lite_node){ qp_flat_table_at(nodes, i), .id = i });
    QP_EACH (node, graph->nodes)
        read_node(r, graph, node);
    QP_EACH (input, graph->inputs) {
        if ((*input)->producer)
            qp_fail(ctx, QP_ERR_INVALID_GRAPH,
                    "the tensor \"%.*s\" is an input, and is computed too",
                    QP_SHOW((*input)->name));
    }
    QP_EACH (node, graph->nodes)
        check_order(ctx, node);
}

void qp_lite_require_float(qp_ctx *ctx, const qp_lite_model *model)
{
    QP_EACH (graph, model->graphs) {
        QP_EACH (input, graph->inputs)
            refuse_quantized(ctx, *input);
        QP_EACH (node, graph->nodes)
            QP_EACH (output, node->outputs)
                refuse_quantized(ctx, *output);
    }
}

const qp_lite_model *qp_lite_read(qp_ctx *ctx, qp_str bytes)
{
    qp_lite_model *model = qp_new(ctx, qp_lite_model);
    model->file = (qp_flat_file){ ctx, bytes };
    qp_flat_record root = model->root = qp_flat_root(&model->file);
    qp_flat_vector graphs = qp_flat_list(root, MODEL_SUBGRAPHS, 4);
    qp_flat_require(root.file, root.position,
                    qp_flat_number(root, MODEL_VERSION, 4) == SCHEMA_VERSION,
                    "the version of its schema is not 3");
    qp_flat_require(root.file, root.position, graphs.count, "it has no subgraph");
    reader r = { ctx, model, .buffers = qp_flat_list(root, MODEL_BUFFERS, 4),
                 .codes = qp_flat_list(root, MODEL_CODES, 4) };
    for (size_t i = 0; i < graphs.count; i++) {
        qp_lite_graph graph = { 0 };
        read_graph(&r, qp_flat_table_at(graphs, i), &graph);
        qp_push(ctx, &model->graphs, graph);
    }
    return model;
}
