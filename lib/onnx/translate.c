#include "lib/onnx/translate.h"

#include "lib/formats/protobuf/schema.h"
#include "lib/onnx/ops/families.h"
#include "lib/source/unsupported.h"

#include <inttypes.h>

qp_onnx_scope *qp_onnx_open(qp_ir *ir, const qp_onnx_model *model, qp_folder *folder)
{
    static const qp_onnx_row *const families[] = {
        qp_onnx_activation_rows, qp_onnx_arithmetic_rows, qp_onnx_attention_rows,
        qp_onnx_control_rows,    qp_onnx_movement_rows,   qp_onnx_product_rows,
        qp_onnx_quantizer_rows,  qp_onnx_recurrent_rows,  qp_onnx_reduction_rows,
        qp_onnx_resize_rows,     qp_onnx_slice_rows,      qp_onnx_window_rows,
        qp_onnx_box_rows,        qp_onnx_spectrum_rows,   qp_onnx_table_rows,
    };
    qp_onnx_translator *t = qp_new(ir->ctx, qp_onnx_translator);
    *t = (qp_onnx_translator){ .ir = ir, .model = model, .folder = folder };
    for (size_t i = 0; i < QP_LENGTH(families); i++)
        for (const qp_onnx_row *row = families[i]; row->op_name; row++)
            *qp_map_slot(ir->ctx, &t->rows, qp_str_of(row->op_name)) = (void *)row;
    qp_onnx_scope *scope = qp_new(ir->ctx, qp_onnx_scope);
    *scope = (qp_onnx_scope){ t, &model->graph, .opset = model->graph.opset };
    return scope;
}

bool qp_onnx_can_translate(const qp_onnx_translator *t, const qp_onnx_node *node)
{
    return qp_map_get(&t->rows, node->op_name) || qp_map_get(&t->model->functions, node->op_name);
}

/* Values */

static qp_ir_value *stored_tensor(qp_onnx_translator *t, qp_str tensor, qp_str name)
{
    qp_str address =
        qp_intern(t->ir->ctx, (qp_str){ (const char *)&tensor.data, sizeof tensor.data });
    qp_ir_value *constant = qp_map_get(&t->constants, address);
    if (!constant) {
        constant = qp_onnx_tensor(t->ir, tensor, t->folder);
        constant->name = name;
        *qp_map_slot(t->ir->ctx, &t->constants, address) = constant;
    }
    return constant;
}

qp_ir_value *qp_onnx_tensor_attribute(qp_onnx_call *c, const char *name)
{
    const qp_onnx_attribute *found = qp_onnx_find(c, name, QP_ONNX_TENSOR);
    return found ? stored_tensor(c->scope->translator,
                                 qp_wire_bytes(found->bytes, QP_ONNX_TENSOR + 1), c->node->name)
                 : NULL;
}

void qp_onnx_set(qp_onnx_scope *scope, qp_str name, qp_onnx_value value)
{
    qp_ctx *ctx = scope->translator->ir->ctx;
    if (qp_map_get(&scope->values, name))
        return;
    qp_onnx_value *kept = qp_new(ctx, qp_onnx_value);
    *kept = value;
    *qp_map_slot(ctx, &scope->values, name) = kept;
}

qp_onnx_value qp_onnx_get(qp_onnx_scope *scope, qp_str name)
{
    qp_onnx_translator *t = scope->translator;
    for (const qp_onnx_scope *s = scope; s; s = s->outer) {
        const qp_onnx_value *value = qp_map_get(&s->values, name);
        const qp_str *tensor = qp_map_get(&s->graph->initializers, name);
        qp_spend(t->ir->ctx, name.size);
        if (value)
            return *value;
        if (tensor)
            return (qp_onnx_value){ .tensor = qp_view_of(stored_tensor(t, *tensor, name)) };
        const qp_onnx_node *producer = qp_map_get(&s->graph->producers, name);
        if (producer) {
            t->outermost = s->depth ? t->outermost : producer;
            qp_onnx_enter((qp_onnx_scope *)s, producer);
            qp_ir_refuse(
                t->ir,
                qp_format(t->ir->ctx, "its result \"%.*s\" is not supported", QP_SHOW(name)).data);
        }
    }
    qp_fail(t->ir->ctx, QP_ERR_INVALID_GRAPH, QP_ONNX_UNDEFINED, QP_SHOW(name));
}

/* Graphs */

static void count_step(qp_onnx_translator *t)
{
    qp_ctx *ctx = t->ir->ctx;
    qp_spend(ctx, 100);
    if (++t->steps > ctx->limits[QP_LIMIT_NODES])
        qp_fail(ctx, QP_ERR_LIMIT_EXCEEDED,
                "with its loops unrolled and its functions inlined, the model passes the limit of "
                "%" PRIu64 " nodes",
                ctx->limits[QP_LIMIT_NODES]);
}

/* NOLINTNEXTLINE(misc-no-recursion): the nesting limit bounds it */
static qp_onnx_values run_scope(qp_onnx_call *c, qp_onnx_scope *scope, qp_onnx_values inputs)
{
    enum { LEVELS_PER_GRAPH = 3 }; /* a graph lies in an attribute, which lies in a node */
    qp_ctx *ctx = c->ir->ctx;
    const qp_onnx_graph *graph = scope->graph;
    scope->depth = c->scope->depth + 1;
    qp_nesting_check(ctx, LEVELS_PER_GRAPH * scope->depth);
    count_step(scope->translator);
    qp_ir_require(c->ir, inputs.count <= graph->inputs.count,
                  "it has more operands than its graph has inputs");
    for (size_t i = 0; i < graph->inputs.count; i++)
        qp_onnx_set(scope, graph->inputs.items[i],
                    i < inputs.count ? inputs.items[i] : (qp_onnx_value){ 0 });
    QP_EACH (node, graph->order)
        qp_onnx_translate(scope, *node);
    qp_onnx_enter(c->scope, c->node);
    qp_onnx_values outputs = { 0 };
    QP_EACH (name, graph->outputs)
        qp_push(ctx, &outputs, qp_onnx_get(scope, *name));
    return outputs;
}

