/* Untouched nodes go out as the bytes that they came as. The others are encoded anew, around their
 * long values, which are never copied. */
#include "lib/tensorflow/codec/graph_def_write.h"
#include "lib/tensorflow/codec/fields.h"

#include <inttypes.h>
#include <stdio.h>

enum { HEAD_ROOM = 1 + QP_VARINT_MOST };

/* A long value, and where in the node's other bytes it belongs. */
typedef struct insert {
    size_t offset;
    qp_str bytes;
} insert;

/* The node being encoded. The vectors are used again for each. */
typedef struct draft {
    qp_ctx *ctx;
    qp_buffer bytes, tensor_head;
    QP_VEC(insert) inserts;
    QP_VEC(const qp_attr *) attrs;
} draft;

static inline void put_head(draft *d, uint32_t number, size_t size, size_t room)
{
    qp_reserve(d->ctx, &d->bytes, 1 + QP_VARINT_MOST + room);
    char *at = d->bytes.items + d->bytes.count;
    *at = (char)(number << 3 | QP_WIRE_BYTES);
    d->bytes.count = (size_t)(qp_varint_write(at + 1, size) - d->bytes.items);
}

static inline void put_text(draft *d, uint32_t number, qp_str text)
{
    put_head(d, number, text.size, text.size);
    memcpy(d->bytes.items + d->bytes.count, text.size ? text.data : "", text.size);
    d->bytes.count += text.size;
}

static inline void put_lasting(draft *d, qp_str bytes)
{
    if (bytes.size < QP_ROPE_SHORT)
        qp_buffer_add(d->ctx, &d->bytes, bytes);
    else
        qp_push(d->ctx, &d->inserts, (insert){ d->bytes.count, bytes });
}

static void put_input(draft *d, qp_tensor input)
{
    if (input.port == 0) {
        put_text(d, QP_NODE_INPUT, input.node->name);
        return;
    }
    char digits[16];
    qp_str prefix = { "^", input.port == QP_CONTROL }, suffix = { digits, 0 };
    if (input.port > 0)
        suffix.size = (size_t)snprintf(digits, sizeof digits, ":%" PRId32, input.port);
    put_head(d, QP_NODE_INPUT, prefix.size + input.node->name.size + suffix.size, 0);
    qp_buffer_add(d->ctx, &d->bytes, prefix);
    qp_buffer_add(d->ctx, &d->bytes, input.node->name);
    qp_buffer_add(d->ctx, &d->bytes, suffix);
}

static void put_attr(draft *d, const qp_attr *attr)
{
    qp_str value = attr->tensor ? attr->tensor->data : attr->value;
    d->tensor_head.count = 0;
    if (attr->tensor)
        qp_put_value_head(d->ctx, &d->tensor_head, attr->tensor);
    size_t size = d->tensor_head.count + value.size;
    put_head(d, QP_NODE_ATTR,
             qp_field_size(QP_ENTRY_KEY, attr->name.size) + qp_field_size(QP_ENTRY_VALUE, size), 0);
    put_text(d, QP_ENTRY_KEY, attr->name);
    put_head(d, QP_ENTRY_VALUE, size, 0);
    qp_buffer_add(d->ctx, &d->bytes, qp_buffer_str(&d->tensor_head));
    put_lasting(d, value);
}

static bool is_set(const draft *d, qp_str name)
{
    return QP_ANY(attr, d->attrs, qp_str_equal((*attr)->name, name));
}

/* The attributes that passes have set, then the wire's other ones and its unknown fields. */
static void put_attrs(draft *d, const qp_node *node)
{
    d->attrs.count = 0;
    for (const qp_attr *attr = node->attrs; attr; attr = attr->next) {
        if (is_set(d, attr->name))
            continue;
        qp_push(d->ctx, &d->attrs, attr);
        if (attr->tensor || attr->value.data)
            put_attr(d, attr);
    }
    qp_str rest = qp_str_from(node->wire, node->head);
    for (qp_field field; qp_wire_next(&rest, &field);) {
        bool replaced =
            field.number < QP_NODE_ATTR || (field.number == QP_NODE_ATTR && node->attrs &&
                                            is_set(d, qp_wire_bytes(field.bytes, QP_ENTRY_KEY)));
        if (!replaced)
            put_lasting(d, field.whole);
    }
}

