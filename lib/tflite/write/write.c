/* It first lists each subgraph's tensors and operators, and their codes, which gives each its
 * index. Then it writes the schema's tables, and last the constants' data. */
#include "lib/tflite/write/write.h"

#include "lib/device/operators.h"
#include "lib/device/versions.h"
#include "lib/ir/families/loops.h"
#include "lib/tflite/write/settings.h"

enum { LAST_DEPRECATED_CODE = 127, DATA_ALIGNMENT = 16 };

typedef struct tensor {
    const qp_ir_value *value;
    const qp_ir_op *layer; /* whose weights or bias it is */
    qp_str name;
    uint32_t buffer; /* 0 if it has no data */
} tensor;

typedef struct operation {
    const qp_operator *row;
    qp_settings settings;
    QP_VEC(int32_t) inputs, outputs, intermediates;
    uint32_t code;
    qp_str variable; /* of a VAR_HANDLE: its name */
} operation;

typedef struct operator_code {
    int builtin, version;
} operator_code;

/* A field that is yet to point to a vector of this many zero points that are all 0. */
typedef struct zeros_link {
    size_t from, count;
} zeros_link;

typedef struct subgraph {
    const qp_ir *ir;
    QP_VEC(tensor) tensors;
    QP_VEC(operation) operations;
    int32_t *indices; /* by the id of a value: its tensor, plus 1 */
    qp_map shared; /* the indices of weights, biases and settings, each of which is listed once */
} subgraph;

typedef struct writer {
    qp_ctx *ctx;
    const qp_ir *file;
    qp_flat flat;
    QP_VEC(subgraph) graphs;
    subgraph *graph; /* the one that is being listed or written */
    QP_VEC(operator_code) codes;
    QP_VEC(zeros_link) zeros_links;
    uint32_t buffer_count;
    size_t size; /* of the file, estimated from above */
} writer;

/* Listing */

static int32_t add_tensor(writer *w, const qp_ir_value *value, const qp_ir_op *layer)
{
    bool has_data = value->count && (value->data || value->weights);
    qp_str name = has_data && !value->weights ? QP_STR("") : value->name;
    qp_push(w->ctx, &w->graph->tensors,
            (tensor){ value, layer, name, has_data ? w->buffer_count++ : 0 });
    w->size += 256 + name.size + (has_data ? value->count * qp_dtype_size(value->dtype) : 0) +
               (layer ? 12 * qp_ir_channels(value) : 0);
    return (int32_t)w->graph->tensors.count - 1;
}

static int32_t tensor_of(writer *w, const qp_ir_value *value)
{
    if (!w->graph->indices[value->id])
        w->graph->indices[value->id] = add_tensor(w, value, NULL) + 1;
    return w->graph->indices[value->id] - 1;
}

/* The runtime wants a layer's output channels first, unless it is depthwise. */
static bool transposes_weights(const qp_ir_op *layer)
{
    return layer->code != QP_IR_DEPTHWISE;
}

/* Layers share weights only if they store them in the same order. */
static int32_t operand_of(writer *w, const qp_ir_op *op, size_t slot)
{
    const qp_ir_value *value = op->in[slot];
    if (slot == 0 || !qp_ir_has(op, QP_IR_IS_LAYER))
        return tensor_of(w, value);
    qp_str key = qp_format(w->ctx, "%u %d", value->id, transposes_weights(op));
    int32_t **index = (int32_t **)qp_map_slot(w->ctx, &w->graph->shared, key);
    if (!*index)
        *index = qp_clone(w->ctx, add_tensor(w, value, op));
    return **index;
}

static int32_t setting_of(writer *w, const qp_setting_tensor *setting)
{
    size_t count = (size_t)qp_shape_count(&setting->shape);
    qp_str key = qp_concat(w->ctx, qp_format(w->ctx, "rank %d ", setting->shape.rank),
                           (qp_str){ (const char *)setting->values, count * sizeof(int32_t) });
    int32_t **index = (int32_t **)qp_map_slot(w->ctx, &w->graph->shared, key);
    if (!*index) {
        qp_ir_value *value =
            qp_clone(w->ctx, (qp_ir_value){ QP_INT32, setting->shape, count,
                                            .data = qp_new_array(w->ctx, int64_t, count) });
        for (size_t i = 0; i < count; i++)
            ((int64_t *)value->data)[i] = setting->values[i];
        *index = qp_clone(w->ctx, add_tensor(w, value, NULL));
    }
    return **index;
}

