#include "lib/tensorflow/graph/attr.h"

#include <math.h>

enum { FUNCTION_NAME = 1, KEY_TAG = QP_ENTRY_KEY << 3 | QP_WIRE_BYTES };

static const qp_attr *find_set(const qp_node *node, qp_str name)
{
    const qp_attr *attr = node->attrs;
    while (attr && !qp_str_equal(attr->name, name))
        attr = attr->next;
    return attr;
}

qp_str qp_attr_find(const qp_node *node, const char *name)
{
    qp_str key = qp_str_of(name), found = { 0 }, rest = qp_str_from(node->wire, node->head);
    const qp_attr *set = find_set(node, key);
    if (set)
        return set->value;
    for (qp_field entry; qp_wire_next(&rest, &entry);) {
        /* Writers put the key first, so most entries are told apart by its length. */
        if (entry.number != QP_NODE_ATTR ||
            (entry.bytes.size > 2 && entry.bytes.data[0] == KEY_TAG &&
             (unsigned char)entry.bytes.data[1] != key.size))
            continue;
        qp_str entry_key = QP_STR(""), value = QP_STR("");
        for (qp_field field; qp_wire_next(&entry.bytes, &field);) {
            if (field.number == QP_ENTRY_KEY)
                entry_key = field.bytes;
            else if (field.number == QP_ENTRY_VALUE)
                value = field.bytes;
        }
        if (qp_str_equal(entry_key, key))
            found = value;
    }
    return found;
}

bool qp_attr_next(qp_str *rest, uint32_t number, qp_str *name, qp_str *value)
{
    qp_field entry;
    if (!qp_wire_next_of(rest, number, &entry))
        return false;
    *name = qp_wire_bytes(entry.bytes, QP_ENTRY_KEY);
    *value = qp_wire_bytes(entry.bytes, QP_ENTRY_VALUE);
    return true;
}

static qp_field find_field(const qp_node *node, const char *name, uint32_t kind)
{
    return qp_wire_find(qp_attr_find(node, name), kind);
}

int64_t qp_attr_int(const qp_node *node, const char *name, int64_t fallback)
{
    qp_field field = find_field(node, name, QP_ATTR_INT);
    return field.number ? (int64_t)field.value : fallback;
}

float qp_attr_float(const qp_node *node, const char *name, float fallback)
{
    qp_field field = find_field(node, name, QP_ATTR_FLOAT);
    return field.number ? qp_float_of_bits(field.value) : fallback;
}

bool qp_attr_bool(const qp_node *node, const char *name, bool fallback)
{
    qp_field field = find_field(node, name, QP_ATTR_BOOL);
    return field.number ? field.value != 0 : fallback;
}

qp_dtype qp_attr_type(const qp_node *node, const char *name, qp_dtype fallback)
{
    qp_field field = find_field(node, name, QP_ATTR_TYPE);
    return field.number ? (qp_dtype)(field.value & 0xffff) : fallback;
}

qp_str qp_attr_string(const qp_node *node, const char *name)
{
    return find_field(node, name, QP_ATTR_STRING).bytes;
}

qp_str qp_attr_function(const qp_node *node, const char *name)
{
    return qp_wire_bytes(find_field(node, name, QP_ATTR_FUNCTION).bytes, FUNCTION_NAME);
}

qp_shape qp_attr_shape(const qp_node *node, const char *name)
{
    qp_field field = find_field(node, name, QP_ATTR_SHAPE);
    return field.number ? qp_shape_decode(field.bytes) : QP_UNKNOWN_SHAPE;
}

qp_repeated qp_attr_list(const qp_node *node, const char *name, uint32_t kind)
{
    return (qp_repeated){ .rest = find_field(node, name, QP_ATTR_LIST).bytes, .number = kind };
}

qp_dtype qp_node_type(const qp_node *node)
{
    const char *name = qp_info(node)->type_attr;
    qp_dtype dtype = qp_attr_type(node, name ? name : "T", QP_NO_TYPE);
    return dtype || node->op != QP_OP_UNKNOWN ? dtype : qp_attr_type(node, "dtype", QP_NO_TYPE);
}

