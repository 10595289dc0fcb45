#include "lib/tflite/micro/arena.h"

#include "lib/execute/placement.h"
#include "lib/tflite/micro/kernel_memory.h"

#include <sys/param.h>

/* The sizes of Micro's own records, with pointers of 64 bits. */
enum {
    ALLOCATOR_BYTES = 768, /* with the loss to alignment, in an arena that is not aligned */
    GRAPH_BYTES = 32,
    TENSOR_BYTES = 24,
    NODE_BYTES = 64,
    FULL_TENSOR_BYTES = 112, /* of an input or output, and of an operand while a kernel prepares */
    VARIABLE_BYTES = 48,
    SCRATCH_HANDLE_BYTES = 8,
    /* These are given back once the plan is made. */
    SCRATCH_REQUEST_BYTES = 16,
    SPARE_REQUESTS = 12,
    LIFETIME_BYTES = 32,
    PLANNED_BUFFER_BYTES = 40,
};

typedef struct arena {
    qp_ctx *ctx;
    const qp_lite_model *model;
    bool has_plan;
    qp_block *blocks;    /* those of the tensors, and then each node's scratch */
    qp_block **places;   /* by tensor: its block, which is its operand's after a reshape; or NULL */
    size_t *first_nodes; /* by subgraph: how many nodes the earlier ones have */
    uint32_t time;
} arena;

static bool is_variable(const qp_lite_tensor *t)
{
    return qp_flat_number(t->table, TENSOR_IS_VARIABLE, 1);
}

/* Lifetimes */

static void use_block(const arena *a, qp_block *block, size_t size)
{
    if (!block->size)
        *block = (qp_block){ qp_micro_aligned(size), .first = a->time };
    block->last = a->time;
}

static void use_tensors(const arena *a, qp_lite_tensors tensors)
{
    QP_EACH (t, tensors) {
        if (!*t || (*t)->data.size || is_variable(*t) || !qp_lite_tensor_size(*t))
            continue;
        qp_block **place = &a->places[(*t)->id_in_model];
        *place = *place ? *place : &a->blocks[(*t)->id_in_model];
        use_block(a, *place, qp_lite_tensor_size(*t));
    }
}

static qp_block *scratch_of(const arena *a, const qp_lite_graph *graph, const qp_lite_node *node)
{
    return &a->blocks[a->model->tensor_count + a->first_nodes[graph - a->model->graphs.items] +
                      node->id];
}

static int count_called_graphs(const qp_lite_node *node)
{
    return qp_str_is(node->op_name, "WHILE") ? 2 : qp_str_is(node->op_name, "CALL_ONCE");
}

/* A node's operands and results are in use for as long as the subgraphs that it calls. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as loops nest, which the front ends limit
static void walk(arena *a, const qp_lite_graph *graph)
{
    use_tensors(a, graph->inputs);
    QP_EACH (node, graph->nodes) {
        a->time++;
        /* Micro's RESHAPE copies nothing if its result is in its operand's place. */
        if (a->has_plan && node->code == QP_IR_RESHAPE && !is_variable(node->outputs.items[0]))
            a->places[node->outputs.items[0]->id_in_model] =
                a->places[node->inputs.items[0]->id_in_model];
        use_tensors(a, node->outputs);
        qp_flat_record options = qp_flat_child(node->table, OPERATOR_OPTIONS);
        for (int slot = 0; slot < count_called_graphs(node); slot++) {
            a->time++;
            walk(a, qp_lite_graph_at(a->model, options, qp_flat_number(options, slot, 4)));
        }
        use_tensors(a, node->inputs);
        use_tensors(a, node->outputs);
        qp_kernel_memory m = qp_kernel_memory_of(node);
        use_block(a, scratch_of(a, graph, node), MAX(m.reference_scratch, m.cmsis_scratch));
    }
    use_tensors(a, graph->outputs);
}

/* Micro decides whether a variable tensor needs lasting memory by the plan's entry for the first
 * subgraph's tensor of that index. So one in another subgraph gets a place in the plan as well. */
static void place_inner_variables(const arena *a)
{
    for (size_t i = 1; i < a->model->graphs.count; i++)
        QP_EACH (t, a->model->graphs.items[i].tensors)
            if (is_variable(t)) {
                a->places[t->id_in_model] = &a->blocks[t->id_in_model];
                a->blocks[t->id_in_model] =
                    (qp_block){ qp_micro_aligned(qp_lite_tensor_size(t)), .last = a->time };
            }
}

/* The plan */

/* The plan's offsets, one for each tensor; NULL if the file has none. */
static char *find_offsets(const qp_lite_model *model)
{
    qp_flat_vector entries = qp_flat_list(model->root, MODEL_METADATA, 4);
    for (size_t i = 0; i < entries.count; i++) {
        qp_flat_record entry = qp_flat_table_at(entries, i);
        qp_flat_record buffer = qp_flat_table_at(qp_flat_list(model->root, MODEL_BUFFERS, 4),
                                                 qp_flat_number(entry, METADATA_BUFFER, 4));
        if (qp_str_is(qp_flat_bytes(entry, METADATA_NAME), MEMORY_PLAN_NAME))
            return (char *)qp_flat_bytes(buffer, BUFFER_DATA).data +
                   sizeof(int32_t) * MEMORY_PLAN_HEAD;
    }
    return NULL;
}

/* The plan has no entries for scratch buffers. Micro puts each in the lowest gap that fits, and the
 * blocks that stand for them leave such a gap. */
