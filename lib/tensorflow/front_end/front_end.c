#include "lib/tensorflow/front_end/front_end.h"

#include "lib/formats/ranges_file.h"
#include "lib/tensorflow/front_end/argument_order.h"
#include "lib/tensorflow/front_end/freeze_model.h"
#include "lib/tensorflow/import/shapes.h"
#include "lib/tensorflow/prepare/inline/flatten.h"

qp_model qp_tensorflow_read_model(qp_source *source)
{
    const qp_options *o = source->options;
    qp_model model =
        qp_model_read(source->ctx, &(qp_model_request){ source->upload, o->tags, o->signature,
                                                        o->outputs.size == 0 });
    source->node_count = model.graph->nodes.count;
    qp_set_progress(source->ctx, "rewriting", 0.02);
    return model;
}

void qp_tensorflow_read_ranges(qp_source *source, const qp_graph *graph)
{
    qp_ctx *ctx = source->ctx;
    if (!source->ranges_file.data)
        return;
    source->ranges.given = true;
    qp_named_ranges records = qp_ranges_file_read(ctx, source->ranges_file);
    QP_EACH (record, records) {
        const qp_binding *input =
            qp_graph_find_binding(ctx, graph, graph->signature.inputs, record->name);
        qp_str name = input ? input->tensor : record->name;
        name.size -= qp_str_ends(name, QP_STR(":0")) ? 2 : 0;
        qp_ranges_add(ctx, &source->ranges, name, record->bounds);
    }
}

static bool always(qp_bodies callees)
{
    (void)callees;
    return true;
}

/* The importer knows conds and loops as Switch and Merge nodes only. */
static qp_graph *without_functions(qp_ctx *ctx, qp_graph *graph)
{
    if (!graph->functions.count)
        return graph;
    qp_graph *copy = qp_graph_new(ctx);
    copy->functions = graph->functions;
    copy->functions_by_name = graph->functions_by_name;
    copy->op_list = graph->op_list;
    QP_EACH (node, graph->nodes)
        qp_graph_add_copy(ctx, copy, (*node)->name, *node);
    QP_EACH (node, copy->nodes)
        for (qp_tensor *input = (*node)->inputs, *end = input + qp_edge_count(*node); input < end;
             input++)
            input->node = copy->nodes.items[input->node->id];
    qp_flatten(&(qp_library){ .ctx = ctx, .graph = copy }, QP_PHASE_OPEN, always);
    return copy;
}

static bool lists(qp_str option, qp_str name)
{
    for (qp_str item, listed = { 0 }; qp_str_split(&option, ',', &item);)
        if (qp_str_split(&item, '@', &listed) && qp_str_equal(qp_str_trim(listed), name))
            return true;
    return false;
}

/* The ports of the signature come first, in its order. */
static qp_import_ports in_signature_order(qp_ctx *ctx, qp_import_ports ports, qp_bindings bindings)
{
    qp_import_ports sorted = { 0 };
    bool *is_taken = qp_new_array(ctx, bool, ports.count);
    for (size_t b = 0; b <= bindings.count; b++) {
        qp_spend(ctx, ports.count);
        for (size_t i = 0; i < ports.count; i++)
            if (!is_taken[i] &&
                (b == bindings.count || qp_str_equal(ports.items[i].key, bindings.items[b].key))) {
                is_taken[i] = true;
                qp_push(ctx, &sorted, ports.items[i]);
            }
    }
    return sorted;
}

/* A tensor is known by its keys in the signature, unless the option names it otherwise. */
static qp_import_ports list_ports(qp_ctx *ctx, const qp_graph *graph, qp_terminals terminals,
                                  qp_bindings bindings, qp_str option)
{
    qp_import_ports ports = { 0 };
    QP_EACH (terminal, terminals) {
        qp_tensor tensor = qp_graph_find_tensor(graph, qp_tensor_name(ctx, terminal->tensor));
        size_t first = ports.count;
        qp_spend(ctx, bindings.count * (option.size + 50));
        QP_EACH (binding, bindings)
            if (qp_tensor_equal(qp_graph_find_tensor(graph, binding->tensor), tensor) &&
                (!option.size || lists(option, binding->key)))
                qp_push(ctx, &ports, (qp_import_port){ binding->key, tensor, QP_NO_TYPE, { 0 } });
        if (ports.count == first)
            qp_push(ctx, &ports, (qp_import_port){ terminal->name, tensor, QP_NO_TYPE, { 0 } });
    }
    return option.size ? ports : in_signature_order(ctx, ports, bindings);
}

