/* Edits a model as a graph. The result has every input that it names, and no cycle, so it gets past
 * the readers to the analyses and emitters. Its shapes and types need not make sense. */
#include "lib/tensorflow/graph/index.h"
#include "lib/tensorflow/graph/rewire.h"
#include "tests/fuzz/mutators.h"
#include "tests/support/request.h"

typedef void edit(qp_ctx *ctx, qp_graph *graph, qp_node *node);

static qp_node *any_node(const qp_graph *graph)
{
    return graph->nodes.items[pick(graph->nodes.count)];
}

static qp_tensor any_tensor(const qp_graph *graph)
{
    return (qp_tensor){ any_node(graph), pick(8) ? 0 : (int32_t)pick(4) };
}

static qp_op any_op(void)
{
    return (qp_op)(1 + pick(QP_OP_COUNT - 1));
}

static void fill_inputs(qp_ctx *ctx, qp_graph *graph, qp_node *node)
{
    while (node->input_count < qp_info(node)->arity)
        qp_node_add_inputs(ctx, node, (qp_tensor[]){ any_tensor(graph) }, 1);
}

static void move_readers(qp_ctx *ctx, qp_graph *graph, qp_node *node, qp_tensor to, size_t count)
{
    qp_rewire rewire = { 0 };
    qp_rewire_add(ctx, &rewire, qp_output(node), to);
    qp_rewire_apply(ctx, &rewire, graph, count);
}

/* Usually to an op of the same role, which keeps the node in the pattern that it was part of. */
static void change_op(qp_ctx *ctx, qp_graph *graph, qp_node *node)
{
    qp_op op = any_op();
    for (size_t tries = pick(4) ? 100 : 0; tries && qp_op_table[op].role != qp_role_of(node);
         tries--)
        op = any_op();
    qp_node_set_op(node, op);
    fill_inputs(ctx, graph, node);
}

static void change_input(qp_ctx *ctx, qp_graph *graph, qp_node *node)
{
    if (node->input_count && pick(4))
        qp_node_set_input(node, (uint32_t)pick(node->input_count), any_tensor(graph));
    else
        qp_node_add_inputs(ctx, node, (qp_tensor[]){ any_tensor(graph) }, 1);
}

static void add_control_edge(qp_ctx *ctx, qp_graph *graph, qp_node *node)
{
    qp_node_add_inputs(ctx, node, &(qp_tensor){ any_node(graph), QP_CONTROL }, 1);
}

/* Puts a new op, or a copy of another node, between a node and its readers. */
static void insert_after(qp_ctx *ctx, qp_graph *graph, qp_node *node)
{
    size_t count = graph->nodes.count;
    qp_node *added = pick(2) ? qp_graph_add_copy(ctx, graph, node->name, any_node(graph))
                             : qp_graph_add(ctx, graph, node->name, any_op());
    qp_attr_set_type(ctx, added, "T", QP_FLOAT32);
    fill_inputs(ctx, graph, added);
    if (added->input_count)
        qp_node_set_input(added, pick(4) ? 0 : (uint32_t)pick(added->input_count), qp_output(node));
    move_readers(ctx, graph, node, qp_output(added), count);
}

static void bypass(qp_ctx *ctx, qp_graph *graph, qp_node *node)
{
    qp_tensor source =
        node->input_count ? node->inputs[pick(node->input_count)] : any_tensor(graph);
    move_readers(ctx, graph, node, source, graph->nodes.count);
}

static void add_twin(qp_ctx *ctx, qp_graph *graph, qp_node *node)
{
    qp_graph_add_copy(ctx, graph, node->name, node);
}

/* To a name that a rewrite would like to use, or that means something to one. */
static void rename_node(qp_ctx *ctx, qp_graph *graph, qp_node *node)
{
    static const char *const starts[] = { "", "", "", "clone_0/", "tower_1/", "quantd/", "save/" };
    static const char *const ends[] = {
        "", "_Fold", "/read", "/weights_quant/min", "/act_quant", "/add_fold", "/Min/Variable",
    };
    qp_str name = qp_concat(ctx, qp_str_of(starts[pick(QP_LENGTH(starts))]), any_node(graph)->name,
                            qp_str_of(ends[pick(QP_LENGTH(ends))]));
    qp_graph_rename(ctx, graph, node, qp_graph_free_name(ctx, graph, name));
}

/* Gives the node a changed attribute of its own, or one of another node. */
static void change_attribute(qp_ctx *ctx, qp_graph *graph, qp_node *node)
{
    const qp_node *owner = pick(3) ? node : any_node(graph);
    qp_str rest = owner->wire, entry = { 0 };
    size_t count = 0;
    for (qp_field field; qp_wire_next(&rest, &field);)
        if (field.number == QP_NODE_ATTR && pick(++count) == 0)
            entry = field.bytes;
    const char *name = qp_concat(ctx, qp_wire_find(entry, QP_ENTRY_KEY).bytes).data;
    qp_str value = qp_wire_find(entry, QP_ENTRY_VALUE).bytes;
    if (pick(8) == 0)
        qp_attr_delete(ctx, node, name);
    else if (count)
        qp_attr_set(ctx, node, name, owner == node ? mutate_fields(ctx, value) : value);
}

