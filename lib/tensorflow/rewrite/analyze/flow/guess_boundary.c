#include "lib/tensorflow/rewrite/analyze/flow/guess_boundary.h"

#include "lib/tensorflow/recognize/training_mode.h"
#include "lib/tensorflow/rewrite/analyze/flow/shape_queries.h"

qp_tensors qp_guess_inputs(qp_ctx *ctx, const qp_index *index)
{
    qp_tensors inputs = { 0 };
    QP_EACH (node, index->order)
        if (qp_role_of(*node) == QP_ROLE_INPUT ||
            ((*node)->op == QP_OP_PLACEHOLDER_DEFAULT && qp_attr_shape(*node, "shape").rank > 0))
            return inputs;
    bool *is_learned = qp_new_array(ctx, bool, index->order.count);
    QP_EACH (each, index->order) {
        const qp_node *node = *each;
        bool is_layer = qp_role_of(node) == QP_ROLE_LAYER;
        is_learned[node->id] = is_layer || qp_has_trait(node, QP_VARIABLE) ||
                               QP_ANY(input, qp_inputs(node), is_learned[input->node->id]);
        if (!is_layer)
            continue;
        qp_tensor data = node->inputs[qp_is_operand(node, 0) ? 0 : 2];
        if (!is_learned[data.node->id])
            qp_push(ctx, &inputs, qp_skip_identities(data));
    }
    if (inputs.count)
        qp_warn(ctx, "inputs_guessed",
                QP_STR("the graph has no placeholder, so what its first layers read was taken for "
                       "its inputs; the option \"inputs\" names others"));
    return inputs;
}

typedef struct marks {
    bool trains;      /* it is a gradient, or is computed from one */
    bool is_loss;     /* it is a loss, or is computed from losses alone */
    bool feeds_layer; /* an input that feeds no layer is a label */
    bool has_layer;   /* a layer is among its ancestors */
    bool in_model;    /* it follows a layer by ops that models use and losses do not */
    bool is_result;   /* it is such an op, and a model may end with it */
    bool is_searched; /* the search for outputs has visited it */
} marks;

typedef struct search {
    qp_flow *flow;
    marks *marks;
    bool may_train; /* it has variables or labels, so a reduction to one number is a loss */
} search;

/* With no recorded shape, a reduction that drops the axes 0 to n is taken to give one number. */
static bool reduces_to_one_number(const qp_flow *flow, qp_node *node)
{
    if (!qp_has_trait(node, QP_REDUCES))
        return false;
    qp_shape shape = qp_recorded_shape(qp_output(node));
    if (shape.rank >= 0)
        return shape.rank == 0;
    if (qp_attr_bool(node, "keep_dims", false))
        return false;
    qp_shape axes = qp_constant_ints(flow->ctx, node->inputs[1]);
    if (axes.rank < 0)
        return qp_origin(node->inputs[1]).node->op == QP_OP_RANGE;
    for (int i = 0; i < axes.rank; i++)
        if (axes.dims[i] != i)
            return false;
    return true;
}

/* Marks a node all of whose data comes from the model. */
static void mark_in_model(const search *s, qp_node *node, uint32_t data_count, marks *own)
{
    qp_role role = qp_role_of(node);
    bool has_vector = false;
    for (uint32_t slot = 0; slot < 2 && qp_has_trait(node, QP_ELEMENTWISE); slot++) {
        if (!qp_is_operand(node, slot) || qp_is_data(s->flow, node->inputs[slot]))
            continue;
        qp_shape shape = qp_parameter_shape(s->flow, node->inputs[slot]);
        has_vector = shape.rank != 0;
    }
    own->is_result = role == QP_ROLE_BATCH_NORM || role == QP_ROLE_QUANTIZER ||
                     role == QP_ROLE_FIXED_RANGE || qp_has_trait(node, QP_FUSES | QP_ENDS_MODELS) ||
                     (role == QP_ROLE_JOIN && !qp_has_trait(node, QP_ELEMENTWISE)) ||
                     (qp_has_trait(node, QP_ADDS) && (has_vector || data_count == 2));
    /* A gate, as in swish. */
    if (qp_has_trait(node, QP_MULTIPLIES) && data_count == 2)
        own->is_result = !qp_tensor_equal(node->inputs[0], node->inputs[1]);
    own->in_model = own->is_result || has_vector || role == QP_ROLE_KEEPS_RANGE;
}