/* The item at `index` of a list attribute of types; QP_NO_TYPE if there is none. */
static qp_dtype listed_type(const qp_node *node, const char *attr, int32_t index)
{
    qp_repeated types = qp_attr_list(node, attr, QP_ATTR_TYPE);
    for (uint64_t type; qp_repeated_next(&types, &type);)
        if (index-- == 0)
            return (qp_dtype)(type & 0xffff);
    return QP_NO_TYPE;
}

qp_dtype qp_tensor_type(qp_tensor tensor)
{
    static const char *const lists[] = { "output_types", "component_types", "dtypes", "Tout", "T" };
    static const char *const singles[] = { "output_type", "out_type", "Tout", "dtype" };
    /* These give indices, and their attributes have only the types of their operands. */
    qp_str op_name = tensor.node->op_name;
    if (qp_str_is(op_name, "Where"))
        return QP_INT64;
    if (tensor.port == 0 && qp_str_starts(op_name, QP_STR("NonMaxSuppression")))
        return QP_INT32;
    qp_dtype dtype = QP_NO_TYPE;
    for (size_t i = 0; !dtype && i < QP_LENGTH(lists); i++)
        dtype = listed_type(tensor.node, lists[i], tensor.port);
    for (size_t i = 0; !dtype && i < QP_LENGTH(singles); i++)
        dtype = qp_attr_type(tensor.node, singles[i], QP_NO_TYPE);
    if (!dtype && qp_role_of(tensor.node) == QP_ROLE_DECIDES)
        dtype = qp_info(tensor.node)->gives_indices ? QP_INT64 : QP_BOOL;
    if (!dtype)
        dtype = qp_node_type(tensor.node);
    return dtype ? dtype : QP_FLOAT32;
}

qp_shape qp_recorded_shape(qp_tensor tensor)
{
    qp_str shapes = find_field(tensor.node, "_output_shapes", QP_ATTR_LIST).bytes;
    for (qp_field field; qp_wire_next(&shapes, &field);)
        if (field.number == QP_ATTR_SHAPE && tensor.port-- == 0)
            return qp_shape_decode(field.bytes);
    return QP_UNKNOWN_SHAPE;
}

qp_value qp_constant_describe(const qp_node *node)
{
    const qp_attr *set = find_set(node, QP_STR("value"));
    if (set && set->tensor)
        return *set->tensor;
    return qp_value_describe(find_field(node, "value", QP_ATTR_TENSOR).bytes);
}

bool qp_constant_value(qp_ctx *ctx, const qp_node *node, qp_value *value)
{
    if (node->op != QP_OP_CONST)
        return false;
    qp_spend_on(ctx, node);
    const qp_attr *set = find_set(node, QP_STR("value"));
    if (!set || !set->tensor)
        return qp_value_decode(ctx, find_field(node, "value", QP_ATTR_TENSOR).bytes, value);
    *value = *set->tensor;
    return true;
}

/* Returns the number of values of a constant that has few; else -1. */
static int small_constant(qp_ctx *ctx, qp_tensor tensor, qp_value *value)
{
    const qp_node *node = qp_origin(tensor).node;
    if (node->op != QP_OP_CONST)
        return -1;
    qp_spend_on(ctx, node);
    *value = qp_constant_describe(node);
    int64_t count = qp_shape_count(&value->shape);
    return count <= QP_MAX_RANK && qp_constant_value(ctx, node, value) ? (int)count : -1;
}

double qp_constant_number(qp_ctx *ctx, qp_tensor tensor)
{
    qp_value value;
    return small_constant(ctx, tensor, &value) == 1 ? qp_value_at(&value, 0) : NAN;
}

qp_shape qp_constant_ints(qp_ctx *ctx, qp_tensor tensor)
{
    qp_value value = { 0 };
    qp_shape list = { .rank = small_constant(ctx, tensor, &value) };
    for (int i = 0; i < list.rank; i++)
        list.dims[i] = (int64_t)fmax(fmin(qp_value_at(&value, (size_t)i), 0x1p53), -0x1p53);
    return value.dtype == QP_INT32 || value.dtype == QP_INT64 ? list : QP_UNKNOWN_SHAPE;
}

static void prepend(qp_ctx *ctx, qp_node *node, qp_attr entry)
{
    entry.next = node->attrs;
    node->attrs = qp_clone(ctx, entry);
    node->edited = true;
}

