#include "lib/tensorflow/prepare/metagraph/build_contexts.h"

#include "lib/tensorflow/graph/branches.h"

/* Field numbers of CondContextDef, WhileContextDef, ControlFlowContextDef and ValuesDef. */
enum { COND_NAME = 1, COND_PREDICATE, COND_PIVOT, COND_BRANCH, COND_VALUES, COND_NESTED };
enum {
    LOOP_NAME = 1,
    LOOP_PARALLEL_ITERATIONS,
    LOOP_BACK_PROP,
    LOOP_PIVOT = 5,
    LOOP_PIVOT_FOR_PREDICATE,
    LOOP_PIVOT_FOR_BODY,
    LOOP_EXITS,
    LOOP_VALUES,
    LOOP_ENTERS,
    LOOP_NESTED = 12,
};
enum { NESTED_COND = 1, NESTED_LOOP };
enum { VALUE = 1 };

/* A context as it is gathered. */
typedef struct draft {
    qp_buffer fields, values, nested;
    qp_tensor pivot; /* the Identity that runs when the branch or the loop's body does */
    qp_node *condition, *merge;
} draft;

/* Gradients read outputs that the graph does not, such as a batch norm's reserves, and those must
 * be listed too. Listing one that does not exist does no harm. */
static int32_t count_outputs(const qp_index *index, const qp_node *node)
{
    enum { MOST_HIDDEN = 8, MOST_LISTED = 4096 };
    qp_role role = qp_role_of(node);
    bool hides = node->op == QP_OP_UNKNOWN || role == QP_ROLE_BATCH_NORM || role == QP_ROLE_LOSS;
    int64_t count = hides ? MOST_HIDDEN : qp_has_trait(node, QP_ROUTES) ? 2 : 1;
    count = qp_attr_int(node, "num_split", qp_attr_int(node, "num", count));
    QP_EACH (edge, qp_readers(index, node))
        if (qp_edge_tensor(*edge).port >= count)
            count = qp_edge_tensor(*edge).port + 1;
    return count < 1 ? 1 : count < MOST_LISTED ? (int32_t)count : MOST_LISTED;
}

static void note_loop_part(qp_ctx *ctx, draft *loop, qp_node *node)
{
    if (qp_is(node, QP_OP_ENTER) && !qp_attr_bool(node, "is_constant", false))
        qp_put_tensor_name(ctx, &loop->fields, LOOP_ENTERS, qp_output(node));
    else if (qp_is(node, QP_OP_EXIT))
        qp_put_tensor_name(ctx, &loop->fields, LOOP_EXITS, qp_output(node));
    else if (qp_is_merge(node) && !loop->merge)
        loop->merge = node;
    else if (node->op == QP_OP_LOOP_COND)
        loop->condition = node;
}

static void note_node(qp_ctx *ctx, const qp_index *index, const qp_branch *branch, draft *drafts,
                      qp_node *node)
{
    draft *own = &drafts[branch->index];
    for (int32_t port = 0, count = count_outputs(index, node); port < count; port++)
        qp_put_tensor_name(ctx, &own->values, VALUE, (qp_tensor){ node, port });
    if (qp_is(node, QP_OP_EXIT) && branch->parent)
        qp_put_tensor_name(ctx, &drafts[branch->parent->index].values, VALUE, qp_output(node));
    if (branch->enter)
        note_loop_part(ctx, own, node);

    const qp_node *source = node->op == QP_OP_IDENTITY ? node->inputs[0].node : NULL;
    if (!own->pivot.node && source && qp_is_switch(source))
        own->pivot = qp_output(node);
}

