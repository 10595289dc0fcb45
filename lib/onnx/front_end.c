#include "lib/onnx/front_end.h"

#include "lib/formats/ranges_file.h"
#include "lib/ir/rewrite.h"
#include "lib/onnx/blame.h"
#include "lib/options/layer_names.h"
#include "lib/options/patterns.h"
#include "lib/source/states.h"

enum { MOST_FOLLOWED_INPUTS = 64 };

typedef struct onnx_source {
    qp_onnx_part part;
    qp_folder folder;
    qp_onnx_translator *translator; /* of the first import, whose nodes are the ones to blame */

    /* The ends whose channels move last. */
    uint64_t moved_inputs;
    bool *is_moved_output;
} onnx_source;

typedef struct named_nodes {
    qp_onnx_nodes nodes;
    qp_str prefix;
} named_nodes;

/* Options may also name the nodes of branches, loops and functions. Functions that call each other
 * can have any number of those, so the list is cut off. */
static qp_strs list_names(qp_ctx *ctx, const qp_onnx_part *part)
{
    enum { MOST_CALLS = 10000, LONGEST_PREFIX = 1000 };
    qp_strs names = { 0 };
    QP_VEC(named_nodes) graphs = { 0 };
    qp_push(ctx, &graphs, (named_nodes){ part->nodes, QP_STR("") });
    for (size_t i = 0; i < graphs.count; i++) {
        named_nodes graph = graphs.items[i];
        QP_EACH (node, graph.nodes) {
            qp_str name = qp_concat(ctx, graph.prefix, (*node)->name);
            const qp_onnx_graph *function = qp_map_get(&part->model->functions, (*node)->op_name);
            if (function && graphs.count < MOST_CALLS && name.size < LONGEST_PREFIX)
                qp_push(ctx, &graphs,
                        (named_nodes){ function->order, qp_concat(ctx, name, QP_STR("/")) });
            else
                qp_push(ctx, &names, name);
            QP_EACH (attribute, (*node)->attributes)
                if (attribute->graph)
                    qp_push(ctx, &graphs, (named_nodes){ attribute->graph->order, graph.prefix });
        }
    }
    return names;
}

static void read_source(qp_source *source)
{
    qp_ctx *ctx = source->ctx;
    qp_options *options = source->options;
    const qp_onnx_model *model = qp_onnx_read(ctx, source->file.bytes);
    onnx_source *s = source->model = qp_new(ctx, onnx_source);
    s->folder = (qp_folder){ source->upload, .model_path = source->file.path };
    s->part = qp_onnx_choose_part(ctx, model, options);
    source->node_count = model->graph.nodes.count;
    qp_set_progress(ctx, "rewriting", 0.02);
    QP_EACH (input, s->part.inputs) {
        qp_push(ctx, &source->inputs, input->tensor);
        qp_push(ctx, &source->samples.inputs,
                (qp_sample_input){ input->key, input->tensor, input->type.dtype,
                                   .shape = input->type.shape, .may_lack_batch = true });
    }
    QP_EACH (output, s->part.outputs)
        qp_push(ctx, &source->outputs, output->tensor);

    source->ranges.given = source->ranges_file.data;
    qp_named_ranges ranges = source->ranges.given ? qp_ranges_file_read(ctx, source->ranges_file)
                                                  : (qp_named_ranges){ 0 };
    QP_EACH (range, ranges)
        qp_ranges_add(ctx, &source->ranges, range->name, range->bounds);
    qp_strs names = list_names(ctx, &s->part);
    qp_expand_layer_names(ctx, options, names);
    qp_warn_of_unmatched_patterns(ctx, options, names);
    if (options->signature.size || options->tags.size)
        qp_warn(ctx, "option_ignored",
                QP_STR("only a SavedModel has signatures and tags to choose by"));
}

static qp_onnx_scope *open_scope(const qp_source *source)
{
    onnx_source *s = source->model;
    qp_onnx_scope *scope = qp_onnx_open(qp_ir_new(source->ctx), s->part.model, &s->folder);
    scope->translator->nodes = s->part.nodes;
    return scope;
}

static void check_ops(const qp_source *source)
{
    const onnx_source *s = source->model;
    qp_onnx_refuse_unknown_ops(open_scope(source)->translator, &s->part);
}

typedef struct import_run {
    qp_source *source;
    qp_onnx_scope *scope;
} import_run;

static void add_input(const import_run *run, size_t index)
{
    qp_source *source = run->source;
    const onnx_source *s = source->model;
    qp_ir *ir = run->scope->translator->ir;
    qp_sample_input *input = &source->samples.inputs.items[index];
    uint64_t bit = index < MOST_FOLLOWED_INPUTS && input->shape.rank > 2 && !input->is_state
                       ? UINT64_C(1) << index
                       : 0;
    input->moves_channels = s->moved_inputs & bit;
    if (source->validation.inputs.count)
        source->validation.inputs.items[index].moves_channels = input->moves_channels;
    qp_shape shape = input->shape;
    for (int axis = 1; input->moves_channels && axis < shape.rank; axis++)
        shape.dims[axis] = input->shape.dims[axis + 1 < shape.rank ? axis + 1 : 1];

    ir->provenance =
        (qp_ir_provenance){ .nodes = { &input->tensor_name, 1, 1 }, .op_name = QP_STR("input") };
    qp_ir_value *value = qp_ir_new_value(ir, input->dtype, &shape);
    qp_push(ir->ctx, &ir->inputs, (qp_ir_port){ input->key, value });
    qp_ranges_give(&source->ranges, input->tensor_name, value);
    qp_onnx_set(
        run->scope, input->tensor_name,
        (qp_onnx_value){ input->moves_channels ? qp_view_of_image(value) : qp_view_of(value), NULL,
                         bit });
}