/* `inputs` is NULL, or has the names to write for the node's inputs. */
static void encode_node(draft *d, qp_rope *out, uint32_t number, const qp_node *node,
                        const qp_str *inputs)
{
    d->bytes.count = HEAD_ROOM;
    d->inserts.count = 0;
    put_text(d, QP_NODE_NAME, node->name);
    put_text(d, QP_NODE_OP, node->op_name);
    for (uint32_t slot = 0; slot < qp_edge_count(node); slot++) {
        if (!inputs)
            put_input(d, node->inputs[slot]);
        else if (inputs[slot].size)
            put_text(d, QP_NODE_INPUT, inputs[slot]);
    }
    if (node->device.size)
        put_text(d, QP_NODE_DEVICE, node->device);
    put_attrs(d, node);

    size_t size = d->bytes.count - HEAD_ROOM;
    QP_EACH (long_value, d->inserts)
        size += long_value->bytes.size;
    /* The head goes right before the rest, so that they are copied as one. */
    size_t done = HEAD_ROOM - 1 - qp_varint_size(size);
    d->bytes.items[done] = (char)(number << 3 | QP_WIRE_BYTES);
    qp_varint_write(d->bytes.items + done + 1, size);
    QP_EACH (long_value, d->inserts) {
        qp_rope_copy(d->ctx, out, (qp_str){ d->bytes.items + done, long_value->offset - done });
        qp_rope_add(d->ctx, out, long_value->bytes);
        done = long_value->offset;
    }
    qp_rope_copy(d->ctx, out, qp_str_from(qp_buffer_str(&d->bytes), done));
}

static draft new_draft(qp_ctx *ctx)
{
    draft d = { .ctx = ctx };
    d.bytes.items = qp_vec_grow(ctx, NULL, &d.bytes.capacity, QP_ROPE_SHORT, 1);
    return d;
}

void qp_function_node_write(qp_ctx *ctx, qp_rope *function, const qp_node *node,
                            const qp_str *inputs)
{
    draft d = new_draft(ctx);
    encode_node(&d, function, QP_FUNCTION_NODE, node, inputs);
}

static bool is_untouched(const qp_node *node)
{
    if (node->edited)
        return false;
    for (uint32_t slot = 0; slot < qp_edge_count(node); slot++)
        if (node->inputs[slot].node->renamed)
            return false;
    return true;
}

/* Whether a field of the library ties a gradient to a function that is gone. */
static bool is_stale_gradient(const qp_graph *graph, qp_str whole)
{
    qp_field entry;
    if (!qp_wire_next(&whole, &entry) || entry.number > QP_LIBRARY_REGISTERED_GRADIENT)
        return false;
    for (qp_field name; qp_wire_next(&entry.bytes, &name);) {
        const qp_function *function = qp_map_get(&graph->functions_by_name, name.bytes);
        if (function && function->removed)
            return true;
    }
    return false;
}

static qp_rope write_library(qp_ctx *ctx, const qp_graph *graph, qp_strs extras)
{
    qp_rope library = { 0 };
    QP_EACH (function, graph->functions)
        if (!(*function)->removed)
            qp_rope_add_field(ctx, &library, QP_LIBRARY_FUNCTION, (*function)->wire);
    QP_EACH (field, extras)
        if (!is_stale_gradient(graph, *field))
            qp_rope_add(ctx, &library, *field);
    return library;
}

qp_rope qp_graph_def_write(qp_ctx *ctx, const qp_graph *graph, const qp_graph_extras *extras)
{
    qp_rope out = { 0 }, library = write_library(ctx, graph, extras->of_library);
    draft d = new_draft(ctx);
    QP_EACH (node, graph->nodes) {
        if (is_untouched(*node))
            qp_rope_add_field(ctx, &out, QP_GRAPH_NODE, (*node)->wire);
        else
            encode_node(&d, &out, QP_GRAPH_NODE, *node, NULL);
    }
    if (library.size || extras->has_library)
        qp_rope_nest(ctx, &out, QP_GRAPH_LIBRARY, &library);
    QP_EACH (field, extras->of_graph)
        qp_rope_add(ctx, &out, *field);
    return out;
}
