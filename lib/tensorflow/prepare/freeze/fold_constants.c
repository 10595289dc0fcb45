/* Constant folding, in one pass over the graph's order.
 *
 * A node whose inputs are all constant becomes a Const of the same name. An identity of a constant
 * is bypassed, so that shared weights stay shared. A result that this pass computed is freed once
 * its last reader has been computed, so a long formula holds only a few tensors at a time. */
#include "lib/tensorflow/prepare/freeze/fold_constants.h"

#include "lib/tensorflow/graph/index.h"
#include "lib/tensorflow/graph/rewire.h"
#include "lib/tensorflow/import/evaluate.h"

enum {
    MOST_CONTROLS = 4,
    WORTH_SHARING = 256, /* elements */
};

/* The nodes that a constant waits for, which keep it in its loop or branch. */
typedef struct controls {
    qp_tensor items[MOST_CONTROLS];
    size_t count;
} controls;

typedef struct constant {
    qp_node *node;
    size_t readers; /* that are not computed yet, through identities too */
    qp_str owned;   /* its data, if this pass made it and nothing else points into it */
} constant;

/* What is known of a node whose result is constant. */
typedef struct known_value {
    constant *source;
    controls waits;
} known_value;

typedef struct folder {
    qp_ctx *ctx;
    qp_graph *graph;
    qp_index *index;
    qp_folding folding;
    known_value **known; /* by id */
    bool *kept;          /* by id */
    qp_map first_merges; /* by the name of a frame */
    qp_rewire rewire;
    qp_evaluator *evaluator;
    qp_values inputs;
} folder;

static known_value *known_of(const folder *f, qp_tensor tensor)
{
    return tensor.port == 0 && tensor.node->id < f->index->order.count ? f->known[tensor.node->id]
                                                                       : NULL;
}

static void mark_constant(folder *f, qp_node *node, constant *source, const controls *waits)
{
    if (!source)
        source = qp_clone(f->ctx, (constant){ .node = node });
    source->readers += qp_readers(f->index, node).count + f->kept[node->id];
    f->known[node->id] = qp_clone(f->ctx, (known_value){ source, *waits });
}

static bool add_control(controls *waits, qp_node *node)
{
    for (size_t i = 0; i < waits->count; i++)
        if (waits->items[i].node == node)
            return true;
    if (!node || waits->count == MOST_CONTROLS)
        return false;
    waits->items[waits->count++] = (qp_tensor){ node, QP_CONTROL };
    return true;
}

/* False unless every input is constant. */
static bool gather_controls(const folder *f, const qp_node *node, controls *waits)
{
    for (uint32_t slot = 0; slot < qp_edge_count(node); slot++) {
        const known_value *input = known_of(f, node->inputs[slot]);
        if (!input && (slot < node->input_count || !add_control(waits, node->inputs[slot].node)))
            return false;
        for (size_t i = 0; input && i < input->waits.count; i++)
            if (!add_control(waits, input->waits.items[i].node))
                return false;
    }
    return true;
}

/* A Merge of a loop runs in every iteration, just as a constant that enters the loop is there. */
static void find_first_merges(folder *f)
{
    QP_EACH (node, f->index->order) {
        const qp_node *enter = (*node)->op == QP_OP_MERGE ? (*node)->inputs[0].node : NULL;
        if (!enter || enter->op != QP_OP_ENTER || qp_attr_bool(enter, "is_constant", false))
            continue;
        void **slot = qp_map_slot(f->ctx, &f->first_merges, qp_attr_string(enter, "frame_name"));
        *slot = *slot ? *slot : *node;
    }
}

static void pass_on(folder *f, qp_node *node, controls waits)
{
    if (node->op == QP_OP_ENTER) {
        waits.count = 0;
        if (!qp_attr_bool(node, "is_constant", false) ||
            !add_control(&waits, qp_map_get(&f->first_merges, qp_attr_string(node, "frame_name"))))
            return;
    } else if (node->control_count == 0) {
        qp_rewire_add(f->ctx, &f->rewire, qp_output(node),
                      qp_rewire_get(&f->rewire, node->inputs[0]));
    }
    constant *source = known_of(f, node->inputs[0])->source;
    source->readers--;
    mark_constant(f, node, source, &waits);
}

/* Whether computing a node would copy what others still read, or undo a compact encoding. */
static bool would_grow(const folder *f, const qp_node *node, const constant *input, qp_value value)
{
    int64_t count = qp_shape_count(&value.shape);
    size_t encoded = qp_attr_find(input->node, "value").size;
    if (encoded && count > QP_FREE_ELEMENTS && (size_t)count > encoded)
        return true;
    if (f->folding == QP_FOLD_ALL || qp_role_of(node) == QP_ROLE_SHAPE)
        return false;
    if (node->op == QP_OP_CAST && !qp_dtype_is_float(value.dtype) && qp_dtype_size(value.dtype) < 4)
        return true;
    return input->readers > 1 && count >= WORTH_SHARING && value.shape.rank > 1;
}

static bool read_inputs(folder *f, const qp_node *node)
{
    f->inputs.count = 0;
    for (uint32_t slot = 0; slot < node->input_count; slot++) {
        const constant *input = known_of(f, node->inputs[slot])->source;
        qp_spend_on(f->ctx, input->node);
        qp_value value = qp_constant_describe(input->node);
        if (qp_shape_count(&value.shape) <= 0 || qp_dtype_size(value.dtype) == 0 ||
            would_grow(f, node, input, value) || !qp_constant_value(f->ctx, input->node, &value))
            return false;
        qp_push(f->ctx, &f->inputs, value);
    }
    return true;
}

