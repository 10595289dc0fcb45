#include "lib/tensorflow/codec/signature.h"

#include "lib/options/ends.h"
#include "lib/tensorflow/codec/fields.h"

#include <stdlib.h>

enum { INFO_SPARSE = 4, INFO_COMPOSITE = 5, COMPOSITE_COMPONENTS = 2 };

/* The SignatureDef of this name; empty if there is none. */
static qp_str find_signature(qp_str meta_graph, qp_str name)
{
    qp_str found = { 0 };
    QP_EACH_FIELD (entry, meta_graph, QP_META_SIGNATURE)
        if (qp_str_equal(qp_wire_bytes(entry.bytes, QP_ENTRY_KEY), name))
            found = qp_wire_bytes(entry.bytes, QP_ENTRY_VALUE);
    return found;
}

/* For bindings too, whose first member is their key. */
static int compare_names(const void *a, const void *b)
{
    return qp_str_compare(*(const qp_str *)a, *(const qp_str *)b);
}

static qp_binding bind(qp_str key, qp_str info)
{
    qp_field shape = qp_wire_find(info, QP_TENSOR_INFO_SHAPE);
    return (qp_binding){ key, qp_wire_bytes(info, QP_TENSOR_INFO_NAME),
                         (qp_dtype)(qp_wire_find(info, QP_TENSOR_INFO_DTYPE).value & 0xffff),
                         shape.number ? qp_shape_decode(shape.bytes) : QP_UNKNOWN_SHAPE };
}

/* In the order of their keys, since a map's own order is arbitrary. A sparse or ragged tensor gives
 * a binding for each of its parts. */
static qp_bindings read_bindings(qp_ctx *ctx, qp_str def, uint32_t number)
{
    qp_bindings bindings = { 0 };
    QP_EACH_FIELD (entry, def, number) {
        qp_str key = qp_wire_bytes(entry.bytes, QP_ENTRY_KEY);
        qp_str info = qp_wire_bytes(entry.bytes, QP_ENTRY_VALUE);
        size_t first = bindings.count;
        if (qp_wire_bytes(info, QP_TENSOR_INFO_NAME).size) {
            qp_push(ctx, &bindings, bind(key, info));
            continue;
        }
        qp_str sparse = qp_wire_bytes(info, INFO_SPARSE);
        for (qp_field name; qp_wire_next(&sparse, &name);)
            qp_push(ctx, &bindings, (qp_binding){ key, name.bytes, QP_NO_TYPE, QP_UNKNOWN_SHAPE });
        QP_EACH_FIELD (part, qp_wire_bytes(info, INFO_COMPOSITE), COMPOSITE_COMPONENTS)
            qp_push(ctx, &bindings, bind(key, part.bytes));
        for (size_t i = first; i < bindings.count; i++)
            bindings.items[i].key = qp_concat(ctx, key, qp_format(ctx, "_%zu", i - first));
    }
    if (bindings.count)
        qsort(bindings.items, bindings.count, sizeof *bindings.items, compare_names);
    return bindings;
}

/* Less those that stand for the ops that initialize or train a SavedModel. */
static qp_strs list_names(qp_ctx *ctx, qp_str meta_graph)
{
    qp_strs names = { 0 };
    QP_EACH_FIELD (entry, meta_graph, QP_META_SIGNATURE) {
        qp_str name = qp_wire_bytes(entry.bytes, QP_ENTRY_KEY);
        if (!qp_str_starts(name, QP_STR("__saved_model_")))
            qp_push(ctx, &names, name);
    }
    if (names.count)
        qsort(names.items, names.count, sizeof *names.items, compare_names);
    return names;
}

