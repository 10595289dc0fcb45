/* The inverse trigonometric functions, and the hyperbolic ones. */
#include "lib/ir/compose/signals/angles.h"
#include "lib/tensorflow/import/ops/families.h"

static qp_ir_value *function(qp_translator *t)
{
    return qp_ir_angle_function(t->ir, (qp_angle_function)t->row->variant, qp_in(t, 0));
}

static qp_ir_value *angle_of_point(qp_translator *t)
{
    return qp_ir_atan2(t->ir, qp_in(t, 0), qp_in(t, 1));
}

const qp_translation qp_angle_translations[] = {
    { "Asin", function, 0, QP_ASIN },
    { "Acos", function, 0, QP_ACOS },
    { "Atan2", angle_of_point, 0, 0 },
    { "Sinh", function, 0, QP_SINH },
    { "Cosh", function, 0, QP_COSH },
    { "Asinh", function, 0, QP_ASINH },
    { "Acosh", function, 0, QP_ACOSH },
    { "Atanh", function, 0, QP_ATANH },
    { 0 },
};
