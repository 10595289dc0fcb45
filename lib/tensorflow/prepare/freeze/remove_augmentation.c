#include "lib/tensorflow/prepare/freeze/remove_augmentation.h"

#include "lib/tensorflow/graph/random.h"
#include "lib/tensorflow/graph/rewire.h"
#include "lib/tensorflow/graph/variables.h"
#include "lib/tensorflow/recognize/kinds.h"

/* RandomCrop is not here: at inference it still crops. */
static const char *const layer_names[] = {
    "alpha_dropout",
    "aug_mix",
    "cut_mix",
    "gaussian_dropout",
    "gaussian_noise",
    "mix_up",
    "rand_augment",
    "random_brightness",
    "random_color_jitter",
    "random_color_degeneration",
    "random_contrast",
    "random_elastic_transform",
    "random_erasing",
    "random_flip",
    "random_grayscale",
    "random_gaussian_blur",
    "random_hue",
    "random_invert",
    "random_perspective",
    "random_posterization",
    "random_rotation",
    "random_saturation",
    "random_sharpness",
    "random_shear",
    "random_translation",
    "random_zoom",
    "solarization",
};

typedef struct layer {
    qp_str scope;
    qp_tensor input, output;
    qp_node *cast; /* of the input to floats, which Keras also does at inference */
    bool is_random;
    bool must_stay; /* it has weights, or several inputs or outputs */
} layer;

/* Keras numbers a layer's name, and TensorFlow then numbers its scope: "random_flip_2_1". */
static bool is_layer_name(qp_str part)
{
    int32_t number;
    qp_str stem = qp_name_split_number(qp_name_split_number(part, '_', &number), '_', &number);
    for (size_t i = 0; i < QP_LENGTH(layer_names); i++)
        if (qp_str_is(stem, layer_names[i]))
            return true;
    return false;
}

/* The outermost scope of a node that is named like one of the layers; empty if there is none. */
static qp_str layer_scope(const qp_node *node)
{
    qp_str rest = qp_name_scope(node->name);
    for (qp_str part; qp_str_split(&rest, '/', &part);)
        if (is_layer_name(part))
            return qp_str_head(node->name, (size_t)(part.data + part.size - node->name.data));
    return (qp_str){ 0 };
}

static void set_end(layer *owner, qp_tensor *end, qp_tensor tensor)
{
    owner->must_stay |= end->node && !qp_tensor_equal(*end, tensor);
    *end = tensor;
}

/* Notes the tensors that a node reads across the border of a layer. `owners` is by id. */
static void note_crossings(const qp_kinds *kinds, layer *const *owners, qp_node *node)
{
    layer *own = owners[node->id];
    for (uint32_t slot = 0; slot < node->input_count; slot++) {
        qp_tensor tensor = node->inputs[slot];
        layer *other = owners[tensor.node->id];
        if (own == other)
            continue;
        if (other)
            set_end(other, &other->output, tensor);
        if (!own || qp_tensor_kind(kinds, tensor) != QP_DATA)
            continue;
        set_end(own, &own->input, tensor);
        if (node->op == QP_OP_CAST && qp_dtype_is_float(qp_tensor_type(qp_output(node))))
            own->cast = node;
    }
}

static void note_node(layer *own, const qp_node *node)
{
    const qp_node *variable = node->input_count ? qp_variable_of(node->inputs[0]) : NULL;
    own->is_random |= qp_draws_random_numbers(node);
    own->must_stay |= variable && qp_dtype_is_float(qp_node_type(variable));
}

typedef QP_VEC(layer *) layers;

/* In the order in which they run. */
static layers find_layers(qp_ctx *ctx, const qp_graph *graph)
{
    qp_index *index = qp_index_build(ctx, graph);
    qp_kinds kinds = qp_kinds_find(ctx, graph, index, (qp_tensors){ 0 });
    layer **owners = qp_new_array(ctx, layer *, graph->nodes.count);
    qp_map by_scope = { 0 };
    QP_EACH (node, index->order) {
        qp_str scope = layer_scope(*node);
        if (!scope.size)
            continue;
        void **slot = qp_map_slot(ctx, &by_scope, scope);
        if (!*slot)
            *slot = qp_new(ctx, layer);
        layer *own = owners[(*node)->id] = *slot;
        own->scope = scope;
        note_node(own, *node);
    }
    QP_EACH (node, index->order)
        note_crossings(&kinds, owners, *node);

    layers found = { 0 };
    QP_EACH (node, index->order) {
        layer *own = owners[(*node)->id];
        if (own && own->output.node == *node && own->input.node && own->is_random &&
            !own->must_stay)
            qp_push(ctx, &found, own);
    }
    qp_kinds_release(&kinds);
    qp_index_release(ctx, index);
    return found;
}

static bool has_random_op(const qp_graph *graph)
{
    QP_EACH (node, graph->nodes)
        if (qp_draws_random_numbers(*node))
            return true;
    return false;
}

void qp_remove_augmentation(qp_ctx *ctx, qp_graph *graph)
{
    if (!has_random_op(graph))
        return;
    qp_rewire rewire = { 0 };
    qp_strs removed = { 0 };
    layers found = find_layers(ctx, graph);
    QP_EACH (each, found) {
        const layer *own = *each;
        qp_rewire_add(ctx, &rewire, own->output,
                      own->cast ? qp_output(own->cast) : qp_rewire_get(&rewire, own->input));
        qp_push(ctx, &removed, own->scope);
    }
    qp_rewire_apply(ctx, &rewire, graph, graph->nodes.count);
    if (removed.count)
        qp_warn_with_remedy(ctx, "augmentation_removed",
                            qp_format(ctx,
                                      "these layers change their input at random, for training, "
                                      "and now pass it on unchanged: %s",
                                      qp_str_list(ctx, removed).data),
                            QP_EXPORT_FOR_INFERENCE);
}
