#include "lib/tflite/read/ends.h"

#include "lib/options/ends.h"
#include "lib/tflite/read/variables.h"

/* A file with no signature gets one with no fields, which stands for the first subgraph. */
static qp_flat_record choose_signature(qp_ctx *ctx, const qp_lite_model *model, qp_str name)
{
    qp_flat_vector signatures = qp_flat_list(model->root, MODEL_SIGNATURES, 4);
    qp_strs known = { 0 };
    for (size_t i = 0; i < signatures.count; i++) {
        qp_flat_record signature = qp_flat_table_at(signatures, i);
        qp_str key = qp_flat_bytes(signature, SIGNATURE_KEY);
        if (name.size ? qp_str_equal(key, name)
                      : signatures.count == 1 || qp_str_is(key, "serving_default"))
            return signature;
        qp_push(ctx, &known, key);
    }
    if (name.size)
        qp_fail_with_remedy(ctx, QP_ERR_INVALID_OPTION, qp_remedy_choose(ctx, "signature", known),
                            "option signature: the model has no \"%.*s\"; it has %s", QP_SHOW(name),
                            qp_str_list(ctx, known).data);
    if (known.count)
        qp_fail_with_remedy(ctx, QP_ERR_INVALID_OPTION, qp_remedy_choose(ctx, "signature", known),
                            "the model has several signatures");
    return (qp_flat_record){ .file = &model->file };
}

static qp_lite_end end_of(qp_str key, const qp_lite_tensor *t)
{
    qp_flat_vector open = qp_flat_list(t->table, TENSOR_OPEN_SHAPE, 4);
    qp_shape shape = open.count ? qp_lite_shape(open) : t->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        qp_flat_require(t->table.file, t->table.position, shape.dims[axis] >= -1,
                        "a tensor has a negative size");
    return (qp_lite_end){ key, t, shape };
}

/* Returns whether the name is new, or is this tensor's already. */
static bool add_name(qp_ctx *ctx, qp_map *tensors, qp_str name, const qp_lite_tensor *t)
{
    void **slot = qp_map_slot(ctx, tensors, name);
    qp_spend(ctx, name.size);
    *slot = *slot ? *slot : (void *)t;
    return *slot == t;
}

/* An output may have several keys. A tensor that the signature leaves out goes by its name. */
static qp_lite_ends own_ends(qp_ctx *ctx, qp_lite_part *part, qp_lite_tensors tensors,
                             qp_flat_vector bindings)
{
    qp_strs *keys = qp_new_array(ctx, qp_strs, part->graph->tensors.count);
    qp_map taken = { 0 }, listed = { 0 };
    for (size_t i = 0; i < bindings.count; i++) {
        qp_flat_record binding = qp_flat_table_at(bindings, i);
        const qp_lite_tensor *t =
            qp_lite_tensor_at(part->graph, binding, qp_flat_number(binding, BINDING_TENSOR, 4));
        qp_str key = qp_flat_bytes(binding, BINDING_NAME);
        qp_flat_require(binding.file, binding.position, key.size && add_name(ctx, &taken, key, t),
                        "a key of the signature is empty, or names two tensors");
        qp_push(ctx, &keys[t->id], key);
    }
    qp_lite_ends ends = { 0 };
    QP_EACH (each, tensors) {
        const qp_lite_tensor *t = *each;
        qp_str name = t->written_name.size && add_name(ctx, &taken, t->written_name, t)
                          ? t->written_name
                          : t->name;
        if (!keys[t->id].count) {
            qp_flat_require(t->table.file, t->table.position, add_name(ctx, &taken, name, t),
                            "two inputs or outputs have the same name");
            qp_push(ctx, &keys[t->id], name);
        }
        QP_EACH (key, keys[t->id]) {
            add_name(ctx, &part->tensors, *key, t);
            if (!qp_map_get(&listed, *key))
                qp_push(ctx, &ends, end_of(*key, t));
            add_name(ctx, &listed, *key, t);
        }
    }
    return ends;
}

const qp_lite_tensor *qp_lite_find_tensor(const qp_lite_part *part, qp_str name)
{
    const qp_lite_tensor *t = qp_map_get(&part->tensors, name);
    return t || !qp_str_ends(name, QP_STR(":0"))
               ? t
               : qp_map_get(&part->tensors, qp_str_head(name, name.size - 2));
}

