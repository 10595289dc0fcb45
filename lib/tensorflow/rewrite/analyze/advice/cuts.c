#include "lib/tensorflow/rewrite/analyze/advice/cuts.h"

#include "lib/tensorflow/rewrite/analyze/flow/shape_queries.h"

enum { MOST_TENSORS = 32 };

typedef struct marks {
    bool after_layer, before_layer;
    bool in_front, in_tail; /* the parts that the cuts remove */
    bool is_new;            /* it is the result of a substitution, so no option can name it */
    bool is_kept;           /* the outputs still need it after the front is cut off */
} marks;

typedef struct cutter {
    qp_flow *flow;
    const qp_plan *plan;
    marks *marks;
} cutter;

/* The value of the option `inputs` or `outputs`, as it is put together. */
typedef struct tensor_list {
    qp_tensors tensors;
    qp_buffer text;
    bool is_invalid;
} tensor_list;

static marks *marks_behind(const cutter *c, qp_tensor tensor)
{
    return &c->marks[qp_source_of(c->flow, tensor).node->id];
}

static void mark_parts(const cutter *c, qp_nodes causes)
{
    qp_nodes order = c->flow->index->order;
    /* Two rounds, of which the second also sees the edges that close loops. */
    for (int round = 0; round <= c->flow->index->has_loops; round++) {
        QP_EACH (node, order) {
            const qp_facts *facts = qp_facts_of(c->flow, *node);
            marks *own = &c->marks[(*node)->id];
            own->after_layer |= qp_role_of(*node) == QP_ROLE_LAYER && !facts->is_input;
            for (const qp_use *use = facts->uses; use; use = use->next)
                if (use->edge.reader)
                    c->marks[use->edge.reader->id].after_layer |= own->after_layer;
        }
        for (size_t i = order.count; i-- > 0;) {
            marks *own = &c->marks[order.items[i]->id];
            own->before_layer |= qp_role_of(order.items[i]) == QP_ROLE_LAYER;
            for (const qp_use *use = qp_facts_of(c->flow, order.items[i])->uses; use;
                 use = use->next)
                own->before_layer |=
                    use->edge.reader && c->marks[use->edge.reader->id].before_layer;
        }
    }
    QP_EACH (node, causes) {
        marks *own = &c->marks[(*node)->id];
        own->in_front = own->before_layer && !own->after_layer;
        own->in_tail = own->after_layer && !own->before_layer;
    }
    for (size_t i = 0; i < order.count; i++) {
        const qp_node *early = order.items[i], *late = order.items[order.count - 1 - i];
        for (const qp_use *use = qp_facts_of(c->flow, early)->uses; use; use = use->next)
            if (use->edge.reader)
                c->marks[use->edge.reader->id].in_tail |= c->marks[early->id].in_tail;
        for (const qp_use *use = qp_facts_of(c->flow, late)->uses; use; use = use->next)
            c->marks[late->id].in_front |=
                use->edge.reader && c->marks[use->edge.reader->id].in_front;
    }
}

static void mark_new_nodes(const cutter *c)
{
    qp_map substituted = { 0 };
    QP_EACH (substitution, c->plan->substitutions)
        *qp_map_slot(c->flow->ctx, &substituted, substitution->node->name) = substitution;
    QP_EACH (node, c->flow->graph->nodes)
        c->marks[(*node)->id].is_new =
            (*node)->added && qp_map_get(&substituted, qp_name_scope((*node)->name));
}

static void add(const cutter *c, tensor_list *list, qp_tensor tensor, qp_shape shape)
{
    qp_ctx *ctx = c->flow->ctx;
    if (QP_ANY(known, list->tensors, qp_tensor_equal(*known, tensor)))
        return;
    list->is_invalid |= list->tensors.count == MOST_TENSORS || tensor.node->frame ||
                        c->marks[tensor.node->id].is_new;
    if (list->is_invalid)
        return;
    if (list->tensors.count)
        qp_buffer_add(ctx, &list->text, QP_STR(","));
    qp_push(ctx, &list->tensors, tensor);
    qp_buffer_add(ctx, &list->text, qp_tensor_name(ctx, tensor));
    for (int axis = 0; qp_shape_count(&shape) > 0 && axis < shape.rank; axis++)
        qp_buffer_add(ctx, &list->text,
                      qp_format(ctx, "%c%lld", axis ? 'x' : '@', (long long)shape.dims[axis]));
}

