#include "lib/tensorflow/rewrite/analyze/flow/boundary.h"

#include "lib/options/ends.h"
#include "lib/options/layer_names.h"
#include "lib/options/patterns.h"
#include "lib/tensorflow/rewrite/analyze/flow/guess_boundary.h"

static qp_terminal terminal_for(qp_ctx *ctx, qp_tensor tensor)
{
    return (qp_terminal){ tensor, qp_tensor_name(ctx, tensor), .shape = QP_UNKNOWN_SHAPE,
                          .converter_shape = QP_UNKNOWN_SHAPE };
}

/* Where a tensor's name was given: in an option, or with no option's name, in the signature. */
static const qp_setting signature = { 0 };

static const char *describe(qp_ctx *ctx, const qp_setting *source)
{
    return source->name ? qp_format(ctx, "option \"%s\"", source->name).data : "the signature";
}

static _Noreturn void fail_for_name(qp_ctx *ctx, const qp_graph *graph, const qp_setting *source,
                                    qp_str name)
{
    qp_strs known = { 0 };
    QP_EACH (node, graph->nodes)
        qp_push(ctx, &known, (*node)->name);
    qp_refuse_unknown_end(ctx, source, name, known, "node");
}

static qp_terminal find_terminal(qp_ctx *ctx, const qp_graph *graph, const qp_setting *source,
                                 qp_str name)
{
    qp_tensor tensor = qp_graph_find_tensor(graph, name);
    if (!tensor.node || tensor.port == QP_CONTROL)
        fail_for_name(ctx, graph, source, name);
    if (tensor.port > 0 && qp_has_one_result(tensor.node))
        qp_fail(ctx, QP_ERR_UNKNOWN_TENSOR, "%s names \"%.*s\", but a %.*s has only the output 0",
                describe(ctx, source), QP_SHOW(name), QP_SHOW(tensor.node->op_name));
    return terminal_for(ctx, tensor);
}

typedef struct terminal_set {
    qp_terminals *list;
    qp_map names;
} terminal_set;

static void add(qp_ctx *ctx, terminal_set *set, qp_terminal terminal)
{
    void **slot = qp_map_slot(ctx, &set->names, terminal.name);
    if (!*slot)
        qp_push(ctx, set->list, terminal);
    *slot = set;
}

static void add_named(qp_ctx *ctx, const qp_graph *graph, terminal_set *set, qp_setting option,
                      bool has_shapes)
{
    qp_named_ends ends = qp_parse_ends(ctx, option.value, has_shapes);
    QP_EACH (end, ends) {
        const qp_binding *binding = qp_graph_find_binding(
            ctx, graph, has_shapes ? graph->signature.inputs : graph->signature.outputs, end->name);
        qp_terminal terminal = binding ? find_terminal(ctx, graph, &signature, binding->tensor)
                                       : find_terminal(ctx, graph, &option, end->name);
        terminal.shape = end->shape;
        add(ctx, set, terminal);
    }
}

static void add_bound(qp_ctx *ctx, const qp_graph *graph, terminal_set *set, qp_bindings bindings)
{
    QP_EACH (binding, bindings)
        if (binding->tensor.size)
            add(ctx, set, find_terminal(ctx, graph, &signature, binding->tensor));
}

static void add_found(qp_ctx *ctx, terminal_set *set, qp_tensors tensors)
{
    QP_EACH (tensor, tensors)
        add(ctx, set, terminal_for(ctx, *tensor));
}

/* The ports of inputs that the path reads. */
static qp_tensors inputs_in_use(const qp_flow *flow)
{
    qp_tensors tensors = { 0 };
    QP_EACH (node, flow->graph->nodes) {
        const qp_facts *facts = qp_facts_of(flow, *node);
        for (const qp_use *use = facts->is_input ? facts->uses : NULL; use; use = use->next)
            qp_push(flow->ctx, &tensors, (qp_tensor){ *node, use->port });
    }
    return tensors;
}

/* Only ops on data can be left in float, except that mode=weights also looks at constants. */
static void check_patterns(const qp_flow *flow, qp_options *options)
{
    if (!options->scope.size && !options->exclude.size && !options->precision.size)
        return;
    qp_strs names = { 0 };
    QP_EACH (node, flow->graph->nodes) {
        const qp_facts *facts = qp_facts_of(flow, *node);
        if (qp_kind_of_node(flow, *node) == QP_DATA ? !facts->is_input
                                                    : options->mode == QP_MODE_WEIGHTS)
            qp_push(flow->ctx, &names, (*node)->name);
    }
    qp_expand_layer_names(flow->ctx, options, names);
    qp_warn_of_unmatched_patterns(flow->ctx, options, names);
}

void qp_analyze_boundary(qp_ctx *ctx, const qp_graph *graph, const qp_index *index, qp_plan *plan)
{
    qp_options *options = plan->options;
    terminal_set inputs = { .list = &plan->inputs }, outputs = { .list = &plan->outputs };
    add_named(ctx, graph, &inputs, (qp_setting){ "inputs", options->inputs }, true);
    add_named(ctx, graph, &outputs, (qp_setting){ "outputs", options->outputs }, false);
    if (plan->inputs.count == 0 && plan->outputs.count == 0)
        add_bound(ctx, graph, &inputs, graph->signature.inputs);
    if (plan->outputs.count == 0)
        add_bound(ctx, graph, &outputs, graph->signature.outputs);
    if (plan->inputs.count == 0)
        add_found(ctx, &inputs, qp_guess_inputs(ctx, index));

    qp_flow flow = qp_flow_open(ctx, graph, index, plan->inputs);
    if (plan->outputs.count == 0)
        add_found(ctx, &outputs, qp_guess_outputs(&flow));
    /* qdq-training takes each layer by itself, and needs no path. */
    if (plan->outputs.count == 0 && options->mode != QP_MODE_QDQ_TRAINING)
        qp_fail(ctx, QP_ERR_NO_OUTPUTS,
                "no tensor of the graph is computed from an input and read by nothing else: name "
                "the model's ends with the options \"inputs\" and \"outputs\"");
    qp_flow_trace(&flow, plan->outputs);
    add_found(ctx, &inputs, inputs_in_use(&flow));
    check_patterns(&flow, options);
    qp_flow_close(&flow);
}
