#include "lib/tflite/read/translate.h"

#include "lib/base/wire.h"
#include "lib/formats/protobuf/schema.h"
#include "lib/ir/build.h"
#include "lib/tflite/read/constants.h"
#include "lib/tflite/read/operators/families.h"

#include <inttypes.h>

qp_lite_translator *qp_lite_open(qp_ctx *ctx, const qp_lite_model *model,
                                 const qp_lite_graph *graph)
{
    static const qp_lite_row *const families[] = { qp_lite_arithmetic_rows, qp_lite_control_rows,
                                                   qp_lite_layer_rows, qp_lite_movement_rows };
    qp_lite_translator *t = qp_new(ctx, qp_lite_translator);
    *t = (qp_lite_translator){ qp_ir_new(ctx), model,
                               .constants = qp_new_array(ctx, qp_ir_value *, model->tensor_count),
                               .values = qp_new_array(ctx, qp_ir_value *, graph->tensors.count) };
    for (size_t i = 0; i < QP_LENGTH(families); i++)
        for (const qp_lite_row *row = families[i]; row->op_names; row++)
            for (qp_str rest = qp_str_of(row->op_names), name; qp_str_split(&rest, ',', &name);)
                *qp_map_slot(ctx, &t->rows, name) = (void *)row;
    return t;
}

const qp_lite_row *qp_lite_row_of(const qp_lite_translator *t, const qp_lite_node *node)
{
    return qp_map_get(&t->rows, node->op_name);
}

/* Operands */

qp_ir_value *qp_lite_value(qp_lite_translator *t, const qp_lite_tensor *tensor)
{
    qp_ir_value **constant = &t->constants[tensor->id_in_model];
    if (t->values[tensor->id])
        return t->values[tensor->id];
    if (*constant)
        return *constant;
    qp_ir_require(t->ir, !qp_flat_number(tensor->table, TENSOR_IS_VARIABLE, 1),
                  "it keeps state in a variable tensor");
    if (!tensor->data.size && qp_shape_count(&tensor->shape) != 0 &&
        !qp_flat_has(tensor->table, TENSOR_SPARSITY))
        qp_fail(t->ir->ctx, QP_ERR_INVALID_GRAPH,
                "the tensor \"%.*s\" is no input, has no data, and is not computed",
                QP_SHOW(tensor->name));
    return *constant = qp_lite_constant(t->ir, tensor);
}

qp_ir_value *qp_lite_optional(qp_lite_call *c, size_t slot)
{
    const qp_lite_tensor *tensor =
        slot < c->node->inputs.count ? c->node->inputs.items[slot] : NULL;
    c->operands_read = slot < c->operands_read ? c->operands_read : slot + 1;
    return tensor ? qp_lite_value(c->translator, tensor) : NULL;
}

qp_ir_value *qp_lite_in(qp_lite_call *c, size_t slot)
{
    qp_ir_value *value = qp_lite_optional(c, slot);
    qp_ir_require(c->ir, value, "it lacks an operand");
    return value;
}

qp_ir_values qp_lite_operands(qp_lite_call *c, size_t first)
{
    qp_ir_values operands = { 0 };
    for (size_t slot = first; slot < c->node->inputs.count; slot++)
        qp_push(c->ir->ctx, &operands, qp_lite_in(c, slot));
    return operands;
}

/* Options */

/* The fields of one byte, by their names in the schema. All others take four. */
static const char *const small_fields[QP_FIELD_COUNT] = {
    [QP_FIELD_ACTIVATION] = "fused_activation_function",
    [QP_FIELD_RESULT_TYPE] = "output_type",
    [QP_FIELD_PADDING] = "padding",
    [QP_FIELD_KEEPS_AXES] = "keep_num_dims",
    [QP_FIELD_WEIGHTS_FORMAT] = "weights_format",
    [QP_FIELD_TRANSPOSES_LEFT] = "adj_x",
    [QP_FIELD_TRANSPOSES_RIGHT] = "adj_y",
    [QP_FIELD_ALIGN_CORNERS] = "align_corners",
    [QP_FIELD_HALF_PIXELS] = "half_pixel_centers",
    [QP_FIELD_BY_TANH] = "approximate",
    [QP_FIELD_KEEPS_REDUCED] = "keep_dims",
    [QP_FIELD_REPEATS_EDGE] = "mode",
    [QP_FIELD_ENDS_ARE_LENGTHS] = "offset",
    [QP_FIELD_EXCLUSIVE] = "exclusive",
    [QP_FIELD_REVERSE] = "reverse",
};