void qp_signature_choose(qp_ctx *ctx, qp_graph *graph, qp_str meta_graph, qp_str name,
                         bool required)
{
    qp_strs names = list_names(ctx, meta_graph);
    qp_str chosen = name;
    if (name.size == 0)
        chosen = names.count == 1 ? names.items[0] : QP_STR("serving_default");
    qp_str def = find_signature(meta_graph, chosen);
    if (def.size) {
        graph->signature = (qp_signature){ chosen, read_bindings(ctx, def, QP_SIGNATURE_INPUTS),
                                           read_bindings(ctx, def, QP_SIGNATURE_OUTPUTS) };
    } else if (name.size) {
        qp_fail_with_remedy(ctx, QP_ERR_INVALID_OPTION, qp_remedy_choose(ctx, "signature", names),
                            "option signature: the model has no \"%.*s\"; it has %s", QP_SHOW(name),
                            qp_str_list(ctx, names).data);
    } else if (required && names.count) {
        qp_fail_with_remedy(ctx, QP_ERR_INVALID_OPTION, qp_remedy_choose(ctx, "signature", names),
                            "the model has several signatures");
    } else if (required && qp_wire_find(meta_graph, QP_META_OBJECTS).number) {
        /* TensorFlow 2 calls nothing from the graph but its signatures and its Saver. */
        qp_fail_with_remedy(
            ctx, QP_ERR_NO_OUTPUTS,
            QP_ADVICE("Save it again with one: model.export(\"folder\") for a Keras model, or "
                      "tf.saved_model.save(module, \"folder\", signatures=function) with a "
                      "tf.function that has an input_signature"),
            "the SavedModel has no signature, so its graph holds no inputs, layers or outputs");
    }
}

static void put_bindings(qp_ctx *ctx, qp_buffer *def, uint32_t number, qp_bindings bindings)
{
    QP_EACH (binding, bindings) {
        qp_buffer info = { 0 }, entry = { 0 };
        qp_put_bytes(ctx, &info, QP_TENSOR_INFO_NAME, binding->tensor);
        qp_put_varint(ctx, &info, QP_TENSOR_INFO_DTYPE, binding->dtype);
        qp_put_shape(ctx, &info, QP_TENSOR_INFO_SHAPE, &binding->shape);
        qp_put_bytes(ctx, &entry, QP_ENTRY_KEY, binding->key);
        qp_put_bytes(ctx, &entry, QP_ENTRY_VALUE, qp_buffer_str(&info));
        qp_put_bytes(ctx, def, number, qp_buffer_str(&entry));
    }
}

void qp_signature_write(qp_ctx *ctx, qp_rope *out, const qp_graph *graph, qp_str meta_graph)
{
    const qp_signature *signature = &graph->signature;
    qp_str original = find_signature(meta_graph, signature->name);
    qp_str method = qp_wire_bytes(original, QP_SIGNATURE_METHOD);
    qp_buffer def = { 0 }, entry = { 0 };
    put_bindings(ctx, &def, QP_SIGNATURE_INPUTS, signature->inputs);
    put_bindings(ctx, &def, QP_SIGNATURE_OUTPUTS, signature->outputs);
    qp_put_bytes(ctx, &def, QP_SIGNATURE_METHOD,
                 method.size ? method : QP_STR("tensorflow/serving/predict"));
    QP_EACH (input, signature->inputs) {
        qp_spend(ctx, original.size);
        QP_EACH_FIELD (fallback, original, QP_SIGNATURE_DEFAULTS)
            if (qp_str_equal(qp_wire_bytes(fallback.bytes, QP_ENTRY_KEY), input->key))
                qp_buffer_add(ctx, &def, fallback.whole);
    }
    qp_put_bytes(ctx, &entry, QP_ENTRY_KEY, signature->name);
    qp_put_bytes(ctx, &entry, QP_ENTRY_VALUE, qp_buffer_str(&def));
    qp_rope_add_field(ctx, out, QP_META_SIGNATURE, qp_buffer_str(&entry));
}

bool qp_tensor_info_fits(const qp_graph *graph, qp_str tensor_info)
{
    qp_str name = qp_wire_bytes(tensor_info, QP_TENSOR_INFO_NAME);
    return name.size == 0 || qp_graph_find_tensor(graph, name).node;
}

bool qp_signature_fits(const qp_graph *graph, qp_str signature_def)
{
    for (qp_field entry; qp_wire_next(&signature_def, &entry);)
        if (entry.number <= QP_SIGNATURE_OUTPUTS &&
            !qp_tensor_info_fits(graph, qp_wire_bytes(entry.bytes, QP_ENTRY_VALUE)))
            return false;
    return true;
}