static uint32_t code_of(writer *w, const qp_ir_op *op)
{
    operator_code code = { qp_operator_of(op)->code, qp_operator_age_of(op).version };
    QP_EACH (known, w->codes)
        if (known->builtin == code.builtin && known->version == code.version)
            return (uint32_t)(known - w->codes.items);
    qp_push(w->ctx, &w->codes, code);
    return (uint32_t)w->codes.count - 1;
}

static void link_subgraphs(const writer *w, const qp_ir_op *op, qp_flat_table *options)
{
    for (int slot = 0; slot < 2; slot++)
        QP_EACH (graph, w->graphs)
            if (graph->ir == op->params.subgraphs[slot])
                qp_flat_set(options, slot, (uint32_t)(graph - w->graphs.items));
}

/* These tensors hold nothing. They give the scales of the four gates, and of the hidden state. */
static void list_intermediates(writer *w, const qp_ir_op *lstm, operation *o)
{
    for (int i = 0; i <= QP_LSTM_GATES; i++) {
        qp_ir_value *value =
            qp_clone(w->ctx, (qp_ir_value){ QP_INT16, QP_VECTOR_SHAPE(0),
                                            .quantization = { QP_LSTM_GATE_SCALE, 0 } });
        if (i == QP_LSTM_GATES) {
            value->dtype = lstm->out->dtype;
            value->quantization = lstm->out->quantization;
        }
        qp_push(w->ctx, &o->intermediates, add_tensor(w, value, NULL));
    }
}

static void list_operation(writer *w, const qp_ir_op *op)
{
    operation o = { qp_operator_of(op), qp_settings_of(op), .code = code_of(w, op) };
    const char *order = o.row->operand_order;
    size_t count = order ? strlen(order) : op->in_count + o.settings.tensor_count;
    for (size_t i = 0; i < count; i++) {
        if (order && order[i] == '-') {
            qp_push(w->ctx, &o.inputs, -1);
            continue;
        }
        size_t slot = !order            ? i
                      : order[i] >= 'a' ? op->in_count + (size_t)(order[i] - 'a')
                      : order[i] >= 'A' ? (size_t)(order[i] - 'A' + 10)
                                        : (size_t)(order[i] - '0');
        int32_t index = slot < op->in_count
                            ? operand_of(w, op, slot)
                            : setting_of(w, &o.settings.tensors[slot - op->in_count]);
        qp_push(w->ctx, &o.inputs, index);
    }
    QP_EACH_RESULT (result, op)
        if (!qp_ir_has(op, QP_IR_HAS_EFFECT))
            qp_push(w->ctx, &o.outputs, tensor_of(w, result));
    if (op->code == QP_IR_VAR_HANDLE)
        o.variable = qp_format(w->ctx, "%.0f", qp_ir_get(op->in[0], op->in[0]->data, 0));
    if (qp_ir_has(op, QP_IR_CALLS))
        link_subgraphs(w, op, &o.settings.options);
    if (op->code == QP_IR_LSTM)
        list_intermediates(w, op, &o);
    qp_push(w->ctx, &w->graph->operations, o);
    w->size += 128 + 4 * count;
}

static void name_ports(writer *w, qp_ir_ports ports)
{
    QP_EACH (port, ports) {
        int32_t index = tensor_of(w, port->value);
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): tensor_of has added it by now
        w->graph->tensors.items[index].name = port->key;
        w->size += 64 + 2 * port->key.size;
    }
}

