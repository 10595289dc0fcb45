#include "lib/tensorflow/codec/endpoints/endpoints.h"

#include "lib/tensorflow/codec/endpoints/function_write.h"
#include "lib/tensorflow/codec/fields.h"
#include "lib/tensorflow/graph/functions/wrapper.h"

#include <stdlib.h>

/* Of the messages in proto/object_graph.proto. */
enum { GRAPH_OBJECT = 1, GRAPH_CONCRETE };
enum { OBJECT_CHILD = 1, OBJECT_USER = 4, OBJECT_FUNCTION = 6, OBJECT_BARE = 8, OBJECT_CONSTANT };
enum { CHILD_ID = 1, CHILD_NAME };
enum { USER_IDENTIFIER = 1, USER_VERSION };
enum { FUNCTION_CONCRETE = 1, FUNCTION_SPEC };
enum { BARE_CONCRETE = 1, BARE_KEYWORD };
enum { CONSTANT_NODE = 1 };
enum { CONCRETE_BOUND = 2, CONCRETE_INPUTS, CONCRETE_OUTPUTS };
enum { VALUE_DICT = 53, DICT_ENTRY = 1 };

/* The ids of the new objects. The constants follow, and then the endpoints. */
enum { ROOT, SIGNATURES, SIGNATURE, FIRST_CONSTANT };

typedef struct original {
    qp_ctx *ctx;
    const qp_graph *graph;
    qp_str whole; /* its SavedObjectGraph */
    qp_strs objects;
    qp_str signature; /* the SavedBareConcreteFunction of the graph's signature */
    qp_function_ends wrapper, called;
} original;

static qp_str object_at(const original *o, qp_str child)
{
    uint64_t id = qp_wire_find(child, CHILD_ID).value;
    return id < o->objects.count ? o->objects.items[id] : QP_STR("");
}

static qp_str find_child(const original *o, qp_str object, qp_str name)
{
    QP_EACH_FIELD (child, object, OBJECT_CHILD)
        if (qp_str_equal(qp_wire_bytes(child.bytes, CHILD_NAME), name))
            return object_at(o, child.bytes);
    return QP_STR("");
}

static qp_str find_concrete(const original *o, qp_str name)
{
    QP_EACH_FIELD (entry, o->whole, GRAPH_CONCRETE)
        if (qp_str_equal(qp_wire_bytes(entry.bytes, QP_ENTRY_KEY), name))
            return qp_wire_bytes(entry.bytes, QP_ENTRY_VALUE);
    return QP_STR("");
}

/* NULL unless freezing has made its name free. */
static const qp_function *find_function(const original *o, qp_str name)
{
    const qp_function *function = qp_map_get(&o->graph->functions_by_name, name);
    return function && function->removed ? function : NULL;
}

static int compare_keys(const void *a, const void *b)
{
    return qp_str_compare(*(const qp_str *)a, *(const qp_str *)b);
}

/* Gives the bindings in the order of the keys. False unless each key has one. */
static bool bind_keys(qp_ctx *ctx, qp_bindings all, qp_strs keys, qp_bindings *ordered)
{
    qp_map by_key = { 0 };
    QP_EACH (binding, all)
        *qp_map_slot(ctx, &by_key, binding->key) = binding;
    QP_EACH (key, keys) {
        const qp_binding *binding = qp_map_get(&by_key, *key);
        if (binding)
            qp_push(ctx, ordered, *binding);
    }
    return ordered->count == keys.count && all.count == keys.count;
}

/* A wrapper takes its arguments in the order of its keywords, and gives its results by key. */
static bool read_wrapper(original *o)
{
    qp_strs keywords = { 0 }, keys = { 0 };
    QP_EACH_FIELD (keyword, o->signature, BARE_KEYWORD)
        qp_push(o->ctx, &keywords, keyword.bytes);
    o->wrapper.name = qp_wire_bytes(o->signature, BARE_CONCRETE);
    qp_str results = qp_wire_bytes(find_concrete(o, o->wrapper.name), CONCRETE_OUTPUTS);
    QP_EACH_FIELD (entry, qp_wire_bytes(results, VALUE_DICT), DICT_ENTRY)
        qp_push(o->ctx, &keys, qp_wire_bytes(entry.bytes, QP_ENTRY_KEY));
    if (keys.count)
        qsort(keys.items, keys.count, sizeof *keys.items, compare_keys);
    const qp_signature *signature = &o->graph->signature;
    return bind_keys(o->ctx, signature->inputs, keywords, &o->wrapper.inputs) &&
           bind_keys(o->ctx, signature->outputs, keys, &o->wrapper.outputs);
}

