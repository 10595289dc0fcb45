#include "lib/tflite/read/front_end.h"

#include "lib/formats/ranges_file.h"
#include "lib/options/layer_names.h"
#include "lib/options/patterns.h"
#include "lib/source/cut.h"
#include "lib/tflite/read/ends.h"
#include "lib/tflite/read/translate.h"
#include "lib/tflite/read/variables.h"

typedef struct lite_source {
    const qp_lite_model *model;
    qp_lite_part part;
    qp_lite_translator *translator; /* of the last import */
} lite_source;

/* Options may also name the nodes of loops and branches, which lie in other subgraphs. */
static qp_strs list_names(qp_ctx *ctx, const lite_source *s)
{
    qp_strs names = { 0 };
    QP_EACH (node, s->part.nodes)
        QP_EACH (name, (*node)->names)
            qp_push(ctx, &names, *name);
    QP_EACH (graph, s->model->graphs)
        for (size_t i = 0; graph != s->part.graph && i < graph->nodes.count; i++)
            QP_EACH (name, graph->nodes.items[i].names)
                qp_push(ctx, &names, *name);
    return names;
}

static void read_ranges(qp_source *source, const qp_lite_part *part)
{
    source->ranges.given = true;
    qp_named_ranges ranges = qp_ranges_file_read(source->ctx, source->ranges_file);
    QP_EACH (range, ranges) {
        const qp_lite_tensor *tensor = qp_lite_find_tensor(part, range->name);
        qp_ranges_add(source->ctx, &source->ranges, tensor ? tensor->name : range->name,
                      range->bounds);
    }
}

static void read_source(qp_source *source)
{
    qp_ctx *ctx = source->ctx;
    lite_source *s = source->model = qp_new(ctx, lite_source);
    s->model = qp_lite_read(ctx, source->file.bytes);
    qp_lite_require_float(ctx, s->model);
    s->part = qp_lite_choose_part(ctx, s->model, source->options);
    source->node_count = s->model->node_count;
    qp_set_progress(ctx, "rewriting", 0.02);
    QP_EACH (input, s->part.inputs) {
        qp_push(ctx, &source->inputs, input->tensor->name);
        qp_push(ctx, &source->samples.inputs,
                (qp_sample_input){ input->key, input->tensor->name, input->tensor->dtype,
                                   .shape = input->shape });
    }
    QP_EACH (output, s->part.outputs)
        qp_push(ctx, &source->outputs, output->tensor->name);
    if (source->ranges_file.data)
        read_ranges(source, &s->part);
    qp_strs names = list_names(ctx, s);
    qp_expand_layer_names(ctx, source->options, names);
    qp_warn_of_unmatched_patterns(ctx, source->options, names);
    if (source->options->tags.size)
        qp_warn(ctx, "option_ignored", QP_STR("only a SavedModel has tags to choose by"));
}

/* Refusals */

/* The outline's nodes are those of the subgraph, then one for all inputs, and one for all weights.
 */
static qp_outline_edge edge_of(const qp_lite_part *part, const qp_lite_tensor *tensor,
                               uint32_t reader)
{
    uint32_t inputs = (uint32_t)part->graph->nodes.count;
    uint32_t from = part->is_input[tensor->id] ? inputs
                    : tensor->producer         ? tensor->producer->id
                                               : inputs + 1;
    return (qp_outline_edge){ tensor->name,
                              from,
                              reader,
                              true,
                              qp_dtype_size(tensor->dtype) > 0,
                              qp_dtype_is_float(tensor->dtype) };
}

/* Also blames every node whose operator is unknown, so that one remedy serves. */
static _Noreturn void refuse_nodes(const qp_lite_translator *t, const qp_lite_part *part,
                                   qp_lite_nodes culprits, qp_str reason)
{
    qp_ctx *ctx = t->ir->ctx;
    qp_outline outline = { .nodes.count = part->graph->nodes.count + 2 };
    qp_outline_node *nodes = outline.nodes.items =
        qp_new_array(ctx, qp_outline_node, outline.nodes.count);
    nodes[part->graph->nodes.count].is_input = true;
    QP_EACH (each, part->nodes) {
        const qp_lite_node *node = *each;
        const qp_lite_row *row = qp_lite_row_of(t, node);
        nodes[node->id].is_layer = row && row->is_layer;
        if (!row)
            qp_push(ctx, &culprits, node);
        QP_EACH (input, node->inputs)
            if (*input) {
                qp_outline_edge edge = edge_of(part, *input, node->id);
                edge.gives_values = !qp_str_is(node->op_name, "SHAPE");
                qp_push(ctx, &outline.edges, edge);
            }
    }
    QP_EACH (output, part->outputs)
        qp_push(ctx, &outline.outputs, edge_of(part, output->tensor, 0));
    QP_EACH (node, culprits) {
        if (!nodes[(*node)->id].is_culprit)
            qp_push(ctx, &ctx->culprits, (qp_culprit){ (*node)->name, (*node)->op_name });
        nodes[(*node)->id].is_culprit = true;
    }
    qp_refuse_culprits(ctx, qp_cut_remedy(ctx, &outline), reason);
}

