#include "lib/tflite/read/operands.h"

#include "lib/ir/compose/axes.h"
#include "lib/ir/compose/sizes.h"
#include "lib/tflite/read/constants.h"

qp_shape qp_lite_list_at(qp_lite_call *c, size_t slot)
{
    return qp_ir_read_list(c->ir, qp_lite_in(c, slot));
}

int64_t qp_lite_integer_at(qp_lite_call *c, size_t slot)
{
    return qp_ir_read_integer(c->ir, qp_lite_in(c, slot));
}

int qp_lite_axis_at(qp_lite_call *c, size_t slot, int rank)
{
    return qp_ir_resolve_axis(c->ir, qp_lite_integer_at(c, slot), rank);
}

int qp_lite_axis_option(qp_lite_call *c, int rank)
{
    return qp_ir_resolve_axis(c->ir, qp_lite_option(c, QP_FIELD_AXIS), rank);
}

qp_dtype qp_lite_result_type(qp_lite_call *c, size_t index)
{
    qp_ir_require(c->ir, index < c->node->outputs.count, "it has the wrong number of results");
    qp_lite_require_type(c->ir, c->node->outputs.items[index]);
    return c->node->outputs.items[index]->dtype;
}