void qp_attr_set(qp_ctx *ctx, qp_node *node, const char *name, qp_str encoded)
{
    prepend(ctx, node, (qp_attr){ .name = qp_str_of(name), .value = encoded });
}

void qp_attr_set_shared(qp_ctx *ctx, qp_node *node, const char *name, qp_str encoded)
{
    qp_attr entry = { node->attrs, qp_str_of(name), qp_intern(ctx, encoded), NULL };
    node->attrs = (const void *)qp_intern(ctx, (qp_str){ (const char *)&entry, sizeof entry }).data;
    node->edited = true;
}

static void set_varint(qp_ctx *ctx, qp_node *node, const char *name, uint32_t kind, uint64_t value)
{
    char encoded[1 + QP_VARINT_MOST];
    const char *end = qp_varint_write(qp_varint_write(encoded, kind << 3), value);
    qp_attr_set_shared(ctx, node, name, (qp_str){ encoded, (size_t)(end - encoded) });
}

void qp_attr_set_int(qp_ctx *ctx, qp_node *node, const char *name, int64_t value)
{
    set_varint(ctx, node, name, QP_ATTR_INT, (uint64_t)value);
}

void qp_attr_set_bool(qp_ctx *ctx, qp_node *node, const char *name, bool value)
{
    set_varint(ctx, node, name, QP_ATTR_BOOL, value);
}

void qp_attr_set_type(qp_ctx *ctx, qp_node *node, const char *name, qp_dtype value)
{
    set_varint(ctx, node, name, QP_ATTR_TYPE, value);
}

void qp_attr_set_float(qp_ctx *ctx, qp_node *node, const char *name, float value)
{
    qp_buffer encoded = { 0 };
    qp_put_float(ctx, &encoded, QP_ATTR_FLOAT, value);
    qp_attr_set(ctx, node, name, qp_buffer_str(&encoded));
}

void qp_attr_set_string(qp_ctx *ctx, qp_node *node, const char *name, qp_str value)
{
    qp_buffer encoded = { 0 };
    qp_put_bytes(ctx, &encoded, QP_ATTR_STRING, value);
    qp_attr_set(ctx, node, name, qp_buffer_str(&encoded));
}

void qp_attr_set_shape(qp_ctx *ctx, qp_node *node, const char *name, const qp_shape *value)
{
    qp_buffer encoded = QP_SHORT_BUFFER;
    qp_put_shape(ctx, &encoded, QP_ATTR_SHAPE, value);
    qp_attr_set_shared(ctx, node, name, qp_buffer_str(&encoded));
}

void qp_attr_set_list(qp_ctx *ctx, qp_node *node, const char *name, qp_str encoded_items)
{
    qp_buffer list = { 0 };
    qp_put_bytes(ctx, &list, QP_ATTR_LIST, encoded_items);
    qp_attr_set(ctx, node, name, qp_buffer_str(&list));
}

void qp_node_set_type(qp_ctx *ctx, qp_node *node, qp_dtype dtype)
{
    qp_attr_set_type(ctx, node, qp_info(node)->type_attr ? qp_info(node)->type_attr : "T", dtype);
}

void qp_attr_delete(qp_ctx *ctx, qp_node *node, const char *name)
{
    if (qp_attr_find(node, name).data)
        qp_attr_set(ctx, node, name, (qp_str){ 0 });
}

void qp_node_become(qp_node *node, qp_op op)
{
    qp_node_set_op(node, op);
    node->wire = (qp_str){ 0 };
    node->head = 0;
    node->attrs = NULL;
}

void qp_node_make_constant(qp_ctx *ctx, qp_node *node, const qp_value *value)
{
    qp_node_become(node, QP_OP_CONST);
    node->input_count = node->control_count = 0;
    prepend(ctx, node, (qp_attr){ .name = QP_STR("value"), .tensor = qp_clone(ctx, *value) });
    qp_attr_set_type(ctx, node, "dtype", value->dtype);
}

void qp_node_make_identity(qp_ctx *ctx, qp_node *node, qp_tensor tensor, qp_dtype dtype)
{
    qp_node_become(node, QP_OP_IDENTITY);
    qp_node_set_inputs(ctx, node, &tensor, 1);
    qp_attr_set_type(ctx, node, "T", dtype);
}
