/* Turns variables into constants of the same names. What took a variable's handle or reference then
 * takes its value: reads become identities, and conds and loops pass on the value's type. */
#include "lib/tensorflow/prepare/freeze/freeze_variables.h"

#include "lib/tensorflow/graph/index.h"
#include "lib/tensorflow/graph/variables.h"

static bool fits(const qp_graph *graph, const qp_node *variable, const qp_value *value)
{
    qp_shape shape = qp_graph_shape(graph, qp_attr_shape(variable, "shape"));
    bool agrees = shape.rank < 0 || shape.rank == value->shape.rank;
    for (int i = 0; agrees && i < shape.rank; i++)
        agrees = shape.dims[i] < 0 || shape.dims[i] == value->shape.dims[i];
    return agrees && value->dtype == qp_node_type(variable);
}

qp_value *qp_restore_variables(qp_restores *restores, const qp_graph *graph, qp_nodes variables)
{
    qp_ctx *ctx = restores->ctx;
    qp_value *values = qp_new_array(ctx, qp_value, variables.count);
    qp_strs missing = { 0 };
    QP_EACH (node, variables) {
        qp_value *value = &values[node - variables.items];
        if (!qp_restore_variable(restores, *node, value)) {
            qp_blame(ctx, *node);
            qp_push(ctx, &missing, (*node)->name);
            continue;
        }
        if (!fits(graph, *node, value))
            qp_fail_with_remedy(ctx, QP_ERR_INVALID_WEIGHTS,
                                QP_ADVICE("Send the checkpoint that was saved from this graph"),
                                "variable \"%.*s\" has another shape or type in the checkpoint",
                                QP_SHOW((*node)->name));
    }
    if (missing.count && graph->checkpoint.read)
        qp_fail_with_remedy(ctx, QP_ERR_MISSING_VARIABLES,
                            QP_ADVICE("Send the checkpoint that was saved from this graph"),
                            "the checkpoint lacks variables that the outputs need: %s",
                            qp_str_list(ctx, missing).data);
    if (missing.count)
        qp_fail_with_remedy(
            ctx, QP_ERR_MISSING_VARIABLES,
            QP_ADVICE("Send a SavedModel, a frozen graph, or a .meta file with its checkpoint "
                      "(.index and .data-*) in one tar or zip archive; on the command line, name "
                      "the folder or the checkpoint's prefix"),
            "the model has no values for its variables %s", qp_str_list(ctx, missing).data);
    return values;
}

/* Returns the variables' types, by id; NULL if there are none. */
static qp_dtype *make_constants(qp_restores *restores, qp_graph *graph)
{
    qp_ctx *ctx = restores->ctx;
    qp_nodes variables = { 0 };
    QP_EACH (node, graph->nodes)
        if (qp_has_trait(*node, QP_VARIABLE))
            qp_push(ctx, &variables, *node);
    if (!variables.count)
        return NULL;
    const qp_value *values = qp_restore_variables(restores, graph, variables);
    qp_dtype *types = qp_new_array(ctx, qp_dtype, graph->nodes.count);
    for (size_t i = 0; i < variables.count; i++) {
        qp_node_make_constant(ctx, variables.items[i], &values[i]);
        types[variables.items[i]->id] = values[i].dtype;
    }
    return types;
}

static void add_axis(qp_ctx *ctx, qp_graph *graph, qp_node *gather)
{
    int32_t *axis = qp_clone(ctx, (int32_t)qp_attr_int(gather, "batch_dims", 0));
    qp_value value = { QP_INT32, QP_SCALAR_SHAPE, { (char *)axis, sizeof *axis } };
    qp_node *node =
        qp_graph_add_constant(ctx, graph, qp_name_in(ctx, gather->name, QP_STR("axis")), &value);
    if (gather->frame)
        qp_node_add_inputs(ctx, node, &(qp_tensor){ gather->inputs[0].node, QP_CONTROL }, 1);
    qp_node_add_inputs(ctx, gather, &(qp_tensor){ node, 0 }, 1);
    qp_attr_set_type(ctx, gather, "Taxis", QP_INT32);
}