static qp_option_field field_in(const qp_operator *row, int slot)
{
    size_t index = (size_t)slot, written = strnlen((const char *)row->options, sizeof row->options);
    return index < written                                 ? row->options[index]
           : index - written < sizeof row->further_options ? row->further_options[index - written]
                                                           : QP_FIELD_NONE;
}

/* One past the table's last slot if the operator lacks the field. */
static int slot_of(qp_lite_call *c, qp_option_field field)
{
    c->is_option_read[field] = true;
    for (int slot = 0; field_in(c->node->row, slot); slot++)
        if (field_in(c->node->row, slot) == field)
            return slot;
    return c->options.slot_count;
}

int32_t qp_lite_option(qp_lite_call *c, qp_option_field field)
{
    int slot = slot_of(c, field);
    if (!qp_flat_has(c->options, slot))
        return field == QP_FIELD_DILATION_X || field == QP_FIELD_DILATION_Y ||
               field == QP_FIELD_DILATION_Z;
    return (int32_t)qp_flat_number(c->options, slot, small_fields[field] ? 1 : 4);
}

float qp_lite_real_option(qp_lite_call *c, qp_option_field field)
{
    return qp_float_of_bits((uint32_t)qp_lite_option(c, field));
}

qp_shape qp_lite_list_option(qp_lite_call *c, qp_option_field field)
{
    qp_shape list = qp_lite_shape(qp_flat_list(c->options, slot_of(c, field), 4));
    qp_ir_require(c->ir, list.rank >= 0, "a tensor has more than 8 axes");
    return list;
}

static int32_t choice(qp_lite_call *c, qp_option_field field, int32_t last)
{
    int32_t value = qp_lite_option(c, field);
    if (value > last)
        qp_ir_refuse(c->ir,
                     qp_format(c->ir->ctx, "its option %s is %" PRId32 ", which is not supported",
                               small_fields[field], value)
                         .data);
    return value;
}

bool qp_lite_flag(qp_lite_call *c, qp_option_field field)
{
    return choice(c, field, 1);
}

/* The runtime takes options of another type than the operator's as none at all. */
static qp_flat_record find_options(qp_ir *ir, const qp_lite_node *node)
{
    uint64_t type = qp_flat_number(node->table, OPERATOR_OPTIONS_TYPE, 1);
    qp_ir_require(ir, !type || !node->row->options_type || type == node->row->options_type,
                  "it has the options of another operator");
    return qp_flat_child(node->table, type ? OPERATOR_OPTIONS : OPERATOR_SECOND_OPTIONS);
}

static void require_all_read(qp_lite_call *c)
{
    qp_ir_require(c->ir, c->operands_read >= c->node->inputs.count,
                  "it has more operands than that operator takes");
    for (int slot = 0; slot < c->options.slot_count; slot++) {
        qp_option_field field = field_in(c->node->row, slot);
        if (field == QP_FIELD_UNUSED || c->is_option_read[field] || !qp_flat_has(c->options, slot))
            continue;
        if (!small_fields[field])
            qp_ir_refuse(
                c->ir,
                qp_format(c->ir->ctx, "field %d of its options is not supported", slot).data);
        choice(c, field, 0);
    }
}

/* Nodes and subgraphs */

static void enter(qp_lite_translator *t, const qp_lite_node *node)
{
    qp_ctx *ctx = t->ir->ctx;
    const qp_lite_row *row = qp_lite_row_of(t, node);
    t->outermost = t->depth ? t->outermost : node;
    *qp_map_slot(ctx, &t->outermost_nodes, node->name) = (void *)t->outermost;
    t->ir->provenance =
        (qp_ir_provenance){ .nodes = { node->names.items, node->names.count, node->names.count },
                            .op_name = node->op_name,
                            .is_layer = row && row->is_layer };
    qp_spend(ctx, 100 + node->name.size + node->inputs.count);
    if (++t->steps > ctx->limits[QP_LIMIT_NODES])
        qp_fail(ctx, QP_ERR_LIMIT_EXCEEDED,
                "with its loops unrolled, the model passes the limit of %" PRIu64 " nodes",
                ctx->limits[QP_LIMIT_NODES]);
}

