#include "lib/tensorflow/import/evaluate.h"

#include "lib/ir/rewrite.h"
#include "lib/tensorflow/import/translate.h"

struct qp_evaluator {
    qp_translator *translator;
    const qp_node *node;
    qp_values inputs, results;
};

qp_evaluator *qp_evaluator_new(qp_ctx *ctx)
{
    qp_evaluator *e = qp_new(ctx, qp_evaluator);
    e->translator = qp_translator_new(qp_ir_new(ctx));
    return e;
}

bool qp_evaluator_knows(const qp_evaluator *e, const qp_node *node)
{
    return qp_can_translate(e->translator, node) && !qp_has_trait(node, QP_RANDOM);
}

/* The IR computes every float type as float32, and some ops on integers by way of doubles. */
static bool is_exact_type(qp_dtype dtype)
{
    return dtype == QP_FLOAT32 || (qp_dtype_size(dtype) && !qp_dtype_is_float(dtype));
}

static bool is_exact(const qp_ir_value *value)
{
    for (size_t i = 0; value->data && qp_ir_is_integer(value) && i < value->count; i++)
        if (fabs(qp_ir_get(value, value->data, i)) > 0x1p53)
            return false;
    return value->data != NULL;
}

/* From the IR's layout in memory to TensorFlow's. */
static qp_value export_result(qp_translator *t, qp_ir_value *result, qp_values inputs)
{
    size_t size = qp_dtype_size(result->dtype);
    qp_value value = { result->dtype, result->shape, { result->data, result->count * size } };
    for (size_t i = 0; i < inputs.count; i++)
        if (result->data == t->operands.items[i].value->data &&
            result->dtype == inputs.items[i].dtype) {
            value.data = inputs.items[i].data;
            return value;
        }
    if (size == qp_ir_element_size(result) && result->owns_data) {
        result->owns_data = false;
        return value;
    }
    char *data = qp_alloc_raw(t->ir->ctx, value.data.size);
    for (size_t i = 0; i < result->count; i++)
        if (result->dtype == QP_BOOL)
            data[i] = (char)(((const float *)result->data)[i] != 0);
        else
            memcpy(data + i * size, (char *)result->data + i * qp_ir_element_size(result), size);
    value.data.data = data;
    return value;
}

static void evaluate(qp_ctx *ctx, void *argument)
{
    qp_evaluator *e = argument;
    qp_translator *t = e->translator;
    t->operands.count = 0;
    t->ir->largest_constant = QP_FREE_ELEMENTS;
    QP_EACH (input, e->inputs) {
        t->ir->largest_constant += (size_t)qp_shape_count(&input->shape);
        qp_push(ctx, &t->operands, (qp_operand){ .value = qp_import_constant(t->ir, input) });
        if (!is_exact(t->operands.items[t->operands.count - 1].value))
            return;
    }
    if (qp_translate(t, e->node) || QP_ANY(x, t->results, !x->value || !is_exact(x->value)))
        return;
    QP_EACH (result, t->results)
        qp_push(ctx, &e->results, export_result(t, result->value, e->inputs));
}

qp_values qp_evaluator_run(qp_evaluator *e, const qp_node *node, qp_values inputs)
{
    qp_ir *ir = e->translator->ir;
    e->node = node;
    e->inputs = inputs;
    e->results.count = 0;
    qp_dtype cast_to = qp_attr_type(node, "DstT", QP_NO_TYPE);
    bool is_computable = !cast_to || is_exact_type(cast_to);
    QP_EACH (input, inputs)
        is_computable &= is_exact_type(input->dtype) ||
                         (cast_to == QP_FLOAT32 && qp_dtype_is_float(input->dtype));
    if (is_computable)
        qp_try_unless(ir->ctx, QP_ERR_UNSUPPORTED_GRAPH, evaluate, e);
    qp_ir_prune(ir);
    return e->results;
}