static qp_bindings empty_places(qp_ctx *ctx, size_t count)
{
    return (qp_bindings){ qp_new_array(ctx, qp_binding, count), count, count };
}

static bool place(qp_bindings places, size_t position, const qp_binding *binding)
{
    if (position >= places.count || places.items[position].tensor.size)
        return false;
    places.items[position] = *binding;
    return true;
}

static size_t count_captures(const original *o, qp_str function)
{
    qp_repeated bound = { .rest = find_concrete(o, function), CONCRETE_BOUND, QP_WIRE_VARINT };
    size_t count = 0;
    for (uint64_t id; qp_repeated_next(&bound, &id);)
        count++;
    return count;
}

/* False unless the wrapper does no more than put one function's ends in another order. */
static bool read_call(original *o)
{
    const qp_function *wrapper = find_function(o, o->wrapper.name);
    const qp_node_def *call = wrapper ? qp_wrapper_call(wrapper) : NULL;
    if (!call)
        return false;
    qp_str name = qp_attr_function(&(qp_node){ .wire = call->wire, .head = call->head }, "f");
    const qp_function *called = find_function(o, name);
    qp_bindings inputs = o->wrapper.inputs, outputs = o->wrapper.outputs;
    if (!called || called->results.count != outputs.count ||
        called->arguments.count != inputs.count + count_captures(o, name))
        return false;
    o->called = (qp_function_ends){ name, empty_places(o->ctx, inputs.count),
                                    empty_places(o->ctx, outputs.count) };
    qp_spend(o->ctx, inputs.count * call->inputs.count + outputs.count * wrapper->nodes.count);
    for (size_t i = 0; i < inputs.count; i++)
        if (!place(o->called.inputs, qp_wrapper_operand(wrapper, call, i), &inputs.items[i]))
            return false;
    for (size_t i = 0; i < outputs.count; i++)
        if (!place(o->called.outputs, qp_wrapper_result(o->ctx, wrapper, i), &outputs.items[i]))
            return false;
    return true;
}

static void put_child(qp_ctx *ctx, qp_buffer *object, qp_str name, size_t id)
{
    qp_buffer child = { 0 };
    qp_put_varint(ctx, &child, CHILD_ID, id);
    qp_put_bytes(ctx, &child, CHILD_NAME, name);
    qp_put_bytes(ctx, object, OBJECT_CHILD, qp_buffer_str(&child));
}

/* `children` has the fields that come before the object's kind. */
static void put_object(qp_ctx *ctx, qp_buffer *out, qp_buffer children, uint32_t kind,
                       qp_str content)
{
    qp_put_bytes(ctx, &children, kind, content);
    qp_put_bytes(ctx, out, GRAPH_OBJECT, qp_buffer_str(&children));
}

static void put_user_object(qp_ctx *ctx, qp_buffer *out, qp_buffer children, qp_str identifier)
{
    qp_buffer user = { 0 };
    qp_put_bytes(ctx, &user, USER_IDENTIFIER, identifier);
    qp_put_bytes(ctx, &user, USER_VERSION, QP_FIRST_VERSION);
    put_object(ctx, out, children, OBJECT_USER, qp_buffer_str(&user));
}

/* Appends the object if it calls the function that the signature does, less its other traces. */
static bool put_endpoint(const original *o, qp_buffer *out, qp_str object)
{
    qp_str bare = qp_wire_bytes(object, OBJECT_BARE), old = qp_wire_bytes(object, OBJECT_FUNCTION);
    qp_spend(o->ctx, object.size);
    if (qp_str_equal(qp_wire_bytes(bare, BARE_CONCRETE), o->called.name)) {
        put_object(o->ctx, out, (qp_buffer){ 0 }, OBJECT_BARE, bare);
        return true;
    }
    QP_EACH_FIELD (concrete, old, FUNCTION_CONCRETE)
        if (qp_str_equal(concrete.bytes, o->called.name)) {
            qp_buffer function = { 0 };
            qp_buffer_add(o->ctx, &function, concrete.whole);
            qp_put_bytes(o->ctx, &function, FUNCTION_SPEC, qp_wire_bytes(old, FUNCTION_SPEC));
            put_object(o->ctx, out, (qp_buffer){ 0 }, OBJECT_FUNCTION, qp_buffer_str(&function));
            return true;
        }
    return false;
}