static void make_constant(qp_ctx *ctx, qp_graph *graph, qp_node *node)
{
    (void)graph;
    static const qp_dtype types[] = { QP_FLOAT32, QP_FLOAT32, QP_FLOAT32, QP_INT32, QP_BOOL };
    qp_value value = { .dtype = types[pick(QP_LENGTH(types))], .shape.rank = (int)pick(6) };
    for (int axis = 0; axis < value.shape.rank; axis++)
        value.shape.dims[axis] = pick(30) ? 1 + (int64_t)pick(4) : 0;
    size_t count = (size_t)qp_shape_count(&value.shape);
    int32_t *numbers = qp_new_array(ctx, int32_t, count);
    for (size_t i = 0; i < count; i++) {
        numbers[i] = (int32_t)pick(6) - 2;
        if (value.dtype == QP_FLOAT32)
            memcpy(&numbers[i], &(float){ (float)numbers[i] / 2 }, sizeof(float));
    }
    value.data = (qp_str){ (const char *)numbers, count * qp_dtype_size(value.dtype) };
    qp_node_make_constant(ctx, node, &value);
}

static float extreme_real(void)
{
    static const float reals[] = { 0, 1e-44F, 1e-37F, 1e-20F, 1e-7F, 1e7F, 1e19F, 1e30F, 1e38F };
    return reals[pick(QP_LENGTH(reals))] * (pick(4) ? 1.0F : -1.0F);
}

static int32_t extreme_integer(void)
{
    static const int32_t integers[] = { INT32_MIN, -9, -2, -1, 0, 1, 2, 3, 9, 65536, INT32_MAX };
    return integers[pick(QP_LENGTH(integers))];
}

/* One element of some constant, or all. Its type and shape stay, so the model may still run. */
static void change_elements(qp_ctx *ctx, qp_graph *graph, qp_node *node)
{
    for (size_t tries = 20; tries && node->op != QP_OP_CONST; tries--)
        node = any_node(graph);
    qp_value value;
    if (node->op != QP_OP_CONST || !qp_constant_value(ctx, node, &value) || !value.data.size ||
        (value.dtype != QP_FLOAT32 && value.dtype != QP_INT32))
        return;
    value.data = qp_concat(ctx, value.data);
    size_t count = value.data.size / sizeof(int32_t), first = pick(2) ? pick(count) : 0;
    int32_t bits = extreme_integer();
    if (value.dtype == QP_FLOAT32)
        memcpy(&bits, &(float){ extreme_real() }, sizeof bits);
    for (size_t i = first, end = first || pick(2) ? first + 1 : count; i < end; i++)
        memcpy((char *)value.data.data + i * sizeof bits, &bits, sizeof bits);
    qp_node_make_constant(ctx, node, &value);
}

/* Gives a result a range that strains the arithmetic of scales. */
static void scale_result(qp_ctx *ctx, qp_graph *graph, qp_node *node)
{
    size_t count = graph->nodes.count;
    qp_node *factor = qp_graph_add(ctx, graph, node->name, QP_OP_CONST);
    float real = extreme_real();
    qp_str number = qp_concat(ctx, ((qp_str){ (const char *)&real, sizeof real }));
    qp_node_make_constant(ctx, factor, &(qp_value){ .dtype = QP_FLOAT32, .data = number });
    qp_node *product = qp_graph_add(ctx, graph, node->name, QP_OP_MUL);
    qp_attr_set_type(ctx, product, "T", QP_FLOAT32);
    qp_node_add_inputs(ctx, product, (qp_tensor[]){ qp_output(node), qp_output(factor) }, 2);
    move_readers(ctx, graph, node, qp_output(product), count);
}

/* Small graphs run faster, and more of their edits meet each other. */
static void keep_ancestors(qp_ctx *ctx, qp_graph *graph, qp_node *node)
{
    qp_tensors kept = { 0 };
    qp_push(ctx, &kept, qp_output(node));
    qp_push(ctx, &kept, qp_output(graph->nodes.items[graph->nodes.count - 1]));
    qp_keep_nodes(ctx, graph, qp_mark_ancestors(ctx, graph, kept));
}

qp_str mutate_graph(qp_ctx *ctx, qp_str input)
{
    static edit *const edits[] = {
        change_op,      change_input,    add_control_edge, insert_after,     insert_after,
        bypass,         add_twin,        rename_node,      change_attribute, make_constant,
        keep_ancestors, change_elements, change_elements,  scale_result,
    };
    /* Functions and collections are written as they came, so they change as fields. */
    bool by_fields = pick(8) == 0;
    qp_model_request source = { .upload.bytes = by_fields ? mutate_fields(ctx, input) : input };
    qp_model model = qp_model_read(ctx, &source);
    for (size_t left = by_fields || !model.graph->nodes.count ? 0 : 1 + pick(3); left; left--)
        edits[pick(QP_LENGTH(edits))](ctx, model.graph, any_node(model.graph));
    qp_index_build(ctx, model.graph);
    qp_container container = pick(10) ? model.container : QP_CONTAINER_GRAPHDEF;
    qp_written written = qp_model_write(ctx, &model, container, model.encoding);
    return join_pieces(ctx, written.pieces.items, written.pieces.count);
}
