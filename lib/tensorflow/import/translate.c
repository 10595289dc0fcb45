#include "lib/tensorflow/import/translate.h"

#include "lib/source/unsupported.h"
#include "lib/tensorflow/import/ops/families.h"
#include "lib/tensorflow/import/ops/processing/spectra.h"

qp_ir_value *qp_import_constant(qp_ir *ir, const qp_value *value)
{
    return qp_ir_stored_constant(ir, value->dtype, &value->shape, value->data);
}

static qp_ir_value *constant(qp_translator *t)
{
    qp_value value = qp_constant_describe(t->node);
    if (t->needs_shapes_only && qp_shape_count(&value.shape) > QP_LARGEST_SHAPE_OPERAND)
        return qp_ir_new_value(t->ir, value.dtype, &value.shape);
    qp_ir_require(t->ir, qp_dtype_size(value.dtype),
                  "it holds strings or another type that quantd cannot compute with");
    qp_ir_require(t->ir, qp_constant_value(t->ir->ctx, t->node, &value), "its value is malformed");
    return qp_import_constant(t->ir, &value);
}

/* Random numbers have a shape, but no values. */
static qp_ir_value *noise(qp_translator *t)
{
    qp_shape shape = qp_in_list(t, 0);
    qp_ir_require(t->ir, t->needs_shapes_only, QP_DRAWS_NUMBERS);
    return qp_ir_new_value(t->ir, qp_attr_type(t->node, "dtype", QP_FLOAT32), &shape);
}

static const qp_translation constants_and_noise[] = {
    { "Const", constant, 0, 0 },
    { "RandomUniform", noise, 0, 0 },
    { "RandomStandardNormal", noise, 0, 0 },
    { "TruncatedNormal", noise, 0, 0 },
    { "StatelessRandomUniformV2", noise, 0, 0 },
    { "StatelessRandomNormalV2", noise, 0, 0 },
    { 0 },
};

static void add_families(qp_translator *t, const qp_translation *const *families, size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (const qp_translation *row = families[i]; row->op_name; row++)
            *qp_map_slot(t->ir->ctx, &t->rows, qp_str_of(row->op_name)) = (void *)row;
}

qp_translator *qp_translator_new(qp_ir *ir)
{
    static const qp_translation *const families[] = {
        constants_and_noise,       qp_arithmetic_translations, qp_convolution_translations,
        qp_image_translations,     qp_index_translations,      qp_list_translations,
        qp_matrix_translations,    qp_movement_translations,   qp_quantizer_translations,
        qp_reduction_translations, qp_resize_translations,     qp_slice_translations,
    };
    qp_translator *t = qp_new(ir->ctx, qp_translator);
    t->ir = ir;
    qp_map_reserve(ir->ctx, &t->rows, 200);
    add_families(t, families, QP_LENGTH(families));
    return t;
}

qp_translator *qp_translator_for_import(qp_ir *ir)
{
    static const qp_translation *const families[] = {
        qp_angle_translations,   qp_box_translations,      qp_cell_translations,
        qp_scatter_translations, qp_spectrum_translations, qp_table_translations,
    };
    qp_translator *t = qp_translator_new(ir);
    add_families(t, families, QP_LENGTH(families));
    return t;
}

/* The ops of lookup tables have rows, but not for these. */
static bool works_on_strings(const qp_node *node)
{
    static const char *const attributes[] = { "Tin", "Tout", "key_dtype", "value_dtype" };
    for (size_t i = 0; node->op == QP_OP_UNKNOWN && i < QP_LENGTH(attributes); i++)
        if (qp_attr_type(node, attributes[i], QP_NO_TYPE) == QP_STRING)
            return true;
    return false;
}

static const qp_translation *row_of(const qp_translator *t, const qp_node *node)
{
    return works_on_strings(node) ? NULL : qp_map_get(&t->rows, node->op_name);
}

bool qp_can_translate(const qp_translator *t, const qp_node *node)
{
    return row_of(t, node) != NULL;
}

void qp_translator_enter(qp_translator *t, const qp_node *node)
{
    t->node = node;
    t->ir->provenance = (qp_ir_provenance){ .nodes = { (qp_str *)&node->name, 1, 1 },
                                            .op_name = node->op_name,
                                            .label = qp_info(node)->label,
                                            .is_layer = qp_role_of(node) == QP_ROLE_LAYER };
}

static void translate(qp_ctx *ctx, void *argument)
{
    (void)ctx;
    qp_translator *t = argument;
    t->row = row_of(t, t->node);
    if (!t->row)
        qp_ir_refuse(t->ir, works_on_strings(t->node) ? QP_WORKS_ON_STRINGS
                                                      : qp_why_unsupported(t->node->op_name));
    qp_ir_value *result = qp_translate_on_complex(t) ? NULL : t->row->translate(t);
    if (result)
        qp_give(t, result);
}

const qp_import_error *qp_import_error_at(qp_ctx *ctx, const qp_node *node, const char *message)
{
    return qp_clone(ctx, (qp_import_error){ node, qp_concat(ctx, qp_str_of(message)) });
}

const qp_import_error *qp_translate(qp_translator *t, const qp_node *node)
{
    qp_ctx *ctx = t->ir->ctx;
    qp_translator_enter(t, node);
    t->results.count = 0;
    return qp_try_unless(ctx, QP_ERR_UNSUPPORTED_GRAPH, translate, t)
               ? NULL
               : qp_import_error_at(ctx, node, ctx->error.message);
}