static qp_sample_input describe_input(qp_ctx *ctx, const qp_graph *graph,
                                      const qp_import_port *port)
{
    qp_tensor source = port->tensor;
    if (source.node->op == QP_OP_IDENTITY_N)
        source = source.node->inputs[source.port];
    qp_shape shape = qp_graph_shape(graph, qp_declared_shape(source));
    return (qp_sample_input){ port->key, qp_tensor_name(ctx, port->tensor), qp_tensor_type(source),
                              .shape = shape };
}

qp_import_request *qp_tensorflow_describe(qp_source *source, qp_graph *graph, const qp_plan *plan)
{
    qp_ctx *ctx = source->ctx;
    const qp_options *o = source->options;
    qp_import_request *r = source->model = qp_new(ctx, qp_import_request);
    r->graph = without_functions(ctx, graph);
    r->inputs = list_ports(ctx, r->graph, plan->inputs, graph->signature.inputs, o->inputs);
    r->outputs = list_ports(ctx, r->graph, plan->outputs, graph->signature.outputs, o->outputs);
    QP_EACH (port, r->inputs)
        qp_push(ctx, &source->samples.inputs, describe_input(ctx, graph, port));
    return r;
}

static void give_range(void *user, qp_tensor tensor, qp_ir_value *value)
{
    const qp_source *source = user;
    if (source->ranges.given)
        qp_ranges_give(&source->ranges, qp_tensor_name(source->ctx, tensor), value);
}

static void read_source(qp_source *source)
{
    qp_graph *graph = qp_tensorflow_read_model(source).graph;
    qp_restore_argument_order(source->ctx, graph);
    qp_plan plan = { .options = source->options };
    qp_tensorflow_read_ranges(source, graph);
    qp_ir_norm first_norm;
    qp_import_variables states;
    qp_freeze_model(source->ctx, graph, &plan, &first_norm, &states);
    source->inputs = qp_terminal_names(source->ctx, plan.inputs);
    source->outputs = qp_terminal_names(source->ctx, plan.outputs);
    qp_import_request *request = qp_tensorflow_describe(source, graph, &plan);
    request->hooks = (qp_dataflow_hooks){ .see = give_range, .user = source };
    request->first_norm = first_norm;
    request->variables = states;
    QP_EACH (state, states) {
        state->old = qp_graph_find(request->graph, state->old->name);
        state->next = qp_graph_find(request->graph, state->next->name);
    }
}

static void check_ops(const qp_source *source)
{
    qp_import_check_ops(source->ctx, source->model);
}

static qp_ir *import(qp_source *source, bool omits_quantizers)
{
    qp_import_request *request = source->model;
    for (size_t i = 0; i < request->inputs.count; i++) {
        request->inputs.items[i].dtype = source->samples.inputs.items[i].dtype;
        request->inputs.items[i].shape = source->samples.inputs.items[i].shape;
    }
    request->omits_quantizers = omits_quantizers;
    return qp_import(source->ctx, request);
}

static void refuse(const qp_source *source, qp_strs names, qp_str reason)
{
    const qp_import_request *request = source->model;
    qp_nodes nodes = { 0 };
    QP_EACH (name, names)
        qp_push(source->ctx, &nodes, qp_graph_find(request->graph, *name));
    qp_import_refuse(source->ctx, request, nodes, reason);
}

const qp_front_end qp_tensorflow_front_end = { read_source, check_ops, import, refuse,
                                               .moves_channels = false };