/* An input and an output may have the same key, so the ends of the option's own side come first. */
static qp_lite_ends named_ends(qp_ctx *ctx, const qp_lite_part *part, qp_lite_ends own,
                               qp_setting option, bool has_shapes)
{
    qp_named_ends named = qp_parse_ends(ctx, option.value, has_shapes);
    qp_lite_ends ends = { 0 };
    qp_map listed = { 0 }, by_key = { 0 };
    qp_strs known = { 0 };
    QP_EACH (end, own) {
        add_name(ctx, &by_key, end->key, end->tensor);
        qp_push(ctx, &known, end->key);
    }
    QP_EACH (item, named) {
        const qp_lite_tensor *t = qp_map_get(&by_key, item->name);
        t = t ? t : qp_lite_find_tensor(part, item->name);
        if (!t) {
            QP_EACH (tensor, part->graph->tensors)
                qp_push(ctx, &known, tensor->name);
            qp_refuse_unknown_end(ctx, &option, item->name, known, "tensor");
        }
        qp_lite_end end = end_of(item->name, t);
        end.key.size -= qp_str_ends(end.key, QP_STR(":0")) ? 2 : 0;
        if (item->shape.rank >= 0) {
            /* The converter writes a shape that it does not know as a scalar's. */
            if (end.shape.rank > 0)
                qp_require_given_rank(ctx, item->name, item->shape.rank, end.shape.rank);
            end.shape = item->shape;
        }
        if (!qp_map_get(&listed, end.key))
            qp_push(ctx, &ends, end);
        add_name(ctx, &listed, end.key, t);
    }
    return ends;
}

static void add_input(qp_ctx *ctx, qp_lite_part *part, qp_lite_end end)
{
    if (!part->is_input[end.tensor->id])
        qp_push(ctx, &part->inputs, end);
    part->is_input[end.tensor->id] = true;
    if (!qp_dtype_size(end.tensor->dtype))
        qp_fail_with_remedy(ctx, QP_ERR_UNSUPPORTED_GRAPH,
                            QP_ADVICE("Name the tensors after it in the option \"inputs\""),
                            QP_LITE_UNKNOWN_TYPE, QP_SHOW(end.key),
                            qp_tflite_type_name(ctx, end.tensor->type).data);
}

/* Lists the nodes that the outputs need. Returns which tensors they do, by id. */
static const bool *find_needed(qp_ctx *ctx, const qp_lite_model *model, qp_lite_part *part)
{
    const qp_lite_graph *graph = part->graph;
    bool *is_read = qp_new_array(ctx, bool, graph->tensors.count),
         *runs = qp_new_array(ctx, bool, graph->nodes.count);
    QP_EACH (output, part->outputs)
        is_read[output->tensor->id] = true;
    do {
        qp_spend(ctx, graph->nodes.count);
        for (size_t i = graph->nodes.count; i-- > 0;) {
            QP_EACH (output, graph->nodes.items[i].outputs)
                runs[i] |= is_read[(*output)->id] && !part->is_input[(*output)->id];
            QP_EACH (input, graph->nodes.items[i].inputs)
                if (runs[i] && *input)
                    is_read[(*input)->id] = true;
        }
    } while (qp_lite_flag_assignments(ctx, model, graph, runs));
    QP_EACH (node, graph->nodes)
        if (runs[node->id])
            qp_push(ctx, &part->nodes, node);
    return is_read;
}

qp_lite_part qp_lite_choose_part(qp_ctx *ctx, const qp_lite_model *model, const qp_options *options)
{
    qp_flat_record signature = choose_signature(ctx, model, options->signature);
    const qp_lite_graph *graph =
        qp_lite_graph_at(model, signature, qp_flat_number(signature, SIGNATURE_GRAPH, 4));
    qp_lite_part part = { graph, .is_input = qp_new_array(ctx, bool, graph->tensors.count) };
    qp_lite_ends inputs =
        own_ends(ctx, &part, graph->inputs, qp_flat_list(signature, SIGNATURE_INPUTS, 4));
    qp_lite_ends outputs =
        own_ends(ctx, &part, graph->outputs, qp_flat_list(signature, SIGNATURE_OUTPUTS, 4));
    QP_EACH (t, graph->tensors)
        add_name(ctx, &part.tensors, t->name, t);
    QP_EACH (t, graph->tensors)
        add_name(ctx, &part.tensors, t->written_name, t);

    qp_lite_ends named =
        named_ends(ctx, &part, inputs, (qp_setting){ "inputs", options->inputs }, true);
    part.outputs =
        named_ends(ctx, &part, outputs, (qp_setting){ "outputs", options->outputs }, false);
    bool is_whole = !named.count && !part.outputs.count;
    part.outputs = part.outputs.count ? part.outputs : outputs;
    if (!part.outputs.count)
        qp_fail(ctx, QP_ERR_NO_OUTPUTS,
                "the graph has no outputs: name them with the option \"outputs\"");
    QP_EACH (end, named)
        add_input(ctx, &part, *end);
    const bool *is_read = find_needed(ctx, model, &part);
    QP_EACH (end, inputs)
        if (is_whole || is_read[end->tensor->id])
            add_input(ctx, &part, *end);
    return part;
}
