#include "lib/ir/compose/sizes.h"

qp_ir_value *qp_ir_require_constant(qp_ir *ir, qp_ir_value *x)
{
    qp_ir_require(ir, x->data,
                  "an operand that must be constant, such as a size or an axis, depends on the "
                  "values of the inputs");
    return x;
}

static const int64_t *integers_of(qp_ir *ir, qp_ir_value *x, size_t least, size_t most)
{
    qp_ir_require_constant(ir, x);
    qp_ir_require(ir, qp_ir_is_integer(x) && x->count >= least && x->count <= most,
                  "an operand that gives sizes or axes has the wrong type or length");
    return x->data;
}

int64_t qp_ir_read_integer(qp_ir *ir, qp_ir_value *x)
{
    return *integers_of(ir, x, 1, 1);
}

qp_shape qp_ir_read_list(qp_ir *ir, qp_ir_value *x)
{
    const int64_t *integers = integers_of(ir, x, 0, QP_MAX_RANK);
    qp_shape list = { .rank = (int)x->count };
    for (int i = 0; i < list.rank; i++)
        list.dims[i] = qp_saturate(integers[i]);
    return list;
}

void qp_ir_read_pairs(qp_ir *ir, qp_ir_value *x, int rows, int32_t *first, int32_t *second)
{
    const int64_t *integers = integers_of(ir, x, 2 * (size_t)rows, 2 * (size_t)rows);
    for (int i = 0; i < rows; i++, integers += 2) {
        first[i] = qp_saturate(integers[0]);
        second[i] = qp_saturate(integers[1]);
    }
}

uint32_t qp_ir_read_axes(qp_ir *ir, qp_ir_value *x, int rank)
{
    qp_shape list = qp_ir_read_list(ir, x);
    uint32_t axes = 0;
    for (int i = 0; i < list.rank; i++)
        axes |= 1U << qp_ir_resolve_axis(ir, list.dims[i], rank);
    return axes;
}

double qp_ir_read_number(qp_ir *ir, qp_ir_value *x)
{
    double number = 0;
    qp_ir_require(ir, qp_ir_is_scalar(qp_ir_require_constant(ir, x), &number),
                  "an operand that must be a single number is not");
    return number;
}