/* An output has its channels first if its axis 1 lies last, as a convolution leaves it. */
static void add_output(const import_run *run, size_t index, bool decides)
{
    onnx_source *s = run->source->model;
    qp_onnx_translator *t = run->scope->translator;
    const qp_onnx_end *output = &s->part.outputs.items[index];
    const qp_onnx_node *producer = qp_map_get(&run->scope->graph->producers, output->tensor);
    if (producer)
        qp_onnx_enter(run->scope, t->outermost = producer);
    qp_view y = qp_onnx_get(run->scope, output->tensor).tensor;
    qp_ir_require(t->ir, y.value, "it is an output, but it does not give a tensor");
    if (decides && run->source->options->channels_last && y.shape.rank > 2 &&
        !qp_is_fed_back(run->source, output->key, output->tensor))
        s->is_moved_output[index] = qp_view_join_parts(t->ir, y).order[1] == y.shape.rank - 1;
    qp_ir_add_output(t->ir, output->key,
                     s->is_moved_output[index] ? qp_view_image(t->ir, y) : qp_view_value(t->ir, y));
}

/* A range goes by the name of its tensor, or by that of the node, as the report has it. */
static void give_ranges(const import_run *run, const qp_onnx_node *node)
{
    for (size_t i = 0; run->source->ranges.given && i < node->outputs.count; i++) {
        const qp_onnx_value *y = qp_map_get(&run->scope->values, node->outputs.items[i]);
        if (!y || !y->tensor.value)
            continue;
        qp_ranges_give(&run->source->ranges, node->outputs.items[i], y->tensor.value);
        if (i == 0)
            qp_ranges_give(&run->source->ranges, node->name, y->tensor.value);
    }
}

static void translate_part(qp_ctx *ctx, void *argument)
{
    const import_run *run = argument;
    onnx_source *s = run->source->model;
    qp_ir *ir = run->scope->translator->ir;
    ir->earlier_results = qp_new(ctx, qp_map);
    ir->merges_ops = true;
    for (size_t i = 0; i < s->part.inputs.count; i++)
        add_input(run, i);
    QP_EACH (node, s->part.nodes) {
        qp_onnx_translate(run->scope, *node);
        give_ranges(run, *node);
    }
    if (!s->is_moved_output)
        s->is_moved_output = qp_new_array(ctx, bool, s->part.outputs.count);
    for (size_t i = 0; i < s->part.outputs.count; i++)
        add_output(run, i, !s->translator);
    ir->earlier_results = NULL;
    ir->merges_ops = false;
}

static qp_onnx_translator *translate_or_refuse(qp_source *source, bool omits_quantizers)
{
    qp_ctx *ctx = source->ctx;
    const onnx_source *s = source->model;
    import_run run = { source, open_scope(source) };
    qp_onnx_translator *t = run.scope->translator;
    t->omits_quantizers = omits_quantizers;
    if (qp_try_unless(ctx, QP_ERR_UNSUPPORTED_GRAPH, translate_part, &run))
        return t;
    qp_str reason = qp_concat(ctx, qp_str_of(ctx->error.message));
    if (!t->outermost)
        qp_fail(ctx, QP_ERR_UNSUPPORTED_GRAPH, "%s", reason.data);
    qp_onnx_nodes culprits = { 0 };
    qp_push(ctx, &culprits, t->outermost);
    qp_onnx_refuse(t, &s->part, culprits, reason);
}

/* Only the nodes that read an input show that it has its channels first. So channels_last takes a
 * trial, whose constants are freed again. */
static qp_ir *import(qp_source *source, bool omits_quantizers)
{
    onnx_source *s = source->model;
    qp_onnx_translator *t = translate_or_refuse(source, omits_quantizers);
    if (!s->translator && source->options->channels_last && t->images) {
        s->moved_inputs = t->images;
        t->ir->outputs.count = 0;
        qp_ir_prune(t->ir);
        t = translate_or_refuse(source, omits_quantizers);
    }
    s->translator = s->translator ? s->translator : t;
    return t->ir;
}

static void refuse(const qp_source *source, qp_strs names, qp_str reason)
{
    const onnx_source *s = source->model;
    qp_onnx_nodes nodes = { 0 };
    QP_EACH (name, names) {
        const qp_onnx_node *node = qp_map_get(&s->translator->outermost_nodes, *name);
        if (!node)
            qp_fail(source->ctx, QP_ERR_UNSUPPORTED_GRAPH, "%s", reason.data);
        qp_push(source->ctx, &nodes, node);
    }
    qp_onnx_refuse(s->translator, &s->part, nodes, reason);
}

const qp_front_end qp_onnx_front_end = { read_source, check_ops, import, refuse,
                                         .moves_channels = true };
