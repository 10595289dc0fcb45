#include "lib/tensorflow/front_end/argument_order.h"

#include "lib/tensorflow/graph/functions/wrapper.h"

#include <stdlib.h>

/* A binding, and its position among the operands or the results of the call that is looked at. */
typedef struct end {
    qp_binding binding;
    size_t position, listed;
} end;

typedef QP_VEC(end) ends;

/* NULL if the node is no call of a signature's wrapper. */
static const qp_function *wrapper_called_by(const qp_graph *graph, const qp_node *node)
{
    qp_str name = qp_attr_function(node, "f");
    return qp_str_starts(name, QP_STR("__inference_signature_wrapper"))
               ? qp_map_get(&graph->functions_by_name, name)
               : NULL;
}

static ends list_ends(qp_ctx *ctx, const qp_graph *graph, const qp_node *call, qp_bindings bindings)
{
    ends list = { 0 };
    QP_EACH (binding, bindings) {
        qp_tensor tensor = qp_graph_find_tensor(graph, binding->tensor);
        size_t position = tensor.node == call ? (size_t)tensor.port : QP_NO_POSITION;
        for (size_t i = 0; position == QP_NO_POSITION && i < call->input_count; i++)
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
        const qp_node_def *call = qp_wrapper_call(wrapper);
        if (!call)
            break;
        qp_spend(ctx, inputs.count * call->inputs.count + outputs.count * wrapper->nodes.count);
        QP_EACH (input, inputs)
            input->position = qp_wrapper_operand(wrapper, call, input->position);
        QP_EACH (output, outputs)
            output->position = qp_wrapper_result(ctx, wrapper, output->position);
        wrapper = wrapper_called_by(graph, &(qp_node){ .wire = call->wire, .head = call->head });
    }
    reorder(signature->inputs, inputs);
    reorder(signature->outputs, outputs);
}
