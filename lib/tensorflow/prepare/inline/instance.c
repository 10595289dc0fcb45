#include "lib/tensorflow/prepare/inline/instance.h"

enum { FUNCTION_SIGNATURE = 1, SIGNATURE_OUTPUT = 3, ARGUMENT_TYPE_ATTR = 4 };

qp_str qp_inliner_scope(qp_inliner *inliner, qp_str parent, qp_str leaf)
{
    /* Without a bound, names take memory in the square of the depth of calls. */
    enum { LONGEST_PARENT = 400 };
    qp_str scope = parent.size > LONGEST_PARENT ? leaf : qp_name_in(inliner->ctx, parent, leaf);
    void **slot = qp_map_slot(inliner->ctx, &inliner->scopes, scope);
    if (!*slot) {
        *slot = qp_new(inliner->ctx, size_t);
        return scope;
    }
    return qp_concat(inliner->ctx, scope, qp_format(inliner->ctx, "_%zu", ++*(size_t *)*slot));
}

qp_str qp_inliner_node_scope(qp_inliner *inliner, const qp_site *site)
{
    qp_str name = site->node->name;
    return qp_inliner_scope(inliner, qp_name_scope(name), qp_name_leaf(name));
}

static void place(const qp_site *site, qp_node *node)
{
    node->neighbor = site->node->neighbor ? site->node->neighbor : site->node;
    if (!node->device.size)
        node->device = site->node->device;
}

qp_node *qp_inliner_add(qp_inliner *inliner, const qp_site *site, qp_str name, qp_op op,
                        qp_dtype dtype, const qp_tensor *inputs, size_t count)
{
    qp_node *node = qp_graph_add(inliner->ctx, inliner->graph, name, op);
    qp_node_set_inputs(inliner->ctx, node, inputs, count);
    if (dtype)
        qp_attr_set_type(inliner->ctx, node, "T", dtype);
    place(site, node);
    return node;
}

/* The function's attributes */

qp_str qp_instance_binding(qp_ctx *ctx, const qp_node *node, const char *attr, qp_str name)
{
    qp_spend_on(ctx, node);
    qp_str key, value;
    qp_str rest = attr ? qp_wire_bytes(qp_attr_find(node, attr), QP_ATTR_FUNCTION) : node->wire;
    for (const qp_attr *set = attr ? NULL : node->attrs; set; set = set->next)
        if (qp_str_equal(set->name, name))
            return set->value;
    while (qp_attr_next(&rest, attr ? QP_FUNCTION_ATTR : QP_NODE_ATTR, &key, &value))
        if (qp_str_equal(key, name))
            return value;
    return (qp_str){ 0 };
}

static qp_str bound_value(qp_ctx *ctx, const qp_site *site, const qp_instance *instance,
                          qp_str value)
{
    qp_field parameter = qp_wire_find(value, QP_ATTR_PLACEHOLDER);
    return parameter.number ? qp_instance_binding(ctx, site->node, instance->attr, parameter.bytes)
                            : value;
}

/* An attribute that names a function may hand our attributes on to it. */
static qp_str bound_function(qp_ctx *ctx, const qp_site *site, const qp_instance *instance,
                             qp_str function)
{
    qp_buffer bound = { 0 }, encoded = { 0 };
    qp_put_bytes(ctx, &bound, QP_FUNCTION_NAME, qp_wire_bytes(function, QP_FUNCTION_NAME));
    for (qp_str name, value; qp_attr_next(&function, QP_FUNCTION_ATTR, &name, &value);) {
        qp_buffer entry = { 0 };
        qp_put_bytes(ctx, &entry, QP_ENTRY_KEY, name);
        qp_put_bytes(ctx, &entry, QP_ENTRY_VALUE, bound_value(ctx, site, instance, value));
        qp_put_bytes(ctx, &bound, QP_FUNCTION_ATTR, qp_buffer_str(&entry));
    }
    qp_put_bytes(ctx, &encoded, QP_ATTR_FUNCTION, qp_buffer_str(&bound));
    return qp_buffer_str(&encoded);
}

static void bind_attrs(qp_ctx *ctx, const qp_site *site, const qp_instance *instance, qp_node *node)
{
    for (qp_str rest = node->wire, name, value; qp_attr_next(&rest, QP_NODE_ATTR, &name, &value);) {
        qp_str function = qp_wire_bytes(value, QP_ATTR_FUNCTION);
        qp_str bound = function.size ? bound_function(ctx, site, instance, function)
                                     : bound_value(ctx, site, instance, value);
        if (bound.data != value.data)
            qp_attr_set(ctx, node, qp_concat(ctx, name).data, bound);
    }
}

/* Copying */

static qp_tensor translate(const qp_inliner *inliner, const qp_instance *instance, size_t first,
                           qp_tensor tensor)
{
    size_t id = tensor.node->id, arguments = instance->body->function->arguments.count;
    if (id >= arguments)
        return (qp_tensor){ inliner->graph->nodes.items[first + id - arguments], tensor.port };
    return tensor.port == QP_CONTROL ? qp_control(instance->arguments[id].node)
                                     : instance->arguments[id];
}

