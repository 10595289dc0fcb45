/* The encoders of categories in the domain ai.onnx.ml, for integer keys. */
#include "lib/onnx/ops/families.h"

#include "lib/ir/compose/indexing/tables.h"
#include "lib/onnx/translate.h"

static qp_view encode_labels(qp_onnx_call *c)
{
    qp_view x = qp_onnx_in(c, 0);
    qp_ir_value *keys = qp_onnx_listed(c, "keys_int64s", QP_ONNX_INTS);
    keys = keys ? keys : qp_onnx_tensor_attribute(c, "keys_tensor");
    qp_ir_value *values = qp_onnx_listed(c, "values_int64s", QP_ONNX_INTS);
    values = values ? values : qp_onnx_listed(c, "values_floats", QP_ONNX_FLOATS);
    values = values ? values : qp_onnx_tensor_attribute(c, "values_tensor");
    qp_ir_require(c->ir, keys && values, "its keys are not integers, or its values are strings");
    double integer = (double)qp_onnx_wide_int(c, "default_int64", -1);
    double real = qp_onnx_float(c, "default_float", 0);
    qp_ir_value *fallback = qp_onnx_tensor_attribute(c, "default_tensor");
    if (!fallback)
        fallback = qp_ir_scalar(c->ir, values->dtype, qp_ir_is_real(values) ? real : integer);
    x.value = qp_ir_look_up_keys(c->ir, x.value, keys, values, fallback);
    return x;
}

/* An unknown category gives zeros, also where `zeros` asks for an error: a file cannot raise one.
 */
static qp_view one_hot(qp_onnx_call *c)
{
    qp_ir *ir = c->ir;
    qp_ir_value *categories = qp_onnx_listed(c, "cats_int64s", QP_ONNX_INTS);
    qp_ir_require(ir, categories, "its categories are strings");
    qp_ir_value *x = qp_ir_cast(ir, qp_view_value(ir, qp_onnx_in(c, 0)), QP_INT64);
    x = qp_ir_binary(ir, QP_IR_EQUAL, qp_ir_insert_axis(ir, x, x->shape.rank), categories);
    return qp_view_of(qp_ir_cast(ir, x, QP_FLOAT32));
}

const qp_onnx_row qp_onnx_table_rows[] = {
    { "ai.onnx.ml.LabelEncoder", encode_labels, .harmless = "default_string" },
    { "ai.onnx.ml.OneHotEncoder", one_hot, .harmless = "zeros" },
    { 0 },
};
