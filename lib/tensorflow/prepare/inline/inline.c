/* Replaces calls by the bodies of their functions.
 *
 *     scope/call = PartitionedCall(x, f=__inference_block_12)
 *  => scope/block/...; scope/call = Identity(the result, after the function's effects)
 *
 * The new names become checkpoint keys. So they hold neither the function's serial number nor the
 * call's name, which differ between a training and an eval graph. */
#include "lib/tensorflow/prepare/inline/inline.h"

#include "lib/tensorflow/graph/branches.h"
#include "lib/tensorflow/prepare/inline/instance.h"
#include "lib/tensorflow/prepare/inline/lower.h"
#include "lib/tensorflow/prepare/inline/switches.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

/* "__inference_<lambda>_12" gives "lambda". TensorFlow 1.x ends a name with a hash instead. */
static qp_str plain_name(qp_ctx *ctx, qp_str name)
{
    enum { HASH_SIZE = 11 };
    static const qp_str kinds[] = { QP_STR_INIT("__inference_"), QP_STR_INIT("__forward_") };
    const char *bar = name.size ? memrchr(name.data, '_', name.size) : NULL;
    qp_str stem = bar ? qp_str_head(name, (size_t)(bar - name.data)) : name;
    if (qp_name_counts_from(name, stem) || name.size - stem.size == HASH_SIZE + 1)
        name = stem;
    for (size_t i = 0; i < QP_LENGTH(kinds); i++)
        if (qp_str_starts(name, kinds[i]))
            name = qp_str_from(name, kinds[i].size);

    qp_buffer plain = { 0 };
    for (size_t i = 0; i < name.size; i++) {
        unsigned char c = (unsigned char)name.data[i];
        if ((c < 0x80 && isalnum(c)) || (c == '_' && plain.count))
            qp_push(ctx, &plain, (char)c);
    }
    while (plain.count && plain.items[plain.count - 1] == '_')
        plain.count--;
    return plain.count ? qp_buffer_str(&plain) : QP_STR("call");
}

static const char *function_attr(const qp_node *node, size_t callee)
{
    if (qp_info(node)->functions[0])
        return qp_info(node)->functions[callee];
    if (qp_is(node, QP_OP_CASE))
        return "branches";
    return node->op ? "f" : NULL;
}

static qp_str body_obstacle(qp_ctx *ctx, const qp_node *node, const char *attr, const qp_body *body)
{
    if (body->obstacle.size)
        return body->obstacle;
    if (body->function->arguments.count != node->input_count - qp_is_cond(node))
        return QP_STR("its arguments do not match the inputs");
    QP_EACH (name, body->parameters)
        if (!qp_instance_binding(ctx, node, attr, *name).data)
            return qp_format(ctx, "its attribute \"%.*s\" has no value", QP_SHOW(*name));
    return QP_STR("");
}

qp_str qp_inline_obstacle(qp_library *library, const qp_node *node)
{
    qp_bodies callees = qp_library_callees(library, node);
    if (!callees.count)
        return QP_STR("the library has no such function");
    for (size_t i = 0; i < callees.count; i++) {
        const qp_body *body = callees.items[i];
        qp_str obstacle = body_obstacle(library->ctx, node, function_attr(node, i), body);
        size_t results = !qp_is(node, QP_OP_WHILE) ? callees.items[0]->results.count
                         : i                       ? node->input_count
                                                   : 1;
        if (!obstacle.size && body->results.count != results)
            obstacle = QP_STR("it has the wrong number of results");
        if (obstacle.size)
            return qp_format(library->ctx, "in function \"%.*s\", %.*s",
                             QP_SHOW(body->function->name), (int)obstacle.size, obstacle.data);
    }
    return QP_STR("");
}

/* One node that stands for all the control inputs of the site; NULL if it has none. */
static qp_node *make_gate(qp_inliner *inliner, const qp_site *site, qp_str scope)
{
    qp_tensors controls = { 0 };
    for (uint32_t slot = site->node->input_count; slot < qp_edge_count(site->node); slot++)
        if (site->node->inputs[slot].node != site->pivot)
            qp_push(inliner->ctx, &controls, site->node->inputs[slot]);
    if (controls.count < 2)
        return controls.count ? controls.items[0].node : NULL;
    return qp_inliner_add(inliner, site, qp_name_in(inliner->ctx, scope, QP_STR("start")),
                          QP_OP_NO_OP, QP_NO_TYPE, controls.items, controls.count);
}

static void inline_body(qp_inliner *inliner, const qp_site *site, qp_bodies callees, size_t chosen)
{
    qp_ctx *ctx = inliner->ctx;
    const qp_node *node = site->node;
    qp_instance instance = { .body = callees.items[chosen],
                             .attr = function_attr(node, chosen),
                             .arguments = node->inputs + qp_is_cond(node),
                             .pivot = site->pivot };
    instance.scope = qp_is_cond(node)
                         ? qp_inliner_node_scope(inliner, site)
                         : qp_inliner_scope(inliner, site->scope,
                                            plain_name(ctx, instance.body->function->name));
    instance.gate = make_gate(inliner, site, instance.scope);
    qp_instance_copy(inliner, site, &instance);

    qp_tensors inputs = instance.results;
    QP_EACH (effect, instance.effects)
        qp_push(ctx, &inputs, *effect);
    if (instance.gate)
        qp_push(ctx, &inputs, qp_control(instance.gate));
    qp_site_return(inliner, site, &instance, inputs);
}