/* Returns what the node's result owns. */
static qp_str retire_inputs(folder *f, const qp_node *node, qp_str result)
{
    qp_str owned = result;
    for (uint32_t slot = 0; slot < node->input_count; slot++) {
        constant *input = known_of(f, node->inputs[slot])->source;
        bool is_last = --input->readers == 0;
        if (f->inputs.items[slot].data.data == result.data) {
            owned = is_last ? input->owned : (qp_str){ 0 };
            input->owned = (qp_str){ 0 };
        } else if (is_last && input->owned.size) {
            qp_release(f->ctx, (void *)input->owned.data, input->owned.size);
        }
    }
    return owned;
}

static void make_constant(folder *f, qp_node *node, const qp_value *value, const controls *waits)
{
    qp_node_make_constant(f->ctx, node, value);
    qp_node_set_inputs(f->ctx, node, waits->items, waits->count);
}

static void take_result(folder *f, qp_node *node, const qp_value *value, const controls *waits)
{
    qp_str owned = retire_inputs(f, node, value->data);
    make_constant(f, node, value, waits);
    mark_constant(f, node, NULL, waits);
    f->known[node->id]->source->owned = owned;
}

/* Each part that is read becomes a new Const, which the next round knows. */
static bool take_parts(folder *f, qp_node *node, qp_values parts, const controls *waits)
{
    bool changed = false;
    QP_EACH (edge, qp_readers(f->index, node)) {
        qp_tensor part = qp_edge_tensor(*edge);
        if ((size_t)part.port >= parts.count ||
            !qp_tensor_equal(qp_rewire_get(&f->rewire, part), part))
            continue;
        qp_str name = qp_name_in(f->ctx, node->name, qp_format(f->ctx, "part_%d", part.port));
        qp_node *added = qp_graph_add(f->ctx, f->graph, name, QP_OP_CONST);
        added->neighbor = node;
        make_constant(f, added, &parts.items[part.port], waits);
        qp_rewire_add(f->ctx, &f->rewire, part, qp_output(added));
        changed = true;
    }
    return changed;
}

/* Returns whether it made parts. */
static bool compute(folder *f, qp_node *node, const controls *waits)
{
    if (!read_inputs(f, node))
        return false;
    qp_values results = qp_evaluator_run(f->evaluator, node, f->inputs);
    bool reads_others = QP_ANY(edge, qp_readers(f->index, node), qp_edge_tensor(*edge).port > 0);
    if (results.count != 1 || reads_others)
        return take_parts(f, node, results, waits);
    take_result(f, node, results.items, waits);
    return false;
}

/* Layers and quantizers are what the analyses look for, so they stay. */
static bool is_foldable(const folder *f, const qp_node *node)
{
    qp_role role = qp_role_of(node);
    return node->input_count && role != QP_ROLE_LAYER && role != QP_ROLE_QUANTIZER &&
           qp_evaluator_knows(f->evaluator, node);
}

/* Returns whether it made parts. */
static bool visit(folder *f, qp_node *node)
{
    bool forwards = node->op == QP_OP_ENTER || (qp_has_trait(node, QP_FORWARDS) &&
                                                !qp_has_trait(node, QP_ROUTES | QP_CAN_BE_FED));
    controls waits = { 0 };
    if (!gather_controls(f, node, &waits))
        return false;
    qp_poll(f->ctx);
    if (node->op == QP_OP_CONST)
        mark_constant(f, node, NULL, &waits);
    else if (forwards)
        pass_on(f, node, waits);
    else if (is_foldable(f, node))
        return compute(f, node, &waits);
    return false;
}

static bool fold_once(qp_ctx *ctx, qp_graph *graph, qp_tensors keep, qp_folding folding)
{
    size_t count = graph->nodes.count;
    folder f = { .ctx = ctx,
                 .graph = graph,
                 .index = qp_index_build(ctx, graph),
                 .folding = folding,
                 .evaluator = qp_evaluator_new(ctx),
                 .known = qp_new_array(ctx, known_value *, count),
                 .kept = qp_new_array(ctx, bool, count) };
    QP_EACH (tensor, keep)
        f.kept[tensor->node->id] = true;
    if (f.index->has_loops)
        find_first_merges(&f);
    bool made_parts = false;
    QP_EACH (node, f.index->order)
        made_parts |= visit(&f, *node);
    qp_rewire_apply(ctx, &f.rewire, graph, count);
    qp_index_release(ctx, f.index);
    qp_release(ctx, f.known, count * sizeof(known_value *));
    qp_keep_nodes(ctx, graph, qp_mark_ancestors(ctx, graph, keep));
    return made_parts;
}

void qp_prepare_fold_constants(qp_ctx *ctx, qp_graph *graph, qp_tensors keep, qp_folding folding)
{
    enum { MOST_ROUNDS = 4 };
    qp_keep_nodes(ctx, graph, qp_mark_ancestors(ctx, graph, keep));
    for (int round = 1; fold_once(ctx, graph, keep, folding) && round < MOST_ROUNDS;)
        round++;
}
