#include "lib/tensorflow/rewrite/emit/training/step_counter.h"

#include "lib/tensorflow/rewrite/emit/training/assignments.h"

static qp_tensor build_count(qp_builder *root)
{
    const char *name = "fake_quantization_step";
    qp_builder b = qp_builder_in(root, qp_str_of(name), NULL);
    qp_node *found = qp_graph_find(b.graph, qp_name_in(b.ctx, b.scope, QP_STR("Identity")));
    if (found && qp_node_type(found) == QP_INT64)
        return qp_output(found);
    qp_variable count = qp_build_variable(root, name, qp_build_int64(&b, "Initializer/zeros", 0));
    qp_tensor next = qp_build_update(&b, "AssignAdd", QP_INCREASE, count.node,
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