/* A tensor that is compared with labels, by a cross-entropy or a difference, is a prediction. */
static void mark_prediction(const search *s, const qp_node *node)
{
    if (qp_role_of(node) != QP_ROLE_LOSS && !qp_has_trait(node, QP_DIFFERS))
        return;
    for (uint32_t slot = 0; slot < 2 && node->input_count > 1; slot++) {
        marks *own = &s->marks[qp_source_of(s->flow, node->inputs[slot]).node->id];
        qp_tensor other = qp_source_of(s->flow, node->inputs[1 - slot]);
        const marks *label = &s->marks[other.node->id];
        if (own->has_layer && !own->is_loss && qp_is_data(s->flow, other) && !label->has_layer &&
            (!label->feeds_layer || other.port > 0 || qp_role_of(node) == QP_ROLE_LOSS))
            own->is_result = true;
    }
}

static void mark(const search *s, qp_node *node)
{
    marks *own = &s->marks[node->id];
    uint32_t data_count = 0, losses = 0, in_model = 0;
    for (uint32_t slot = 0; slot < node->input_count; slot++) {
        own->trains |= s->marks[node->inputs[slot].node->id].trains;
        if (!qp_is_data(s->flow, node->inputs[slot]))
            continue;
        const marks *input = &s->marks[qp_source_of(s->flow, node->inputs[slot]).node->id];
        data_count++;
        losses += input->is_loss;
        in_model += input->in_model || (input->feeds_layer && !input->has_layer);
        own->has_layer |= input->has_layer;
    }
    own->trains = own->trains || qp_is_gradient_step(node);
    if (qp_role_of(node) == QP_ROLE_LAYER) {
        own->has_layer = own->in_model = own->is_result = true;
        return;
    }
    own->is_loss = own->is_loss || qp_role_of(node) == QP_ROLE_LOSS || losses == data_count ||
                   (s->may_train && reduces_to_one_number(s->flow, node));
    own->is_loss &= data_count > 0;
    if (!own->is_loss && own->has_layer && in_model == data_count)
        mark_in_model(s, node, data_count, own);
    mark_prediction(s, node);
}

typedef enum readership { UNREAD, WATCHED, READ } readership;

/* A node is watched if only summaries, statistics, shapes and gradients read it. */
static readership find_readership(const search *s, const qp_node *node)
{
    readership found = UNREAD;
    QP_EACH (edge, qp_readers(s->flow->index, node)) {
        qp_tensor tensor = qp_edge_tensor(*edge);
        if (tensor.port == QP_CONTROL && !qp_works_on_floats(node))
            found = WATCHED; /* a check, or a step of a metric */
        if (tensor.port == QP_CONTROL || !qp_is_data(s->flow, tensor))
            continue;
        if (qp_kind_of_node(s->flow, edge->reader) == QP_DATA && !s->marks[edge->reader->id].trains)
            return READ;
        found = WATCHED;
    }
    return found;
}

/* Walks back from each of `starts` to the nearest tensors that a model may end with. */
static qp_tensors find_last_results(const search *s, qp_tensors starts)
{
    qp_ctx *ctx = s->flow->ctx;
    qp_tensors results = { 0 }, pending = { 0 };
    QP_EACH (start, starts)
        qp_push(ctx, &pending, *start);
    for (size_t i = 0; i < pending.count; i++) {
        qp_tensor tensor = qp_source_of(s->flow, pending.items[i]);
        marks *own = &s->marks[tensor.node->id];
        if (own->is_searched || !own->has_layer || !qp_is_data(s->flow, tensor))
            continue;
        own->is_searched = true;
        if (own->is_result)
            qp_push(ctx, &results, tensor);
        for (uint32_t slot = 0; !own->is_result && slot < tensor.node->input_count; slot++)
            qp_push(ctx, &pending, tensor.node->inputs[slot]);
    }
    return results;
}