static qp_ir_value *activate(qp_lite_call *c, qp_ir_value *x)
{
    static const qp_interval bounds[] = {
        [FUSES_RELU] = { 0, INFINITY }, [FUSES_RELU_N1_TO_1] = { -1, 1 }, [FUSES_RELU6] = { 0, 6 }
    };
    int32_t activation = choice(c, QP_FIELD_ACTIVATION, FUSES_RELU6);
    return activation ? qp_ir_clamp(c->ir, x, bounds[activation]) : x;
}

/* A tensor that is an input already keeps its value. */
static void set_result(qp_lite_translator *t, const qp_lite_tensor *tensor, qp_ir_value *value)
{
    bool is_real = tensor->has_scales || qp_dtype_is_float(tensor->dtype);
    bool is_handle = tensor->type == RESOURCE_TYPE;
    if (!tensor->has_scales && !is_handle)
        qp_lite_require_type(t->ir, tensor);
    qp_ir_require(t->ir,
                  value->dtype == (is_real     ? QP_FLOAT32
                                   : is_handle ? QP_INT32
                                               : tensor->dtype),
                  "its result is not of the type that the file declares");
    t->values[tensor->id] = t->values[tensor->id] ? t->values[tensor->id] : value;
}

/* NOLINTNEXTLINE(misc-no-recursion): the nesting limit bounds it */
void qp_lite_translate(qp_lite_translator *t, const qp_lite_node *node)
{
    const qp_lite_row *row = qp_lite_row_of(t, node);
    enter(t, node);
    qp_ir_require(t->ir, row, QP_LITE_UNKNOWN_OPERATOR);
    qp_ir_require(t->ir, node->outputs.count || qp_ir_table[node->code].traits & QP_IR_HAS_EFFECT,
                  "it has no result");
    qp_lite_call c = { t->ir,        t,
                       node,         row->code ? row->code : node->code,
                       row->variant, .options = find_options(t->ir, node) };
    qp_ir_value *result = row->translate(&c);
    if (result)
        qp_push(t->ir->ctx, &c.results, activate(&c, result));
    require_all_read(&c);
    qp_ir_require(t->ir, c.results.count == node->outputs.count,
                  "it has the wrong number of results");
    for (size_t i = 0; i < c.results.count; i++)
        set_result(t, node->outputs.items[i], c.results.items[i]);
}

/* NOLINTNEXTLINE(misc-no-recursion): the nesting limit bounds it */
qp_ir_values qp_lite_call_graph(qp_lite_call *c, qp_option_field field, qp_ir_values inputs)
{
    enum { LEVELS_PER_GRAPH = 3 }; /* as in the formats that nest their graphs */
    qp_lite_translator *t = c->translator;
    qp_ctx *ctx = c->ir->ctx;
    const qp_lite_graph *graph =
        qp_lite_graph_at(t->model, c->node->table, (uint64_t)qp_lite_option(c, field));
    qp_ir_require(c->ir, inputs.count == graph->inputs.count,
                  "its operands are not the inputs of its subgraph");
    qp_nesting_check(ctx, LEVELS_PER_GRAPH * ++t->depth);
    qp_spend(ctx, graph->tensors.count);
    qp_ir_value **outer = t->values;
    t->values = qp_new_array(ctx, qp_ir_value *, graph->tensors.count);
    for (size_t i = 0; i < inputs.count; i++)
        t->values[graph->inputs.items[i]->id] = inputs.items[i];
    QP_EACH (node, graph->nodes)
        qp_lite_translate(t, node);
    t->depth--;
    enter(t, c->node);
    qp_ir_values outputs = { 0 };
    QP_EACH (output, graph->outputs)
        qp_push(ctx, &outputs, qp_lite_value(t, *output));
    t->values = outer;
    return outputs;
}