qp_onnx_values qp_onnx_run_graph(qp_onnx_call *c, const char *attribute, qp_onnx_values inputs)
{
    const qp_onnx_attribute *found = qp_onnx_find(c, attribute, QP_ONNX_GRAPH);
    qp_onnx_require_of(c, attribute, found && found->graph);
    qp_onnx_scope inner = *c->scope;
    inner.graph = found->graph;
    inner.outer = c->scope;
    inner.values = (qp_map){ 0 };
    return run_scope(c, &inner, inputs);
}

/* NOLINTNEXTLINE(misc-no-recursion): the nesting limit bounds it */
static void call_function(qp_onnx_call *c, const qp_onnx_graph *function)
{
    qp_onnx_scope inner = { c->scope->translator,
                            function,
                            .opset = function->opset,
                            .caller = c,
                            .function = function,
                            .prefix = qp_concat(c->ir->ctx, c->ir->provenance.nodes.items[0],
                                                QP_STR("/")) };
    c->results = run_scope(c, &inner, c->operands);
}

/* Nodes */

void qp_onnx_enter(qp_onnx_scope *scope, const qp_onnx_node *node)
{
    qp_onnx_translator *t = scope->translator;
    qp_ctx *ctx = t->ir->ctx;
    const qp_onnx_row *row = qp_map_get(&t->rows, node->op_name);
    qp_str *name = qp_new(ctx, qp_str);
    *name = scope->prefix.size ? qp_concat(ctx, scope->prefix, node->name) : node->name;
    *qp_map_slot(ctx, &t->outermost_nodes, *name) = (void *)t->outermost;
    t->ir->provenance = (qp_ir_provenance){ .nodes = { name, 1, 1 },
                                            .op_name = node->op_name,
                                            .is_layer = row && (row->traits & QP_ONNX_LAYER) };
}

static const qp_onnx_attribute *find_named(qp_ctx *ctx, qp_onnx_attributes attributes, qp_str name)
{
    qp_spend(ctx, attributes.count * name.size);
    QP_EACH (attribute, attributes)
        if (qp_str_equal(attribute->name, name))
            return attribute;
    return NULL;
}

/* A reference that neither the caller nor the function has a value for leaves the attribute out. */
static qp_onnx_attributes resolve_attributes(const qp_onnx_scope *scope, const qp_onnx_node *node)
{
    qp_ctx *ctx = scope->translator->ir->ctx;
    qp_onnx_attributes resolved = { 0 };
    QP_EACH (attribute, node->attributes) {
        const qp_onnx_attribute *found = attribute;
        if (attribute->reference.size && scope->caller) {
            found = find_named(ctx, scope->caller->attributes, attribute->reference);
            found =
                found ? found : find_named(ctx, scope->function->defaults, attribute->reference);
        }
        if (found)
            qp_push(ctx, &resolved,
                    (qp_onnx_attribute){ attribute->name, found->bytes, .graph = found->graph });
    }
    return resolved;
}

static void follow_input_axes(qp_onnx_call *c)
{
    if ((c->row->traits & QP_ONNX_TAKES_IMAGE) && c->operands.count)
        c->scope->translator->images |= c->operands.items[0].input_axes;
    uint64_t by_rank[QP_MAX_RANK + 1] = { 0 };
    QP_EACH (operand, c->operands)
        by_rank[operand->tensor.shape.rank] |= operand->input_axes;
    QP_EACH (result, c->results)
        if (c->row->traits & QP_ONNX_KEEPS_AXES)
            result->input_axes = by_rank[result->tensor.shape.rank];
}

static void apply_row(qp_onnx_call *c)
{
    if (!c->row)
        qp_ir_refuse(c->ir, qp_why_unsupported(c->node->op_name));
    c->is_read = qp_new_array(c->ir->ctx, bool, c->operands.count + c->attributes.count);
    qp_view result = c->row->translate(c);
    if (result.value)
        qp_onnx_give(c, result);
    qp_onnx_require_all_read(c);
    follow_input_axes(c);
}

/* NOLINTNEXTLINE(misc-no-recursion): the nesting limit bounds it */
void qp_onnx_translate(qp_onnx_scope *scope, const qp_onnx_node *node)
{
    qp_onnx_translator *t = scope->translator;
    qp_ctx *ctx = t->ir->ctx;
    count_step(t);
    t->outermost = scope->depth ? t->outermost : node;
    qp_onnx_enter(scope, node);
    qp_onnx_call c = { t->ir,        scope,
                       node,         qp_map_get(&t->rows, node->op_name),
                       scope->opset, .attributes = resolve_attributes(scope, node) };
    qp_reserve(ctx, &c.operands, node->inputs.count);
    QP_EACH (name, node->inputs)
        qp_push(ctx, &c.operands, name->size ? qp_onnx_get(scope, *name) : (qp_onnx_value){ 0 });
    const qp_onnx_graph *function = qp_map_get(&t->model->functions, node->op_name);
    if (function && !c.row)
        call_function(&c, function);
    else
        apply_row(&c);
    for (size_t i = 0; i < c.results.count && i < node->outputs.count; i++)
        qp_onnx_set(scope, node->outputs.items[i], c.results.items[i]);
}