static void add_last_results(const search *s, qp_tensors *outputs, qp_tensors replaced)
{
    qp_ctx *ctx = s->flow->ctx;
    qp_tensors results = find_last_results(s, replaced), roots = { 0 };
    if (results.count == 0)
        return;
    QP_EACH (output, *outputs)
        qp_push(ctx, &roots, *output);
    QP_EACH (result, results)
        for (uint32_t slot = 0; slot < result->node->input_count; slot++)
            qp_push(ctx, &roots, result->node->inputs[slot]);
    const bool *is_covered = qp_mark_ancestors(ctx, s->flow->graph, roots);
    QP_EACH (result, results)
        if (!is_covered[result->node->id] && !result->node->frame)
            qp_push(ctx, outputs, *result);
}

/* tf.contrib.quantize adds a quantizer after a model's last Identity. Training fetches the
 * Identity, so that quantizer never learns a range and must not be taken for the output. */
static qp_node *skip_hanging_quantizer(qp_node *node)
{
    qp_node *source = qp_role_of(node) == QP_ROLE_QUANTIZER ? node->inputs[0].node : node;
    bool hangs = source->op == QP_OP_IDENTITY &&
                 qp_str_ends(node->name, QP_STR("act_quant/FakeQuantWithMinMaxVars"));
    return hangs ? source : node;
}

/* An unread IdentityN is what is left of a call: each of its results is an output. */
static void add_ports(const search *s, qp_tensors *list, qp_node *node)
{
    uint32_t ports = node->op == QP_OP_IDENTITY_N ? node->input_count : 1;
    for (uint32_t port = 0; port < ports; port++)
        if (qp_is_data(s->flow, (qp_tensor){ node, (int32_t)port }))
            qp_push(s->flow->ctx, list, (qp_tensor){ node, (int32_t)port });
}

/* A loop has an Exit for each of its variables, so an unread one is rarely an output. */
static bool is_likely_output(const marks *own, const qp_node *node)
{
    const qp_node *source = node->op == QP_OP_IDENTITY_N ? node->inputs[0].node : node;
    if (source->op == QP_OP_IDENTITY && source->added)
        source = source->inputs[0].node;
    return source->op != QP_OP_EXIT && (own->has_layer || qp_works_on_floats(node));
}

/* Labels come from an input that feeds no layer, or from a later result of an iterator. */
static bool gives_labels(const search *s, const qp_node *node)
{
    return qp_facts_of(s->flow, node)->is_input &&
           QP_ANY(edge, qp_readers(s->flow->index, node),
                  !s->marks[node->id].feeds_layer || qp_edge_tensor(*edge).port > 0);
}

qp_tensors qp_guess_outputs(qp_flow *flow)
{
    search s = { flow, .marks = qp_new_array(flow->ctx, marks, flow->graph->nodes.count) };
    const qp_collection *losses = qp_graph_collection(flow->graph, QP_STR("losses"));
    for (size_t i = 0; losses && i < losses->values.count; i++) {
        qp_tensor loss = qp_graph_find_tensor(flow->graph, losses->values.items[i]);
        if (loss.node)
            s.marks[qp_source_of(flow, loss).node->id].is_loss = true;
    }
    for (size_t i = flow->index->order.count; i-- > 0;) {
        const qp_node *node = flow->index->order.items[i];
        if (s.marks[node->id].feeds_layer || qp_role_of(node) == QP_ROLE_LAYER)
            for (uint32_t slot = 0; slot < node->input_count; slot++)
                s.marks[node->inputs[slot].node->id].feeds_layer = true;
        s.may_train |= qp_has_trait(node, QP_VARIABLE) || gives_labels(&s, node);
    }
    QP_EACH (node, flow->index->order)
        mark(&s, *node);

    qp_tensors outputs = { 0 }, replaced = { 0 }, unlikely = { 0 };
    QP_EACH (each, flow->graph->nodes) {
        qp_node *node = *each;
        const marks *own = &s.marks[node->id];
        const qp_facts *facts = qp_facts_of(flow, node);
        if (qp_kind_of_node(flow, node) != QP_DATA || facts->is_input || own->trains || node->frame)
            continue;
        readership readers = find_readership(&s, node);
        if (readers == UNREAD && !own->is_loss)
            add_ports(&s, is_likely_output(own, node) ? &outputs : &unlikely,
                      skip_hanging_quantizer(node));
        else if (readers != READ)
            add_ports(&s, &replaced, node);
    }
    add_last_results(&s, &outputs, replaced);
    return outputs.count ? outputs : unlikely.count ? unlikely : replaced;
}