static size_t write_plan(const arena *a, size_t block_count, char *offsets)
{
    place_inner_variables(a);
    size_t size = qp_place_tightly(a->ctx, a->blocks, block_count);
    if (size > INT32_MAX)
        qp_fail(a->ctx, QP_ERR_LIMIT_EXCEEDED,
                "the model's activations take %zu bytes, and TensorFlow Lite Micro plans no more "
                "than 2 GiB",
                size);
    for (size_t i = 0; i < a->model->tensor_count; i++) {
        int32_t offset = a->places[i] ? (int32_t)a->places[i]->offset : -1;
        memcpy(offsets + i * sizeof offset, &offset, sizeof offset);
    }
    return size;
}

/* Micro's own planner is greedy, so less scratch can give a larger plan. */
static size_t foresee_plan(const arena *a, size_t block_count)
{
    size_t size = 0;
    for (int is_cmsis = 0; is_cmsis < 2; is_cmsis++) {
        QP_EACH (graph, a->model->graphs)
            QP_EACH (node, graph->nodes) {
                qp_kernel_memory m = qp_kernel_memory_of(node);
                scratch_of(a, graph, node)->size = is_cmsis ? m.cmsis_scratch : m.reference_scratch;
            }
        size_t planned = qp_place_by_size(a->ctx, a->blocks, block_count);
        size = MAX(size, planned);
    }
    return size;
}

/* Records */

/* Returns the bytes of their values, and counts them. */
static size_t measure_variables(qp_ctx *ctx, const qp_lite_model *model, size_t *count)
{
    enum { SHARED_NAME = 1 }; /* in the options of VAR_HANDLE */
    qp_map names = { 0 };
    size_t size = 0;
    *count = 0;
    QP_EACH (graph, model->graphs)
        QP_EACH (node, graph->nodes) {
            if (!qp_str_is(node->op_name, "ASSIGN_VARIABLE"))
                continue;
            qp_flat_record handle =
                qp_flat_child(node->inputs.items[0]->producer->table, OPERATOR_OPTIONS);
            void **seen = qp_map_slot(ctx, &names, qp_flat_bytes(handle, SHARED_NAME));
            *count += !*seen;
            size += *seen ? 0 : qp_micro_aligned(qp_lite_tensor_size(node->inputs.items[1]));
            *seen = node;
        }
    return size;
}

size_t qp_count_variables(qp_ctx *ctx, const qp_lite_model *model)
{
    size_t count;
    measure_variables(ctx, model, &count);
    return count;
}

/* A full tensor has a copy of its zero points. */
static size_t size_in_full(qp_lite_tensors tensors)
{
    size_t size = 0;
    QP_EACH (t, tensors)
        if (*t)
            size += FULL_TENSOR_BYTES +
                    4 * qp_flat_list(qp_flat_child((*t)->table, TENSOR_QUANTIZATION),
                                     QUANTIZATION_SCALES, 4)
                            .count;
    return size;
}

/* The whole arena, given the size of the plan. */
static size_t add_records(const arena *a, size_t planned)
{
    const qp_lite_model *model = a->model;
    size_t variable_count, lasting = measure_variables(a->ctx, model, &variable_count);
    lasting += ALLOCATOR_BYTES + variable_count * VARIABLE_BYTES +
               model->graphs.count * GRAPH_BYTES + model->tensor_count * TENSOR_BYTES +
               model->node_count * NODE_BYTES + size_in_full(model->graphs.items[0].inputs) +
               size_in_full(model->graphs.items[0].outputs);
    size_t scratch_count = 0, activation_count = 0, preparing = 0;
    QP_EACH (graph, model->graphs) {
        QP_EACH (t, graph->tensors) {
            lasting += is_variable(t) ? qp_micro_aligned(qp_lite_tensor_size(t)) : 0;
            activation_count += !t->data.size;
        }
        QP_EACH (node, graph->nodes) {
            qp_kernel_memory m = qp_kernel_memory_of(node);
            lasting += m.lasting + m.scratch_count * SCRATCH_HANDLE_BYTES;
            scratch_count += m.scratch_count;
            size_t loaded = size_in_full(node->inputs) + size_in_full(node->outputs);
            preparing = MAX(preparing, m.loads_tensors_once ? loaded : 2 * loaded);
        }
    }
    size_t requests = (scratch_count + SPARE_REQUESTS) * SCRATCH_REQUEST_BYTES,
           planning = (model->tensor_count + scratch_count) * LIFETIME_BYTES +
                      (activation_count + scratch_count) * PLANNED_BUFFER_BYTES;
    return qp_micro_aligned(lasting + MAX(planned, requests + MAX(planning, preparing)));
}

size_t qp_plan_arena(qp_ctx *ctx, const qp_lite_model *model)
{
    size_t block_count = model->tensor_count + model->node_count;
    char *offsets = find_offsets(model);
    arena a = { ctx,
                model,
                offsets != NULL,
                qp_new_array(ctx, qp_block, block_count),
                qp_new_array(ctx, qp_block *, model->tensor_count),
                .first_nodes = qp_new_array(ctx, size_t, model->graphs.count) };
    for (size_t i = 1; i < model->graphs.count; i++)
        a.first_nodes[i] = a.first_nodes[i - 1] + model->graphs.items[i - 1].nodes.count;
    walk(&a, &model->graphs.items[0]);
    return add_records(&a, offsets ? write_plan(&a, block_count, offsets)
                                   : foresee_plan(&a, block_count));
}