/* Empty for a loop that lacks its parts. */
static qp_str encode_loop(qp_ctx *ctx, const qp_branch *branch, draft *loop)
{
    if (!loop->condition || !loop->merge || !loop->pivot.node)
        return (qp_str){ 0 };
    qp_buffer *out = &loop->fields;
    qp_put_bytes(ctx, out, LOOP_NAME, qp_attr_string(branch->enter, "frame_name"));
    qp_put_varint(ctx, out, LOOP_PARALLEL_ITERATIONS,
                  (uint64_t)qp_attr_int(branch->enter, "parallel_iterations", 10));
    qp_put_varint(ctx, out, LOOP_BACK_PROP, true);
    qp_put_tensor_name(ctx, out, LOOP_PIVOT, qp_output(loop->condition));
    qp_put_tensor_name(ctx, out, LOOP_PIVOT_FOR_PREDICATE, qp_output(loop->merge));
    qp_put_tensor_name(ctx, out, LOOP_PIVOT_FOR_BODY, loop->pivot);
    qp_put_bytes(ctx, out, LOOP_VALUES, qp_buffer_str(&loop->values));
    qp_buffer_add(ctx, out, qp_buffer_str(&loop->nested));
    return qp_buffer_str(out);
}

static qp_str encode_cond(qp_ctx *ctx, const qp_branch *branch, draft *cond)
{
    qp_buffer *out = &cond->fields;
    qp_tensor pivot = cond->pivot.node ? cond->pivot : branch->entry;
    qp_put_bytes(ctx, out, COND_NAME, qp_concat(ctx, pivot.node->name, QP_STR("/cond_text")));
    qp_put_tensor_name(ctx, out, COND_PREDICATE, branch->entry.node->inputs[1]);
    qp_put_tensor_name(ctx, out, COND_PIVOT, pivot);
    qp_put_varint(ctx, out, COND_BRANCH, (uint64_t)branch->entry.port);
    qp_put_bytes(ctx, out, COND_VALUES, qp_buffer_str(&cond->values));
    qp_buffer_add(ctx, out, qp_buffer_str(&cond->nested));
    return qp_buffer_str(out);
}

static qp_collection *collection_for(qp_ctx *ctx, qp_graph *graph, bool loops)
{
    qp_str name = loops ? QP_STR("while_context") : QP_STR("cond_context");
    return qp_graph_add_collection(ctx, graph, name, QP_COLLECTION_BYTES);
}

/* Only outermost contexts are in a collection; each holds those inside it. */
static void file_context(qp_ctx *ctx, qp_graph *graph, const qp_branch *branch, draft *drafts)
{
    draft *own = &drafts[branch->index];
    qp_str def = branch->enter ? encode_loop(ctx, branch, own) : encode_cond(ctx, branch, own);
    if (def.size == 0)
        return;
    if (!branch->parent) {
        qp_collection *collection = collection_for(ctx, graph, branch->enter);
        qp_push(ctx, &collection->values, def);
        return;
    }
    qp_buffer *nested = &drafts[branch->parent->index].nested;
    uint32_t kind = branch->enter ? NESTED_LOOP : NESTED_COND;
    qp_put_head(ctx, nested, branch->parent->enter ? LOOP_NESTED : COND_NESTED,
                qp_field_size(kind, def.size));
    qp_put_bytes(ctx, nested, kind, def);
}

void qp_prepare_contexts(qp_ctx *ctx, qp_graph *graph)
{
    QP_EACH (collection, graph->collections) {
        qp_str name = (*collection)->name;
        if (qp_str_is(name, "cond_context") || qp_str_is(name, "while_context"))
            **collection = (qp_collection){ .name = name, .kind = QP_COLLECTION_BYTES };
    }
    qp_index *index = qp_index_build(ctx, graph);
    qp_branches branches = qp_branches_find(ctx, index);
    draft *drafts = qp_new_array(ctx, draft, branches.all.count);
    QP_EACH (node, index->order) {
        (*node)->in_contexts = true;
        if (branches.of[(*node)->id])
            note_node(ctx, index, branches.of[(*node)->id], drafts, *node);
    }
    while (branches.all.count)
        file_context(ctx, graph, qp_pop(branches.all), drafts);
    qp_index_release(ctx, index);
}