/* Whether the outputs would still need the front, as they do where they read a shape from it. */
static bool needs_front(const cutter *c, qp_tensors inputs)
{
    qp_nodes pending = { 0 };
    QP_EACH (input, inputs)
        c->marks[input->node->id].is_kept = true;
    QP_EACH (output, c->plan->outputs)
        qp_push(c->flow->ctx, &pending, output->tensor.node);
    while (pending.count) {
        const qp_node *node = qp_pop(pending);
        marks *own = &c->marks[node->id];
        if (own->is_kept)
            continue;
        if (own->in_front)
            return true;
        own->is_kept = true;
        for (uint32_t slot = 0; slot < node->input_count; slot++)
            qp_push(c->flow->ctx, &pending, node->inputs[slot].node);
    }
    return false;
}

static const qp_remedy *make_remedy(qp_ctx *ctx, const char *text, const char *option,
                                    const tensor_list *list)
{
    if (list->is_invalid || list->tensors.count == 0)
        return NULL;
    return qp_clone(ctx,
                    (qp_remedy){ qp_str_of(text), { { option, qp_buffer_str(&list->text) } } });
}

static const qp_remedy *cut_front(const cutter *c)
{
    tensor_list inputs = { 0 };
    QP_EACH (node, c->flow->index->order) {
        if (!c->marks[(*node)->id].in_front)
            continue;
        inputs.is_invalid |= qp_has_trait(*node, QP_ROUTES);
        for (const qp_use *use = qp_facts_of(c->flow, *node)->uses; use; use = use->next) {
            qp_tensor tensor = { *node, use->port };
            if (!use->edge.reader || !c->marks[use->edge.reader->id].in_front)
                add(c, &inputs, tensor, qp_data_shape(c->flow, tensor));
        }
    }
    if (inputs.tensors.count == 0)
        return NULL;
    QP_EACH (input, c->plan->inputs)
        if (!c->marks[input->tensor.node->id].in_front)
            add(c, &inputs, input->tensor, input->shape);
    inputs.is_invalid |= needs_front(c, inputs.tensors);
    return make_remedy(
        c->flow->ctx,
        "Start the model after the float ops before its first layer, and compute those yourself",
        "inputs", &inputs);
}

static const qp_remedy *cut_tail(const cutter *c)
{
    tensor_list outputs = { 0 };
    QP_EACH (output, c->plan->outputs)
        if (!marks_behind(c, output->tensor)->in_tail)
            add(c, &outputs, output->tensor, QP_UNKNOWN_SHAPE);
    QP_EACH (node, c->flow->index->order) {
        if (!c->marks[(*node)->id].in_tail)
            continue;
        outputs.is_invalid |= qp_has_trait(*node, QP_ROUTES);
        for (uint32_t slot = 0; slot < (*node)->input_count; slot++) {
            qp_tensor source = qp_source_of(c->flow, (*node)->inputs[slot]);
            const marks *theirs = marks_behind(c, source);
            if (qp_is_data(c->flow, source) && theirs->after_layer && !theirs->in_tail)
                add(c, &outputs, source, QP_UNKNOWN_SHAPE);
        }
    }
    return make_remedy(
        c->flow->ctx,
        "End the model before the float ops after its last layer, and compute those yourself",
        "outputs", &outputs);
}

void qp_suggest_cuts(qp_flow *flow, const qp_plan *plan, qp_nodes causes,
                     const qp_remedy **remedies)
{
    cutter c = { flow, plan, qp_new_array(flow->ctx, marks, flow->graph->nodes.count) };
    mark_parts(&c, causes);
    mark_new_nodes(&c);
    const qp_remedy *front = cut_front(&c), *tail = cut_tail(&c);
    QP_EACH (node, causes) {
        const marks *own = &c.marks[(*node)->id];
        remedies[(*node)->id] = own->in_front ? front : own->in_tail ? tail : NULL;
    }
}
