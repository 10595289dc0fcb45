/* Reads variables from a checkpoint under the keys that the graph's Saver would use. Those need not
 * be their names: a Saver may rename, a partition is a slice of a key, and 2.x has object paths. */
#include "lib/tensorflow/prepare/freeze/restores.h"

#include "lib/tensorflow/graph/variables.h"

typedef struct lists {
    qp_strs keys, slices;
} lists;

static qp_strs constant_strings(qp_ctx *ctx, qp_tensor tensor)
{
    qp_strs strings = { 0 };
    qp_value value;
    if (qp_constant_value(ctx, qp_origin(tensor).node, &value) && value.dtype == QP_STRING)
        for (qp_field field; qp_wire_next(&value.data, &field);)
            qp_push(ctx, &strings, field.bytes);
    return strings;
}

static const lists *lists_of(qp_restores *restores, const qp_node *restore)
{
    void **slot = qp_map_slot(restores->ctx, &restores->lists, restore->name);
    if (!*slot) {
        lists *made = *slot = qp_new(restores->ctx, lists);
        made->keys = constant_strings(restores->ctx, restore->inputs[QP_SAVER_KEYS]);
        if (restore->input_count > QP_SAVER_SLICES)
            made->slices = constant_strings(restores->ctx, restore->inputs[QP_SAVER_SLICES]);
    }
    return *slot;
}

static qp_str item_at(qp_strs list, size_t index)
{
    return list.items && index < list.count ? list.items[index] : (qp_str){ 0 };
}

/* tf.saved_model.save stores a variable of Keras 3 under its object's path, but the graph's Saver
 * restores that key into a copy, whose initializer reads the variable. The model reads the variable
 * itself, which therefore gets the copy's key. */
static void follow_copies(qp_restores *restores)
{
    QP_EACH (each, restores->graph->nodes) {
        const qp_node *node = *each;
        if (node->op != QP_OP_ASSIGN_VARIABLE || node->inputs[1].node->op != QP_OP_READ_VARIABLE)
            continue;
        const qp_node *original = node->inputs[1].node->inputs[0].node;
        qp_tensor *restored = qp_map_get(&restores->by_variable, node->inputs[0].node->name);
        if (!restored ||
            !qp_str_ends(item_at(lists_of(restores, restored->node)->keys, (size_t)restored->port),
                         QP_STR("/.ATTRIBUTES/VARIABLE_VALUE")))
            continue;
        void **slot = qp_map_slot(restores->ctx, &restores->by_variable, original->name);
        *slot = *slot ? *slot : restored;
    }
}

qp_restores qp_restores_find(qp_ctx *ctx, const qp_graph *graph)
{
    qp_restores restores = { .ctx = ctx, .graph = graph };
    qp_savers savers = qp_savers_find(ctx, graph, NULL);
    QP_EACH (each, graph->nodes) {
        const qp_node *node = *each;
        const qp_saver *saver = qp_restoring_saver(&savers, node);
        if (!saver || !saver->is_saver || !qp_has_trait(node, QP_ASSIGNS))
            continue;
        const qp_node *variable = qp_variable_of(node->inputs[0]);
        qp_tensor restored = qp_origin(node->inputs[1]);
        if (!variable || !qp_has_trait(restored.node, QP_RESTORES))
            continue;
        lists_of(&restores, restored.node);
        void **slot = qp_map_slot(ctx, &restores.by_variable, variable->name);
        if (!*slot || saver == savers.main)
            *(qp_tensor *)(*slot = qp_new(ctx, qp_tensor)) = restored;
    }
    follow_copies(&restores);
    return restores;
}

/* Each partition asks for the whole, which is read once. */
static bool read_key(qp_restores *restores, qp_str key, qp_value *value)
{
    const qp_checkpoint *checkpoint = &restores->graph->checkpoint;
    const qp_value *known = qp_map_get(&restores->values, key);
    if (known)
        *value = *known;
    else if (!checkpoint->read || !checkpoint->read(restores->ctx, checkpoint->state, key, value))
        return false;
    *qp_map_slot(restores->ctx, &restores->values, key) = qp_clone(restores->ctx, *value);
    return true;
}

static bool take_number(qp_str *text, char separator, int64_t most, int64_t *number)
{
    qp_str digits = { 0 };
    qp_str_split(text, separator, &digits);
    *number = 0;
    for (size_t i = 0; i < digits.size; i++) {
        unsigned digit = (unsigned)(digits.data[i] - '0');
        if (digit > 9 || (*number = *number * 10 + digit) > most)
            return false;
    }
    return digits.size > 0;
}

/* A slice reads "6 4 2,2:-": the whole shape, then a start and a length, or all, for each axis. */
static bool parse_slice(qp_str text, const qp_shape *whole, int64_t *starts, qp_shape *part)
{
    *part = *whole;
    for (int64_t axis = 0, size; axis < whole->rank; axis++)
        if (!take_number(&text, ' ', whole->dims[axis], &size) || size != whole->dims[axis])
            return false;
    for (int axis = 0; axis < whole->rank; axis++) {
        qp_str extent;
        if (!qp_str_split(&text, ':', &extent))
            return false;
        if (!qp_str_is(extent, "-") &&
            !(take_number(&extent, ',', whole->dims[axis], &starts[axis]) &&
              take_number(&extent, ',', whole->dims[axis] - starts[axis], &part->dims[axis])))
            return false;
    }
    return whole->rank > 0;
}

static void cut_slice(qp_ctx *ctx, qp_str key, qp_str slice, qp_value *value)
{
    int64_t starts[QP_MAX_RANK] = { 0 };
    qp_shape part;
    size_t size = qp_dtype_size(value->dtype);
    if (!size || qp_shape_count(&value->shape) < 0 ||
        !parse_slice(slice, &value->shape, starts, &part))
        qp_fail_with_remedy(ctx, QP_ERR_INVALID_WEIGHTS,
                            QP_ADVICE("Send the checkpoint that was saved from this graph"),
                            "the checkpoint's \"%.*s\" has no slice \"%.*s\"", QP_SHOW(key),
                            QP_SHOW(slice));

    size_t total = (size_t)qp_shape_count(&part) * size;
    qp_value whole = *value;
    *value = (qp_value){ whole.dtype, part, { qp_alloc_raw(ctx, total), total } };
    qp_copy_slice(&whole, value, starts, true);
}

bool qp_restore_tensor(qp_restores *restores, qp_tensor restored, qp_value *value)
{
    const lists *listed = lists_of(restores, restored.node);
    size_t port = (size_t)restored.port;
    qp_str key = item_at(listed->keys, port), slice = item_at(listed->slices, port);
    if (!key.data || !read_key(restores, key, value))
        return false;
    if (slice.size)
        cut_slice(restores->ctx, key, slice, value);
    return true;
}

bool qp_restore_variable(qp_restores *restores, const qp_node *variable, qp_value *value)
{
    const qp_tensor *restored = qp_map_get(&restores->by_variable, variable->name);
    return (restored && qp_restore_tensor(restores, *restored, value)) ||
           read_key(restores, variable->name, value);
}
