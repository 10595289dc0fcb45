/* Keeps lookup tables working in a frozen graph. Filling a table again with what it holds is
 * allowed, so each run can do it before its first lookup. */
#include "lib/tensorflow/prepare/freeze/lookup_tables.h"

static bool is_table(const qp_node *node)
{
    return node->op == QP_OP_UNKNOWN && qp_str_contains(node->op_name, QP_STR("HashTable"));
}

static bool restores_table(const qp_node *filler)
{
    return qp_has_trait(qp_origin(filler->inputs[1]).node, QP_RESTORES);
}

/* A table that learned its entries has them in the checkpoint. */
static void read_entries(qp_restores *restores, qp_graph *graph, qp_node *filler)
{
    for (uint32_t slot = 1; slot < filler->input_count; slot++) {
        qp_tensor source = qp_origin(filler->inputs[slot]);
        qp_value value;
        if (!qp_has_trait(source.node, QP_RESTORES) || !qp_restore_tensor(restores, source, &value))
            continue;
        qp_str name =
            qp_name_in(restores->ctx, filler->name, slot == 1 ? QP_STR("keys") : QP_STR("values"));
        qp_node *entries = qp_graph_add_constant(restores->ctx, graph, name, &value);
        qp_node_set_input(filler, slot, qp_output(entries));
    }
}

/* TensorFlow 1.14 fills a HashTable only once. A mutable table takes its entries again in each run,
 * which is slower, so only graphs from that release or before get one. */
static void make_refillable(qp_ctx *ctx, const qp_graph *graph, qp_node *table, qp_node *filler)
{
    enum { PRODUCER_OF_1_14 = 38 };
    bool is_resource = qp_str_is(table->op_name, "HashTableV2");
    qp_dtype key = qp_attr_type(table, "key_dtype", QP_NO_TYPE);
    qp_dtype value = qp_attr_type(table, "value_dtype", QP_NO_TYPE);
    bool has_kernel = value != QP_STRING || key == QP_INT64;
    if (graph->producer > PRODUCER_OF_1_14 || filler->input_count != 3 || !has_kernel ||
        !(is_resource || qp_str_is(table->op_name, "HashTable")))
        return;
    table->op_name = is_resource ? QP_STR("MutableHashTableV2") : QP_STR("MutableHashTable");
    table->edited = true;
    qp_node_become(filler, is_resource ? QP_OP_IMPORT_TABLE_V2 : QP_OP_IMPORT_TABLE);
    qp_attr_set_type(ctx, filler, "Tin", key);
    qp_attr_set_type(ctx, filler, "Tout", value);
}

static bool waits_for(qp_ctx *ctx, const qp_node *node, const qp_node *filler)
{
    qp_spend(ctx, node->control_count);
    for (uint32_t slot = node->input_count; slot < qp_edge_count(node); slot++)
        if (node->inputs[slot].node == filler)
            return true;
    return false;
}

void qp_attach_tables(qp_restores *restores, qp_graph *graph)
{
    qp_ctx *ctx = restores->ctx;
    size_t count = graph->nodes.count;
    qp_node **fillers = NULL; /* by the table's id */
    for (size_t id = 0; id < count; id++) {
        qp_node *node = graph->nodes.items[id];
        if (!qp_has_trait(node, QP_FILLS_TABLE))
            continue;
        qp_tensor table = qp_origin(node->inputs[0]);
        fillers = fillers ? fillers : qp_new_array(ctx, qp_node *, count);
        qp_node_set_input(node, 0, table);
        node->control_count = 0;
        if (!fillers[table.node->id] || restores_table(node))
            fillers[table.node->id] = node;
    }
    for (size_t id = 0; fillers && id < count; id++) {
        qp_node *node = graph->nodes.items[id];
        qp_tensors waits = { 0 };
        if (fillers[id]) {
            read_entries(restores, graph, fillers[id]);
            make_refillable(ctx, graph, node, fillers[id]);
        }
        for (uint32_t slot = 0; !qp_has_trait(node, QP_FILLS_TABLE) && slot < node->input_count;
             slot++)
            if (fillers[node->inputs[slot].node->id] &&
                !waits_for(ctx, node, fillers[node->inputs[slot].node->id]))
                qp_push(ctx, &waits, qp_control(fillers[node->inputs[slot].node->id]));
        if (waits.count)
            qp_node_add_inputs(ctx, node, waits.items, waits.count);
    }
}

void qp_check_tables(qp_ctx *ctx, const qp_graph *graph)
{
    bool *filled = qp_new_array(ctx, bool, graph->nodes.count);
    QP_EACH (node, graph->nodes)
        if (qp_has_trait(*node, QP_FILLS_TABLE) && (*node)->input_count > 2 &&
            !restores_table(*node))
            filled[(*node)->inputs[0].node->id] = true;
    qp_strs names = { 0 };
    QP_EACH (node, graph->nodes) {
        if (is_table(*node) && !filled[(*node)->id]) {
            qp_blame(ctx, *node);
            qp_push(ctx, &names, (*node)->name);
        }
    }
    if (names.count)
        qp_fail_with_remedy(
            ctx, QP_ERR_UNSUPPORTED_GRAPH,
            QP_ADVICE("Name the looked-up tensors in `inputs`, or build the tables from constants"),
            "the outputs need lookup tables whose entries are in an asset file, or not in the "
            "model: %s",
            qp_str_list(ctx, names).data);
}
