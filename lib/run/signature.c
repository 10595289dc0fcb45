#include "lib/run/signature.h"

#include "lib/tensorflow/import/shapes.h"

static qp_binding bind(qp_ctx *ctx, qp_str key, const qp_terminal *terminal)
{
    qp_tensor tensor = terminal->tensor;
    return (qp_binding){ key, qp_full_tensor_name(ctx, tensor), qp_tensor_type(tensor),
                         qp_declared_shape(tensor) };
}

static qp_bindings rebind(qp_ctx *ctx, qp_bindings old, qp_terminals terminals)
{
    qp_bindings bindings = { 0 };
    qp_map by_name = { 0 };
    bool *bound = qp_new_array(ctx, bool, terminals.count);
    QP_EACH (terminal, terminals)
        *qp_map_slot(ctx, &by_name, terminal->name) = terminal;

    QP_EACH (binding, old) {
        qp_str name = binding->tensor;
        name.size -= qp_str_ends(name, QP_STR(":0")) ? 2 : 0;
        const qp_terminal *terminal = qp_map_get(&by_name, name);
        if (!terminal)
            continue;
        qp_binding fresh = bind(ctx, binding->key, terminal);
        fresh.dtype = binding->dtype ? binding->dtype : fresh.dtype;
        fresh.shape = terminal->shape.rank < 0 ? binding->shape : terminal->shape;
        qp_push(ctx, &bindings, fresh);
        bound[terminal - terminals.items] = true;
    }
    QP_EACH (terminal, terminals)
        if (!bound[terminal - terminals.items])
            qp_push(ctx, &bindings, bind(ctx, terminal->name, terminal));
    return bindings;
}

void qp_bind_terminals(qp_ctx *ctx, qp_graph *graph, const qp_plan *plan)
{
    qp_signature *signature = &graph->signature;
    if (signature->name.size == 0)
        signature->name = QP_STR("serving_default");
    signature->inputs = rebind(ctx, signature->inputs, plan->inputs);
    signature->outputs = rebind(ctx, signature->outputs, plan->outputs);
}