/* A function keeps the structure of its arguments and results, and captures the constants. */
static void put_concrete(const original *o, qp_buffer *out, qp_str name, size_t constants)
{
    qp_str old = find_concrete(o, name);
    qp_buffer concrete = { 0 }, entry = { 0 };
    for (size_t i = 0; i < constants; i++)
        qp_put_varint(o->ctx, &concrete, CONCRETE_BOUND, FIRST_CONSTANT + i);
    qp_put_bytes(o->ctx, &concrete, CONCRETE_INPUTS, qp_wire_bytes(old, CONCRETE_INPUTS));
    qp_put_bytes(o->ctx, &concrete, CONCRETE_OUTPUTS, qp_wire_bytes(old, CONCRETE_OUTPUTS));
    qp_put_bytes(o->ctx, &entry, QP_ENTRY_KEY, name);
    qp_put_bytes(o->ctx, &entry, QP_ENTRY_VALUE, qp_buffer_str(&concrete));
    qp_put_bytes(o->ctx, out, GRAPH_CONCRETE, qp_buffer_str(&entry));
}

/* Empty if there is no endpoint. */
static qp_str write_objects(const original *o, qp_nodes captured)
{
    qp_ctx *ctx = o->ctx;
    qp_buffer root = { 0 }, signatures = { 0 }, endpoints = { 0 }, out = { 0 };
    size_t id = FIRST_CONSTANT + captured.count;
    QP_EACH_FIELD (child, o->objects.items[ROOT], OBJECT_CHILD)
        if (put_endpoint(o, &endpoints, object_at(o, child.bytes)))
            put_child(ctx, &root, qp_wire_bytes(child.bytes, CHILD_NAME), id++);
    if (endpoints.count == 0)
        return QP_STR("");
    put_child(ctx, &root, QP_STR("signatures"), SIGNATURES);
    put_child(ctx, &signatures, o->graph->signature.name, SIGNATURE);
    put_user_object(ctx, &out, root, QP_STR("_generic_user_object"));
    put_user_object(ctx, &out, signatures, QP_STR("signature_map"));
    put_object(ctx, &out, (qp_buffer){ 0 }, OBJECT_BARE, o->signature);
    QP_EACH (node, captured) {
        qp_buffer constant = { 0 };
        qp_put_bytes(ctx, &constant, CONSTANT_NODE, (*node)->name);
        put_object(ctx, &out, (qp_buffer){ 0 }, OBJECT_CONSTANT, qp_buffer_str(&constant));
    }
    qp_buffer_add(ctx, &out, qp_buffer_str(&endpoints));
    put_concrete(o, &out, o->called.name, captured.count);
    put_concrete(o, &out, o->wrapper.name, captured.count);
    return qp_buffer_str(&out);
}

/* As a field of the library. */
static qp_str library_field(qp_ctx *ctx, qp_rope *function)
{
    qp_rope field = { 0 };
    qp_rope_nest(ctx, &field, QP_LIBRARY_FUNCTION, function);
    qp_strs pieces = qp_rope_pieces(ctx, &field);
    return qp_str_join(ctx, pieces.items, pieces.count);
}

qp_endpoints qp_endpoints_write(qp_ctx *ctx, const qp_graph *graph, qp_str meta_graph)
{
    original o = { .ctx = ctx, graph, qp_wire_bytes(meta_graph, QP_META_OBJECTS) };
    QP_EACH_FIELD (object, o.whole, GRAPH_OBJECT)
        qp_push(ctx, &o.objects, object.bytes);
    if (o.objects.count == 0)
        return (qp_endpoints){ 0 };
    qp_str signatures = find_child(&o, o.objects.items[ROOT], QP_STR("signatures"));
    o.signature = qp_wire_bytes(find_child(&o, signatures, graph->signature.name), OBJECT_BARE);
    if (!read_wrapper(&o) || !read_call(&o))
        return (qp_endpoints){ 0 };

    qp_nodes captured = qp_captured_constants(ctx, graph);
    qp_endpoints endpoints = { .objects = write_objects(&o, captured) };
    qp_rope function = { 0 };
    if (endpoints.objects.size)
        function = qp_function_write(ctx, graph, &o.called, captured);
    if (function.size == 0)
        return (qp_endpoints){ 0 };
    qp_rope wrapper = qp_wrapper_write(ctx, &o.wrapper, &o.called, captured);
    qp_push(ctx, &endpoints.library, library_field(ctx, &function));
    qp_push(ctx, &endpoints.library, library_field(ctx, &wrapper));
    return endpoints;
}