static void list_subgraphs(writer *w)
{
    qp_ir_graphs all = qp_ir_all_graphs(w->file);
    QP_EACH (ir, all)
        qp_push(w->ctx, &w->graphs,
                (subgraph){ *ir, .indices = qp_new_array(w->ctx, int32_t, (*ir)->values.count) });
    QP_EACH (graph, w->graphs) {
        w->graph = graph;
        name_ports(w, graph->ir->inputs);
        QP_EACH (op, graph->ir->ops)
            list_operation(w, *op);
        name_ports(w, graph->ir->outputs);
    }
    w->graph = w->graphs.items;
}

/* Tables */

static void add_int32s(writer *w, size_t from, const int32_t *values, size_t count)
{
    qp_flat_add_vector(&w->flat, from, values, count, 4, 4);
}

/* Writes a vector of tables, and returns where the offset of the first one lies. */
static size_t add_list(writer *w, const qp_flat_table *parent, int slot, size_t count)
{
    return qp_flat_add_vector(&w->flat, qp_flat_field(parent, slot), NULL, count, 4, 4);
}

/* A table with offsets in these slots, given as bits. */
static qp_flat_table with_links(unsigned slots)
{
    return (qp_flat_table){ .present = slots };
}

static bool is_transposed(const tensor *t)
{
    return t->layer && t->value == t->layer->in[1] && transposes_weights(t->layer);
}

static void write_quantization(writer *w, size_t from, const tensor *t)
{
    const qp_ir_weights *weights = t->layer ? t->layer->in[1]->weights : NULL;
    size_t count = weights && weights->per_channel ? qp_ir_channels(t->value) : 1;
    qp_flat_table table = with_links(1 << QUANTIZATION_SCALES | 1 << QUANTIZATION_ZERO_POINTS);
    if (t->value->weights && !is_transposed(t))
        qp_flat_set(&table, QUANTIZATION_AXIS, 3);
    qp_flat_add_table(&w->flat, from, &table);
    int64_t zero_point = t->value->quantization.zero_point;
    size_t zero_points = qp_flat_field(&table, QUANTIZATION_ZERO_POINTS);
    if (zero_point)
        qp_flat_add_vector(&w->flat, zero_points, &zero_point, 1, 8, 8);
    else
        qp_push(w->ctx, &w->zeros_links, (zeros_link){ zero_points, count });
    size_t scales =
        qp_flat_add_vector(&w->flat, qp_flat_field(&table, QUANTIZATION_SCALES), NULL, count, 4, 4);
    for (size_t c = 0; c < count; c++) {
        float scale = !weights ? t->value->quantization.scale
                      : t->value->weights
                          ? weights->scales[c]
                          : weights->scales[c] * t->layer->in[0]->quantization.scale;
        memcpy(w->flat.bytes.items + scales + 4 * c, &scale, sizeof scale);
    }
}

/* The runtime wants an int64 zero point for each channel of a layer's weights and of its bias,
 * which is twice the size of their scales. They are all 0, so tensors share the vectors. */
static void write_zero_points(writer *w)
{
    qp_map vectors = { 0 }; /* by their length */
    QP_EACH (link, w->zeros_links) {
        size_t **vector = (size_t **)qp_map_slot(
            w->ctx, &vectors, (qp_str){ (const char *)&link->count, sizeof link->count });
        if (*vector)
            qp_flat_share_vector(&w->flat, link->from, **vector);
        else
            *vector =
                qp_clone(w->ctx, qp_flat_add_vector(&w->flat, link->from, NULL, link->count, 8, 8));
    }
}

