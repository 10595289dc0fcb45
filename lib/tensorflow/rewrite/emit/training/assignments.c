#include "lib/tensorflow/rewrite/emit/training/assignments.h"

/* The first input is the variable. The last is a control edge, and is left out if it has no node.
 */
static qp_node *build_access(qp_builder *b, const char *name, qp_op op, const qp_tensor *inputs,
                             size_t count)
{
    const qp_node *variable = inputs[0].node;
    count -= !inputs[count - 1].node;
    if (qp_has_trait(variable, QP_GIVES_REFERENCE))
        return qp_build_typed(b, name, op, qp_node_type(variable), inputs, count).node;
    qp_node *node = qp_build_node(b, name, op, inputs, count);
    qp_attr_set_type(b->ctx, node, "dtype", qp_node_type(variable));
    return node;
}

qp_tensor qp_build_read(qp_builder *b, const char *name, qp_node *variable, qp_node *after)
{
    return qp_output(build_access(b, name, qp_info(variable)->read_by,
                                  QP_INPUTS(qp_output(variable), { after, QP_CONTROL })));
}

qp_node *qp_build_assignment(qp_builder *b, const char *name, qp_op kind, qp_node *variable,
                             qp_tensor value, qp_node *after)
{
    qp_op op = qp_has_trait(variable, QP_GIVES_REFERENCE) ? qp_op_table[kind].variant_of : kind;
    qp_node *node =
        build_access(b, name, op, QP_INPUTS(qp_output(variable), value, { after, QP_CONTROL }));
    /* It runs where its variable is, whichever tower asks for it. */
    node->device = (qp_str){ 0 };
    return node;
}

qp_tensor qp_build_update(qp_builder *b, const char *name, qp_op kind, qp_node *variable,
                          qp_tensor value, qp_node *after)
{
    qp_node *node = qp_build_assignment(b, name, kind, variable, value, after);
    if (qp_has_trait(variable, QP_GIVES_REFERENCE))
        return qp_output(node);
    qp_str read_name = qp_concat(b->ctx, qp_str_of(name), QP_STR("/read"));
    qp_tensor result = qp_build_read(b, read_name.data, variable, node);
    result.node->device = (qp_str){ 0 };
    return result;
}

/* Beside the model's own, which may be on a parameter server. */
static qp_str device_for_variables(const qp_builder *b)
{
    if (b->plan->variables.count)
        return b->plan->variables.items[0].node->device;
    QP_EACH (node, b->graph->nodes)
        if (qp_has_trait(*node, QP_VARIABLE) && (*node)->device.size)
            return (*node)->device;
    return (qp_str){ 0 };
}

qp_variable_def qp_build_variable(qp_builder *b, const char *name, qp_tensor initial)
{
    /* The averages of qdq-training initialize themselves through ops that take only references. */
    const qp_options *options = b->plan->options;
    bool as_resource =
        options->variables == QP_VARIABLES_RESOURCE && options->mode != QP_MODE_QDQ_TRAINING;
    qp_value value = qp_constant_describe(initial.node);
    qp_builder outside = qp_builder_in(b, b->scope, NULL);
    qp_node *node =
        qp_build_node(&outside, name, as_resource ? QP_OP_VAR_HANDLE : QP_OP_VARIABLE_V2, NULL, 0);
    node->device = device_for_variables(b);
    qp_attr_set_shape(b->ctx, node, "shape", &value.shape);
    qp_attr_set_type(b->ctx, node, "dtype", value.dtype);
    if (as_resource)
        qp_attr_set_string(b->ctx, node, "shared_name", node->name);

    outside.scope = node->name;
    qp_node *initializer =
        qp_build_assignment(&outside, "Assign", QP_OP_ASSIGN_VARIABLE, node, initial, NULL);
    qp_variable_def variable = { node, initializer,
                                 .snapshot = qp_build_read(&outside, "read", node, NULL).node };
    qp_push(b->ctx, &b->plan->variables, variable);
    return variable;
}

static qp_tensor build_count(qp_builder *root)
{
    const char *name = "fake_quantization_step";
    qp_builder b = qp_builder_in(root, qp_str_of(name), NULL);
    qp_node *found = qp_graph_find(b.graph, qp_name_in(b.ctx, b.scope, QP_STR("Identity")));
    if (found && qp_node_type(found) == QP_INT64)
        return qp_output(found);
    qp_variable_def count =
        qp_build_variable(root, name, qp_build_int64(&b, "Initializer/zeros", 0));
    qp_tensor next = qp_build_update(&b, "AssignAdd", QP_OP_ASSIGN_ADD_VARIABLE, count.node,
                                     qp_build_int64(&b, "one", 1), NULL);
    return qp_build_typed(&b, "Identity", QP_OP_IDENTITY, QP_INT64, &next, 1);
}

qp_tensor qp_build_step_reached(qp_builder *b, const char *name, int64_t step)
{
    qp_builder root = qp_builder_in(b, (qp_str){ 0 }, NULL);
    qp_tensor count = build_count(&root);
    root.scope = qp_name_in(b->ctx, QP_STR("quantd"), qp_str_of(name));
    return qp_build_typed(&root, "reached", QP_OP_GREATER_EQUAL, QP_INT64,
                          QP_INPUTS(count, qp_build_int64(&root, "step", step)));
}
