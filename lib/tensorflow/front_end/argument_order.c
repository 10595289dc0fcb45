#include "lib/tensorflow/front_end/argument_order.h"

#include <stdlib.h>

/* A binding, and its position among the operands or the results of the call that is looked at. */
typedef struct end {
    qp_binding binding;
    size_t position, listed;
} end;

typedef QP_VEC(end) ends;

#define UNKNOWN SIZE_MAX

/* NULL if the node is no call of a signature's wrapper. */
static const qp_function *wrapper_called_by(const qp_graph *graph, const qp_node *node)
{
    qp_str name = qp_attr_function(node, "f");
    return qp_str_starts(name, QP_STR("__inference_signature_wrapper"))
               ? qp_map_get(&graph->functions_by_name, name)
               : NULL;
}

static const qp_node_def *find_call(const qp_function *wrapper)
{
    QP_EACH (node, wrapper->nodes)
        if (qp_str_ends(node->op_name, QP_STR("PartitionedCall")))
            return node;
    return NULL;
}

static size_t operand_position(const qp_function *wrapper, const qp_node_def *call, size_t argument)
{
    for (size_t i = 0; argument < wrapper->arguments.count && i < call->inputs.count; i++)
        if (qp_str_equal(call->inputs.items[i], wrapper->arguments.items[argument].name))
            return i;
    return UNKNOWN;
}

/* The wrapper returns each result through an Identity, whose input is "CALL:output:POSITION". */
static size_t result_position(qp_ctx *ctx, const qp_function *wrapper, size_t result)
{
    qp_str source =
               result < wrapper->results.count ? wrapper->results.items[result].source : QP_STR(""),
           name = QP_STR("");
    qp_str_split(&source, ':', &name);
    QP_EACH (node, wrapper->nodes)
        if (qp_str_equal(node->name, name) && node->inputs.count) {
            const char *colon = strrchr(qp_concat(ctx, node->inputs.items[0]).data, ':');
            return colon ? strtoul(colon + 1, NULL, 10) : UNKNOWN;
        }
    return UNKNOWN;
}

static ends list_ends(qp_ctx *ctx, const qp_graph *graph, const qp_node *call, qp_bindings bindings)
{
    ends list = { 0 };
    QP_EACH (binding, bindings) {
        qp_tensor tensor = qp_graph_find_tensor(graph, binding->tensor);
        size_t position = tensor.node == call ? (size_t)tensor.port : UNKNOWN;
        for (size_t i = 0; position == UNKNOWN && i < call->input_count; i++)
            if (qp_tensor_equal(call->inputs[i], tensor))
                position = i;
        qp_spend(ctx, call->input_count);
        qp_push(ctx, &list, (end){ *binding, position, (size_t)(binding - bindings.items) });
    }
    return list;
}

static int compare_ends(const void *a, const void *b)
{
    const end *x = a, *y = b;
    if (x->position != y->position)
        return x->position < y->position ? -1 : 1;
    return (x->listed > y->listed) - (x->listed < y->listed);
}

static void reorder(qp_bindings bindings, ends list)
{
    if (list.count)
        qsort(list.items, list.count, sizeof *list.items, compare_ends);
    for (size_t i = 0; i < list.count; i++)
        bindings.items[i] = list.items[i].binding;
}

void qp_restore_argument_order(qp_ctx *ctx, qp_graph *graph)
{
    enum { MOST_WRAPPERS = 8 };
    qp_signature *signature = &graph->signature;
    const qp_node *outer =
        signature->outputs.count
            ? qp_graph_find_tensor(graph, signature->outputs.items[0].tensor).node
            : NULL;
    const qp_function *wrapper = outer ? wrapper_called_by(graph, outer) : NULL;
    if (!wrapper)
        return;
    ends inputs = list_ends(ctx, graph, outer, signature->inputs),
         outputs = list_ends(ctx, graph, outer, signature->outputs);
    /* A model that was loaded and saved again has one wrapper around another. */
    for (int depth = 0; wrapper && depth < MOST_WRAPPERS; depth++) {
        const qp_node_def *call = find_call(wrapper);
        if (!call)
            break;
        qp_spend(ctx, inputs.count * call->inputs.count + outputs.count * wrapper->nodes.count);
        QP_EACH (input, inputs)
            input->position = operand_position(wrapper, call, input->position);
        QP_EACH (output, outputs)
            output->position = result_position(ctx, wrapper, output->position);
        wrapper = wrapper_called_by(graph, &(qp_node){ .wire = call->wire, .head = call->head });
    }
    reorder(signature->inputs, inputs);
    reorder(signature->outputs, outputs);
}