static void check_ops(const qp_source *source)
{
    const lite_source *s = source->model;
    const qp_lite_translator *t = qp_lite_open(source->ctx, s->model, s->part.graph);
    QP_EACH (node, s->part.nodes)
        if (!qp_lite_row_of(t, *node))
            refuse_nodes(t, &s->part, (qp_lite_nodes){ 0 },
                         qp_format(source->ctx, QP_CANNOT_RUN, QP_SHOW((*node)->op_name),
                                   QP_SHOW((*node)->name), QP_LITE_UNKNOWN_OPERATOR));
}

static void refuse(const qp_source *source, qp_strs names, qp_str reason)
{
    const lite_source *s = source->model;
    qp_lite_nodes nodes = { 0 };
    QP_EACH (name, names) {
        const qp_lite_node *node = qp_map_get(&s->translator->outermost_nodes, *name);
        if (!node)
            qp_fail(source->ctx, QP_ERR_UNSUPPORTED_GRAPH, "%s", reason.data);
        qp_push(source->ctx, &nodes, node);
    }
    refuse_nodes(s->translator, &s->part, nodes, reason);
}

/* Importing */

static void enter_end(qp_lite_translator *t, const qp_lite_tensor *tensor, const char *kind)
{
    t->outermost = NULL;
    t->ir->provenance = (qp_ir_provenance){ .nodes = { (qp_str *)&tensor->name, 1, 1 },
                                            .op_name = qp_str_of(kind) };
}

static void translate_part(qp_ctx *ctx, void *argument)
{
    const qp_source *source = argument;
    const lite_source *s = source->model;
    qp_lite_translator *t = s->translator;
    for (size_t i = 0; i < s->part.inputs.count; i++) {
        const qp_sample_input *input = &source->samples.inputs.items[i];
        const qp_lite_tensor *tensor = s->part.inputs.items[i].tensor;
        enter_end(t, tensor, "input");
        qp_ir_value *value = t->values[tensor->id] =
            qp_ir_new_value(t->ir, input->dtype, &input->shape);
        qp_push(ctx, &t->ir->inputs, (qp_ir_port){ input->key, value });
        qp_ranges_give(&source->ranges, tensor->name, value);
    }
    QP_EACH (node, s->part.nodes)
        qp_lite_expect_assignment(t, *node);
    QP_EACH (node, s->part.nodes) {
        qp_lite_translate(t, *node);
        QP_EACH (output, (*node)->outputs)
            qp_ranges_give(&source->ranges, (*output)->name, t->values[(*output)->id]);
    }
    QP_EACH (output, s->part.outputs) {
        enter_end(t, output->tensor, "output");
        qp_ir_add_output(t->ir, output->key, qp_lite_value(t, output->tensor));
    }
    qp_lite_close_variables(t);
}

/* A file with quantizers has been refused, so there are none to omit. */
static qp_ir *import(qp_source *source, bool omits_quantizers)
{
    (void)omits_quantizers;
    qp_ctx *ctx = source->ctx;
    lite_source *s = source->model;
    qp_lite_translator *t = s->translator = qp_lite_open(ctx, s->model, s->part.graph);
    t->ir->earlier_results = qp_new(ctx, qp_map);
    t->ir->merges_ops = true;
    if (!qp_try_unless(ctx, QP_ERR_UNSUPPORTED_GRAPH, translate_part, source)) {
        qp_str name = t->outermost ? t->outermost->name : QP_STR("");
        refuse(source, (qp_strs){ &name, 1, 1 }, qp_concat(ctx, qp_str_of(ctx->error.message)));
    }
    t->ir->earlier_results = NULL;
    t->ir->merges_ops = false;
    return t->ir;
}

const qp_front_end qp_tflite_front_end = { read_source, check_ops, import, refuse,
                                           .moves_channels = false };