/* Only the nodes at which the body starts need to wait: the others wait through them. A nested
 * call has starts of its own, and hands the gate on to them. */
static void connect(qp_inliner *inliner, const qp_instance *instance, size_t first, qp_node *node,
                    bool runs_functions)
{
    bool follows_any = false, follows_gated = false;
    for (uint32_t slot = 0; slot < qp_edge_count(node); slot++) {
        const qp_node *source = node->inputs[slot].node;
        node->inputs[slot] = translate(inliner, instance, first, node->inputs[slot]);
        if (source->id >= instance->body->function->arguments.count) {
            follows_any = true;
            follows_gated |= source->op != QP_OP_CONST;
        }
    }
    qp_tensor waits[2];
    size_t count = 0;
    if (instance->pivot && !follows_any)
        waits[count++] = qp_control(instance->pivot);
    if (instance->gate && node->op != QP_OP_CONST && (runs_functions || !follows_gated))
        waits[count++] = qp_control(instance->gate);
    if (count)
        qp_node_add_inputs(inliner->ctx, node, waits, count);
}

static void copy_node(qp_inliner *inliner, const qp_site *site, const qp_instance *instance,
                      const qp_node *original)
{
    qp_ctx *ctx = inliner->ctx;
    qp_str name = qp_name_in(ctx, instance->scope, original->name);
    qp_node *node = qp_graph_add_copy(ctx, inliner->graph, name, original);
    place(site, node);
    if (instance->body->parameters.count)
        bind_attrs(ctx, site, instance, node);
    if (qp_is(node, QP_OP_ENTER))
        qp_attr_set_string(ctx, node, "frame_name",
                           qp_name_in(ctx, instance->scope, qp_attr_string(node, "frame_name")));
}

void qp_instance_copy(qp_inliner *inliner, const qp_site *site, qp_instance *instance)
{
    const qp_body *body = instance->body;
    qp_graph *graph = inliner->graph;
    size_t first = graph->nodes.count;
    for (size_t id = body->function->arguments.count; id < body->graph.nodes.count; id++)
        copy_node(inliner, site, instance, body->graph.nodes.items[id]);

    /* The function behind a SavedModel's signature only calls another, and adds no scope to it. */
    bool wraps = qp_str_contains(body->function->name, QP_STR("signature_wrapper"));
    for (size_t id = first; id < graph->nodes.count; id++) {
        qp_node *node = graph->nodes.items[id];
        bool runs_functions = qp_role_of(node) == QP_ROLE_CALL || qp_is_call(graph, node);
        connect(inliner, instance, first, node, runs_functions);
        /* Among a body's own Switch nodes, the next round finds each call its pivot. */
        if (runs_functions && !body->has_switches)
            qp_push(inliner->ctx, &inliner->sites,
                    (qp_site){ node, wraps ? site->scope : qp_name_scope(node->name),
                               instance->pivot });
    }
    QP_EACH (result, body->results)
        qp_push(inliner->ctx, &instance->results, translate(inliner, instance, first, *result));
    QP_EACH (effect, body->effects)
        qp_push(inliner->ctx, &instance->effects,
                translate(inliner, instance, first, qp_control(*effect)));
}

/* Returning */

static qp_str result_types(qp_ctx *ctx, const qp_site *site, const qp_instance *instance)
{
    const qp_function *function = instance->body->function;
    qp_str signature = qp_wire_bytes(function->wire, FUNCTION_SIGNATURE);
    qp_buffer types = { 0 };
    QP_EACH (result, function->results) {
        qp_field output = { 0 };
        qp_wire_next_of(&signature, SIGNATURE_OUTPUT, &output);
        qp_str bound = qp_instance_binding(ctx, site->node, instance->attr,
                                           qp_wire_bytes(output.bytes, ARGUMENT_TYPE_ATTR));
        qp_put_varint(ctx, &types, QP_ATTR_TYPE,
                      result->dtype ? result->dtype : qp_wire_find(bound, QP_ATTR_TYPE).value);
    }
    return qp_buffer_str(&types);
}

void qp_site_return(qp_inliner *inliner, const qp_site *site, const qp_instance *instance,
                    qp_tensors inputs)
{
    qp_ctx *ctx = inliner->ctx;
    qp_node *node = site->node;
    qp_str types = result_types(ctx, site, instance), shapes = qp_attr_find(node, "_output_shapes");
    if (site->pivot)
        qp_push(ctx, &inputs, qp_control(site->pivot));
    qp_node_set_inputs(ctx, node, inputs.items, inputs.count);
    qp_node_become(node, node->input_count == 0   ? QP_OP_NO_OP
                         : node->input_count == 1 ? QP_OP_IDENTITY
                                                  : QP_OP_IDENTITY_N);
    if (shapes.data)
        qp_attr_set(ctx, node, "_output_shapes", shapes);

    if (node->input_count)
        (node->input_count == 1 ? qp_attr_set : qp_attr_set_list)(ctx, node, "T", types);
}