static void write_tensor(writer *w, size_t from, const tensor *t)
{
    const qp_ir_value *value = t->value;
    bool is_quantized = qp_ir_is_quantized(value) || (t->layer && t->layer->in[1]->weights);
    qp_flat_table table =
        with_links(1 << TENSOR_SHAPE | 1 << TENSOR_NAME | is_quantized << TENSOR_QUANTIZATION);
    qp_flat_set(&table, TENSOR_TYPE,
                value->weights && value->weights->bits == 4 ? INT4_TYPE
                : qp_ir_made_by(value, QP_IR_VAR_HANDLE)    ? RESOURCE_TYPE
                                                            : qp_tflite_type(value->dtype));
    if (t->buffer)
        qp_flat_set(&table, TENSOR_BUFFER, t->buffer);
    if (value->is_variable)
        qp_flat_set(&table, TENSOR_IS_VARIABLE, 1);
    qp_flat_add_table(&w->flat, from, &table);

    int32_t sizes[QP_MAX_RANK];
    int rank = value->shape.rank;
    /* Weights have one axis moved to the front: the output channels, or a depthwise convolution's
     * one input channel. */
    int front = !t->layer || value != t->layer->in[1] ? 0 : is_transposed(t) ? rank - 1 : rank - 2;
    for (int axis = 0; axis < rank; axis++)
        sizes[axis == front ? 0 : axis + (axis < front)] = (int32_t)value->shape.dims[axis];
    add_int32s(w, qp_flat_field(&table, TENSOR_SHAPE), sizes, (size_t)rank);
    /* The interpreter's Python side takes names for UTF-8. */
    char name[1024];
    qp_flat_add_string(&w->flat, qp_flat_field(&table, TENSOR_NAME),
                       (qp_str){ name, qp_str_printable(t->name, name, sizeof name) });
    if (is_quantized)
        write_quantization(w, qp_flat_field(&table, TENSOR_QUANTIZATION), t);
}

static void write_operation(writer *w, size_t from, operation *o)
{
    qp_flat_table table = with_links(1 << OPERATOR_INPUTS | 1 << OPERATOR_OUTPUTS);
    qp_flat_set(&table, OPERATOR_CODE, o->code);
    if (o->row->options_type) {
        qp_flat_set(&table, OPERATOR_OPTIONS_TYPE, o->row->options_type);
        qp_flat_set(&table, OPERATOR_OPTIONS, 0);
    }
    if (o->intermediates.count)
        qp_flat_set(&table, OPERATOR_INTERMEDIATES, 0);
    qp_flat_add_table(&w->flat, from, &table);
    if (o->intermediates.count)
        add_int32s(w, qp_flat_field(&table, OPERATOR_INTERMEDIATES), o->intermediates.items,
                   o->intermediates.count);
    add_int32s(w, qp_flat_field(&table, OPERATOR_INPUTS), o->inputs.items, o->inputs.count);
    add_int32s(w, qp_flat_field(&table, OPERATOR_OUTPUTS), o->outputs.items, o->outputs.count);
    if (o->row->options_type)
        qp_flat_add_table(&w->flat, qp_flat_field(&table, OPERATOR_OPTIONS), &o->settings.options);
    if (o->variable.size) {
        qp_flat_add_string(&w->flat, qp_flat_field(&o->settings.options, HANDLE_CONTAINER),
                           QP_STR(""));
        qp_flat_add_string(&w->flat, qp_flat_field(&o->settings.options, HANDLE_NAME), o->variable);
    }
}

static void write_port_indices(writer *w, size_t from, qp_ir_ports ports)
{
    int32_t *indices = qp_new_array(w->ctx, int32_t, ports.count);
    for (size_t i = 0; i < ports.count; i++)
        indices[i] = tensor_of(w, ports.items[i].value);
    add_int32s(w, from, indices, ports.count);
}

static void write_subgraph(writer *w, size_t from)
{
    qp_flat_table graph = with_links((1 << (GRAPH_NAME + 1)) - 1);
    qp_flat_add_table(&w->flat, from, &graph);
    qp_flat_add_string(&w->flat, qp_flat_field(&graph, GRAPH_NAME),
                       w->graph == w->graphs.items ? QP_STR("main") : QP_STR(""));
    write_port_indices(w, qp_flat_field(&graph, GRAPH_INPUTS), w->graph->ir->inputs);
    write_port_indices(w, qp_flat_field(&graph, GRAPH_OUTPUTS), w->graph->ir->outputs);
    size_t list = add_list(w, &graph, GRAPH_TENSORS, w->graph->tensors.count);
    for (size_t i = 0; i < w->graph->tensors.count; i++)
        write_tensor(w, list + 4 * i, &w->graph->tensors.items[i]);
    list = add_list(w, &graph, GRAPH_OPERATORS, w->graph->operations.count);
    for (size_t i = 0; i < w->graph->operations.count; i++)
        write_operation(w, list + 4 * i, &w->graph->operations.items[i]);
}

