#include "lib/run/executable.h"

#include "lib/tensorflow/import/shapes.h"
#include "lib/tensorflow/prepare/inline/flatten.h"

static bool always(const qp_node *node, qp_bodies callees)
{
    (void)node, (void)callees;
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
    return ports;
}

typedef struct binding {
    qp_executable *e;
    const qp_run *run;
} binding;

/* With no samples, the validation file settles the sizes. */
static void bind_samples(qp_ctx *ctx, void *argument)
{
    const binding *b = argument;
    qp_str samples = b->run->samples, validation = b->run->validation;
    qp_samples_bind(ctx, &b->e->samples, samples.data ? samples : validation);
    if (validation.data)
        b->e->validation = qp_samples_bind_validation(ctx, &b->e->samples, validation);
    if (!samples.data)
        b->e->samples.runs = 0;
}

static qp_sample_input describe_input(qp_ctx *ctx, const qp_graph *graph,
                                      const qp_import_port *port)
{
    enum { FIRST_WITH_SCALAR_INPUTS = 22 };
    qp_tensor source = port->tensor;
    if (source.node->op == QP_OP_IDENTITY_N)
        source = source.node->inputs[source.port];
    qp_shape shape = qp_declared_shape(source);
    /* Old graphs write an unknown shape as a scalar's. */
    if (shape.rank == 0 && graph->producer < FIRST_WITH_SCALAR_INPUTS)
        shape = QP_UNKNOWN_SHAPE;
    return (qp_sample_input){ port->key, qp_tensor_name(ctx, port->tensor), qp_tensor_type(source),
                              .shape = shape };
}

qp_executable qp_make_executable(qp_ctx *ctx, const qp_run *run, qp_dataflow_hooks hooks,
                                 qp_remedy remedy)
{
    const qp_plan *plan = &run->plan;
    const qp_signature *signature = &run->model.graph->signature;
    const qp_graph *graph = without_functions(ctx, run->model.graph);
    qp_executable e = { .request = { graph,
                                     list_ports(ctx, graph, plan->inputs, signature->inputs,
                                                plan->options->inputs),
                                     list_ports(ctx, graph, plan->outputs, signature->outputs,
                                                plan->options->outputs),
                                     hooks, remedy, false } };
    if (!e.request.inputs.count)
        qp_fail_with_remedy(ctx, QP_ERR_UNSUPPORTED_GRAPH,
                            QP_ADVICE("Name its inputs in the option \"inputs\""),
                            "the model's outputs depend on no input, so there is nothing to run");
    QP_EACH (port, e.request.inputs)
        qp_push(ctx, &e.samples.inputs, describe_input(ctx, run->model.graph, port));

    /* If a part of the model must be cut off, its inputs change, so that is said first. */
    if (qp_try(ctx, bind_samples, &(binding){ &e, run }) != QP_OK) {
        qp_error error = ctx->error;
        if (error.code == QP_ERR_INVALID_SAMPLES || error.code == QP_ERR_UNSUPPORTED_GRAPH)
            qp_import_check_ops(ctx, &e.request);
        qp_fail(ctx, error.code, "%s", error.message);
    }
    for (size_t i = 0; i < e.request.inputs.count; i++) {
        e.request.inputs.items[i].dtype = e.samples.inputs.items[i].dtype;
        e.request.inputs.items[i].shape = e.samples.inputs.items[i].shape;
    }
    e.ir = qp_import(ctx, &e.request);
    return e;
}
