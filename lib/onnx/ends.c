#include "lib/onnx/ends.h"

#include "lib/onnx/tensors.h"
#include "lib/options/ends.h"

qp_ir_type qp_onnx_type_in(const qp_onnx_graph *graph, qp_str tensor)
{
    const qp_str *type = qp_map_get(&graph->types, tensor);
    return type && type->size ? qp_onnx_declared_type(*type)
                              : (qp_ir_type){ .dtype = QP_FLOAT32, .shape = QP_UNKNOWN_SHAPE };
}

static qp_str find_tensor(qp_ctx *ctx, const qp_onnx_graph *graph, const qp_setting *option,
                          qp_str name)
{
    if (qp_map_get(&graph->producers, name) || qp_map_get(&graph->initializers, name))
        return name;
    qp_strs known = { 0 };
    QP_EACH (input, graph->inputs) {
        if (qp_str_equal(*input, name))
            return name;
        qp_push(ctx, &known, *input);
    }
    QP_EACH (node, graph->nodes) {
        if (qp_str_equal((*node)->name, name) && (*node)->outputs.count)
            return (*node)->outputs.items[0];
        QP_EACH (output, (*node)->outputs)
            qp_push(ctx, &known, *output);
    }
    qp_refuse_unknown_end(ctx, option, name, known, "tensor");
}

typedef struct end_set {
    qp_onnx_ends *list;
    qp_map tensors;
} end_set;

static void add(qp_ctx *ctx, const qp_onnx_graph *graph, end_set *set, qp_named_end named,
                qp_str tensor)
{
    qp_ir_type type = qp_onnx_type_in(graph, tensor);
    if (named.shape.rank >= 0 && type.shape.rank >= 0)
        qp_require_given_rank(ctx, named.name, named.shape.rank, type.shape.rank);
    type.shape = named.shape.rank >= 0 ? named.shape : type.shape;
    if (!qp_map_get(&set->tensors, tensor))
        qp_push(ctx, set->list, (qp_onnx_end){ named.name, tensor, type });
    *qp_map_slot(ctx, &set->tensors, tensor) = set;
}

static void add_named(qp_ctx *ctx, const qp_onnx_graph *graph, end_set *set, qp_setting option,
                      bool has_shapes)
{
    qp_named_ends ends = qp_parse_ends(ctx, option.value, has_shapes);
    QP_EACH (end, ends)
        add(ctx, graph, set, *end, find_tensor(ctx, graph, &option, end->name));
}

qp_onnx_part qp_onnx_choose_part(qp_ctx *ctx, const qp_onnx_model *model, const qp_options *options)
{
    const qp_onnx_graph *graph = &model->graph;
    qp_onnx_part part = { .model = model };
    end_set inputs = { .list = &part.inputs }, outputs = { .list = &part.outputs };
    add_named(ctx, graph, &inputs, (qp_setting){ "inputs", options->inputs }, true);
    add_named(ctx, graph, &outputs, (qp_setting){ "outputs", options->outputs }, false);
    bool is_whole = !part.inputs.count && !part.outputs.count,
         has_own_outputs = !part.outputs.count;
    for (size_t i = 0; has_own_outputs && i < graph->outputs.count; i++)
        add(ctx, graph, &outputs, (qp_named_end){ graph->outputs.items[i], QP_UNKNOWN_SHAPE },
            graph->outputs.items[i]);
    if (!part.outputs.count)
        qp_fail(ctx, QP_ERR_NO_OUTPUTS,
                "the graph has no outputs: name them with the option \"outputs\"");

    qp_strs wanted = { 0 }, sources = { 0 };
    QP_EACH (output, part.outputs)
        qp_push(ctx, &wanted, output->tensor);
    part.nodes = qp_onnx_order(ctx, graph, wanted, &inputs.tensors, &sources);
    qp_map is_read = { 0 };
    QP_EACH (name, sources)
        *qp_map_slot(ctx, &is_read, *name) = name;
    QP_EACH (name, graph->inputs)
        if (is_whole || qp_map_get(&is_read, *name))
            add(ctx, graph, &inputs, (qp_named_end){ *name, QP_UNKNOWN_SHAPE }, *name);

    QP_EACH (name, sources)
        if (!qp_map_get(&inputs.tensors, *name))
            qp_fail(ctx, QP_ERR_INVALID_GRAPH, QP_ONNX_UNDEFINED, QP_SHOW(*name));
    QP_EACH (input, part.inputs)
        if (!input->type.dtype)
            qp_fail_with_remedy(
                ctx, QP_ERR_UNSUPPORTED_GRAPH,
                QP_ADVICE("Name the tensors after it in the option \"inputs\""),
                "the input \"%.*s\" is not a tensor of a type that a .tflite file can take",
                QP_SHOW(input->key));
    return part;
}