static void write_bindings(writer *w, const qp_flat_table *signature, int slot, qp_ir_ports ports)
{
    size_t list = add_list(w, signature, slot, ports.count);
    for (size_t i = 0; i < ports.count; i++) {
        qp_flat_table binding = with_links(1 << BINDING_NAME);
        qp_flat_set(&binding, BINDING_TENSOR, (uint32_t)tensor_of(w, ports.items[i].value));
        qp_flat_add_table(&w->flat, list + 4 * i, &binding);
        qp_flat_add_string(&w->flat, qp_flat_field(&binding, BINDING_NAME), ports.items[i].key);
    }
}

static void write_signature(writer *w, size_t from)
{
    qp_flat_table signature = with_links((1 << (SIGNATURE_KEY + 1)) - 1);
    qp_flat_add_table(&w->flat, from, &signature);
    qp_flat_add_string(&w->flat, qp_flat_field(&signature, SIGNATURE_KEY),
                       QP_STR("serving_default"));
    write_bindings(w, &signature, SIGNATURE_INPUTS, w->file->inputs);
    write_bindings(w, &signature, SIGNATURE_OUTPUTS, w->file->outputs);
}

static void write_code(writer *w, size_t from, operator_code code)
{
    qp_flat_table table = { 0 };
    qp_flat_set(
        &table, CODE_DEPRECATED,
        (uint32_t)(code.builtin < LAST_DEPRECATED_CODE ? code.builtin : LAST_DEPRECATED_CODE));
    qp_flat_set(&table, CODE_VERSION, (uint32_t)code.version);
    qp_flat_set(&table, CODE_BUILTIN, (uint32_t)code.builtin);
    qp_flat_add_table(&w->flat, from, &table);
}

/* Data */

/* In blocks of rows, so that both sides stay in the cache. */
__attribute__((always_inline)) static inline void transpose(const char *from, size_t rows,
                                                            size_t columns, size_t size, char *to)
{
    enum { BLOCK = 32 };
    for (size_t first = 0; first < rows; first += BLOCK)
        for (size_t column = 0; column < columns; column++)
            for (size_t row = first; row < first + BLOCK && row < rows; row++)
                memcpy(to + (column * rows + row) * size, from + (row * columns + column) * size,
                       size);
}

static void copy_data(const tensor *t, char *out)
{
    const qp_ir_value *value = t->value;
    size_t size = qp_dtype_size(value->dtype);
    size_t columns = is_transposed(t) ? qp_ir_channels(value) : 1, rows = value->count / columns;
    if (value->weights) {
        transpose((const char *)value->weights->codes, rows, columns, 1, out);
    } else if (qp_ir_is_real(value)) {
        transpose(value->data, rows, columns, sizeof(float), out);
    } else {
        for (size_t i = 0; i < value->count; i++) {
            int64_t integer = qp_ir_is_integer(value) ? ((const int64_t *)value->data)[i]
                                                      : (int64_t)((const float *)value->data)[i] +
                                                            value->quantization.zero_point;
            memcpy(out + i * size, &integer, size);
        }
    }
}

/* `t` is NULL for buffer 0, which the schema wants empty. */
static void write_buffer(writer *w, size_t from, const tensor *t)
{
    qp_flat_table buffer = with_links(t != NULL);
    qp_flat_add_table(&w->flat, from, &buffer);
    if (!t)
        return;
    const qp_ir_value *value = t->value;
    bool is_packed = value->weights && value->weights->bits == 4;
    size_t size = is_packed ? (value->count + 1) / 2 : value->count * qp_dtype_size(value->dtype);
    size_t start =
        qp_flat_add_vector(&w->flat, qp_flat_field(&buffer, 0), NULL, size, 1, DATA_ALIGNMENT);
    char *out = w->flat.bytes.items + start;
    char *codes = is_packed ? qp_new_array(w->ctx, char, value->count + 1) : out;
    copy_data(t, codes);
    for (size_t i = 0; is_packed && i < size; i++)
        out[i] = (char)((codes[2 * i] & 0xf) | (codes[2 * i + 1] & 0xf) << 4);
    if (is_packed)
        qp_release(w->ctx, codes, value->count + 1);
    qp_spend(w->ctx, size);
}