static _Noreturn void refuse(qp_ctx *ctx, const qp_node *node, qp_tensor variable)
{
    qp_blame(ctx, node);
    qp_fail_with_remedy(ctx, QP_ERR_UNSUPPORTED_GRAPH,
                        QP_ADVICE("Send the inference graph, with any state as inputs and outputs"),
                        "the outputs need \"%.*s\", a %.*s that may change variable \"%.*s\", so "
                        "it cannot become a constant",
                        QP_SHOW(node->name), QP_SHOW(node->op_name),
                        QP_SHOW(qp_origin(variable).node->name));
}

static bool takes_value(const qp_node *node, uint32_t slot, bool is_handle)
{
    /* A reference reads as its value, except as the target of these. */
    bool updates = qp_stores_in_variable(node) || qp_op_is_optimizer(node->op_name);
    return !is_handle && !(slot == 0 && updates);
}

/* Returns whether the node hands the variable on. */
static bool rewrite_reader(qp_ctx *ctx, qp_graph *graph, qp_node *node, qp_dtype dtype)
{
    if (qp_is(node, QP_OP_IS_INITIALIZED)) {
        qp_tensor variable = qp_control(node->inputs[0].node);
        qp_node_make_constant(ctx, node, &(qp_value){ QP_BOOL, QP_SCALAR_SHAPE, QP_STR("\1") });
        qp_node_add_inputs(ctx, node, &variable, 1);
        return false;
    }
    bool reads = node->op == QP_OP_READ_VARIABLE;
    qp_node_set_op(node, qp_info(node)->on_values ? qp_info(node)->on_values : node->op);
    bool routes = node->op == QP_OP_IDENTITY || qp_has_trait(node, QP_ROUTES);
    qp_node_set_type(ctx, node, dtype);
    qp_attr_delete(ctx, node, "dtype");
    qp_attr_delete(ctx, node, "validate_indices");
    if (routes && !reads)
        qp_attr_delete(ctx, node, "_output_shapes");
    if (node->op == QP_OP_GATHER_V2)
        add_axis(ctx, graph, node);
    return routes && !reads;
}

static bool needs_rewriting(const qp_node *node)
{
    return qp_info(node)->on_values || qp_is(node, QP_OP_IS_INITIALIZED) ||
           ((qp_has_trait(node, QP_FORWARDS) || qp_is_merge(node)) &&
            qp_node_type(node) == QP_RESOURCE);
}

static bool passes_on(const qp_node *node, uint32_t slot)
{
    return needs_rewriting(node) && (slot == 0 || qp_is_merge(node));
}

bool qp_take_value(qp_ctx *ctx, qp_graph *graph, qp_node *node, uint32_t slot, qp_dtype dtype,
                   bool is_handle)
{
    if (passes_on(node, slot))
        return rewrite_reader(ctx, graph, node, dtype);
    if (!takes_value(node, slot, is_handle))
        refuse(ctx, node, node->inputs[slot]);
    return false;
}

void qp_freeze_variables(qp_restores *restores, qp_graph *graph)
{
    qp_ctx *ctx = restores->ctx;
    bool *is_handle = qp_new_array(ctx, bool, graph->nodes.count);
    QP_EACH (node, graph->nodes)
        is_handle[(*node)->id] = (*node)->op == QP_OP_VAR_HANDLE;
    qp_dtype *types = make_constants(restores, graph);
    if (!types)
        return;

    qp_index *index = qp_index_build(ctx, graph);
    QP_EACH (each, index->order) {
        qp_node *node = *each;
        for (uint32_t slot = 0; slot < node->input_count; slot++) {
            uint32_t id = node->inputs[slot].node->id;
            if (!types[id])
                continue;
            bool is_rewritten = passes_on(node, slot);
            if (qp_take_value(ctx, graph, node, slot, types[id], is_handle[id])) {
                types[node->id] = types[id];
                is_handle[node->id] = is_handle[id];
            }
            if (is_rewritten)
                break;
        }
    }
    qp_index_release(ctx, index);
}