/* Switch takes nothing but a bool, and each new node needs a known type. */
static bool can_lower(const qp_node *node, qp_bodies callees)
{
    const qp_function *first = callees.items[0]->function;
    QP_EACH (callee, callees)
        if (QP_ANY(argument, (*callee)->function->arguments, !argument->dtype))
            return false;
    if (qp_is(node, QP_OP_WHILE))
        return node->input_count && first->results.items[0].dtype == QP_BOOL;
    return qp_attr_type(node, "Tcond", QP_BOOL) == QP_BOOL;
}

/* The one function that a node is sure to run, once; -1 if there is none. */
static int known_callee(qp_ctx *ctx, const qp_node *node, size_t count)
{
    if (qp_is(node, QP_OP_IF))
        return qp_predicate_value(ctx, node->inputs[0]);
    if (count == 1)
        return 0;
    double index = qp_is(node, QP_OP_CASE) ? qp_constant_number(ctx, node->inputs[0]) : NAN;
    if (isnan(index))
        return -1;
    return index >= 0 && index < (double)count ? (int)index : (int)count - 1;
}

static bool inline_site(qp_inliner *inliner, qp_library *library, qp_site site, qp_lowers *lowers)
{
    const qp_node *node = site.node;
    if (qp_inline_obstacle(library, node).size)
        return false;
    qp_bodies callees = qp_library_callees(library, node);
    int chosen = known_callee(inliner->ctx, node, callees.count);
    if (qp_is(node, QP_OP_CALL) && callees.items[0]->function->op_name.size) {
        qp_node_set_op(site.node, QP_OP_UNKNOWN);
        site.node->op_name = callees.items[0]->function->op_name;
    } else if (chosen >= 0)
        inline_body(inliner, &site, callees, (size_t)chosen);
    else if (!lowers || !can_lower(node, callees) || !lowers(callees))
        return false;
    else if (qp_is(node, QP_OP_WHILE))
        qp_lower_while(inliner, &site, callees);
    else
        qp_lower_cond(inliner, &site, callees);
    return true;
}

/* A control edge on a Switch is always alive, so there the pivot is an Identity of one port. */
static qp_node *find_pivot(qp_inliner *inliner, const qp_site *site, const qp_branches *branches)
{
    const qp_node *node = site->node;
    if (!qp_branch_of(branches, qp_output(site->node)))
        return NULL;
    uint32_t deepest = 0;
    for (uint32_t slot = 1; slot < qp_edge_count(node); slot++)
        if (qp_depth_of(branches, node->inputs[slot]) >=
            qp_depth_of(branches, node->inputs[deepest]))
            deepest = slot;
    qp_tensor input = node->inputs[deepest];
    if (input.port == QP_CONTROL || !qp_is_switch(input.node))
        return input.node;
    return qp_inliner_add(inliner, site, qp_name_in(inliner->ctx, node->name, QP_STR("pivot")),
                          QP_OP_IDENTITY, qp_node_type(input.node), &input, 1);
}

/* Counts before it copies, since a few functions can stand for billions of nodes. */
static void list_sites(qp_inliner *inliner, qp_library *library)
{
    qp_ctx *ctx = inliner->ctx;
    uint64_t total = inliner->graph->nodes.count, limit = ctx->limits[QP_LIMIT_NODES];
    QP_EACH (node, inliner->graph->nodes) {
        uint64_t cost = 0; /* the nodes that inlining adds, at most */
        qp_bodies callees = qp_library_callees(library, *node);
        QP_EACH (callee, callees)
            cost += (*callee)->size;
        total += cost;
        if (cost && (total > limit || total > INT32_MAX)) {
            qp_blame(ctx, *node);
            qp_fail_with_remedy(
                ctx, QP_ERR_LIMIT_EXCEEDED, QP_ADVICE("Raise the limit (--max-nodes)"),
                "with the functions of \"%.*s\" inlined, the graph passes the limit of %" PRIu64
                " nodes",
                QP_SHOW((*node)->name), limit);
        }
        if (cost)
            qp_push(ctx, &inliner->sites, (qp_site){ *node, qp_name_scope((*node)->name), NULL });
    }
}

/* Of several signatures that share a function, the chosen one gets the names with no counter. */
static void put_signature_first(qp_inliner *inliner)
{
    const qp_signature *signature = &inliner->graph->signature;
    if (!signature->outputs.count)
        return;
    const qp_node *call =
        qp_graph_find_tensor(inliner->graph, signature->outputs.items[0].tensor).node;
    QP_EACH (site, inliner->sites) {
        if (site->node == call) {
            qp_site first = inliner->sites.items[0];
            inliner->sites.items[0] = *site;
            *site = first;
        }
    }
}

bool qp_inline_calls(qp_library *library, qp_lowers *lowers)
{
    qp_inliner inliner = { .ctx = library->ctx, .graph = library->graph };
    list_sites(&inliner, library);
    if (!inliner.sites.count)
        return false;
    put_signature_first(&inliner);
    qp_branches branches = qp_nesting_find(inliner.ctx, inliner.graph);
    QP_EACH (site, inliner.sites)
        site->pivot = find_pivot(&inliner, site, &branches);

    bool changed = false;
    for (size_t i = 0; i < inliner.sites.count; i++)
        changed |= inline_site(&inliner, library, inliner.sites.items[i], lowers);
    return changed;
}