/* The buffers of metadata follow those of the tensors. Returns where its bytes, all zeros, lie. */
static char *add_metadata(writer *w, size_t entries, size_t buffers, uint32_t index, qp_str name,
                          size_t size)
{
    qp_flat_table entry = with_links(1 << METADATA_NAME), buffer = with_links(1);
    qp_flat_set(&entry, METADATA_BUFFER, w->buffer_count + index);
    qp_flat_add_table(&w->flat, entries + (size_t)4 * index, &entry);
    qp_flat_add_string(&w->flat, qp_flat_field(&entry, METADATA_NAME), name);
    qp_flat_add_table(&w->flat, buffers + (size_t)4 * (w->buffer_count + index), &buffer);
    size_t start =
        qp_flat_add_vector(&w->flat, qp_flat_field(&buffer, 0), NULL, size, 1, DATA_ALIGNMENT);
    return w->flat.bytes.items + start;
}

static void write_metadata(writer *w, size_t entries, size_t buffers, bool has_plan)
{
    enum { VERSION_SIZE = 16 };
    qp_str version = qp_min_runtime_version(w->file);
    memcpy(add_metadata(w, entries, buffers, 0, QP_STR("min_runtime_version"), VERSION_SIZE),
           version.data, version.size);
    if (!has_plan)
        return;
    size_t count = 0;
    QP_EACH (graph, w->graphs)
        count += graph->tensors.count;
    const int32_t head[MEMORY_PLAN_HEAD] = { 1, 1, (int32_t)count };
    char *plan = add_metadata(w, entries, buffers, 1, QP_STR(MEMORY_PLAN_NAME),
                              sizeof head + count * sizeof *head);
    memcpy(plan, head, sizeof head);
    memset(plan + sizeof head, -1, count * sizeof *head);
}

qp_buffer qp_tflite_write(const qp_ir *file, bool has_plan)
{
    qp_ctx *ctx = file->ctx;
    writer *w = qp_clone(
        ctx, (writer){ ctx, file, { ctx, .bytes = { 0 } }, .buffer_count = 1, .size = 4096 });
    list_subgraphs(w);

    qp_reserve(ctx, &w->flat.bytes, w->size);
    qp_buffer_add(ctx, &w->flat.bytes, QP_STR("\0\0\0\0TFL3"));
    qp_flat_table model =
        with_links(((1 << (MODEL_BUFFERS + 1)) - 1) | 1 << MODEL_METADATA | 1 << MODEL_SIGNATURES);
    qp_flat_set(&model, MODEL_VERSION, SCHEMA_VERSION);
    qp_flat_add_table(&w->flat, 0, &model);
    qp_flat_add_string(&w->flat, qp_flat_field(&model, MODEL_DESCRIPTION),
                       QP_STR("Quantized by quantd."));
    write_signature(w, add_list(w, &model, MODEL_SIGNATURES, 1));
    size_t list = add_list(w, &model, MODEL_CODES, w->codes.count);
    for (size_t i = 0; i < w->codes.count; i++)
        write_code(w, list + 4 * i, w->codes.items[i]);
    list = add_list(w, &model, MODEL_SUBGRAPHS, w->graphs.count);
    for (size_t i = 0; i < w->graphs.count; i++) {
        w->graph = &w->graphs.items[i];
        write_subgraph(w, list + 4 * i);
    }
    write_zero_points(w);
    list = add_list(w, &model, MODEL_BUFFERS, w->buffer_count + 1 + has_plan);
    write_metadata(w, add_list(w, &model, MODEL_METADATA, 1 + has_plan), list, has_plan);
    write_buffer(w, list, NULL);
    QP_EACH (graph, w->graphs)
        QP_EACH (t, graph->tensors)
            if (t->buffer)
                write_buffer(w, list + (size_t)4 * t->buffer, t);
    qp_check_table_count(ctx, w->flat.table_count);
    return w->flat.bytes;
}
