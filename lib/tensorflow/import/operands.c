#include "lib/tensorflow/import/operands.h"

qp_ir_value *qp_in(qp_translator *t, size_t slot)
{
    qp_ir_require(t->ir, slot < t->operands.count && t->operands.items[slot].value,
                  "it lacks an operand");
    return t->operands.items[slot].value;
}

qp_ir_value *qp_in_constant(qp_translator *t, size_t slot)
{
    qp_ir_value *value = qp_in(t, slot);
    qp_ir_require(t->ir, value->data,
                  "an operand that must be constant, such as a size or an axis, depends on the "
                  "values of the inputs");
    return value;
}

static const int64_t *integers_of(qp_translator *t, size_t slot, size_t least, size_t most)
{
    const qp_ir_value *value = qp_in_constant(t, slot);
    qp_ir_require(t->ir, qp_ir_is_integer(value) && value->count >= least && value->count <= most,
                  "an operand that gives sizes or axes has the wrong type or length");
    return value->data;
}

int64_t qp_in_integer(qp_translator *t, size_t slot)
{
    return *integers_of(t, slot, 1, 1);
}

static int32_t saturate(int64_t integer)
{
    return integer < -INT32_MAX ? -INT32_MAX : integer > INT32_MAX ? INT32_MAX : (int32_t)integer;
}

qp_shape qp_in_list(qp_translator *t, size_t slot)
{
    const int64_t *integers = integers_of(t, slot, 0, QP_MAX_RANK);
    qp_shape list = { .rank = (int)qp_in(t, slot)->count };
    for (int i = 0; i < list.rank; i++)
        list.dims[i] = saturate(integers[i]);
    return list;
}

void qp_in_pairs(qp_translator *t, size_t slot, int rows, int32_t *first, int32_t *second)
{
    const int64_t *integers = integers_of(t, slot, 2 * (size_t)rows, 2 * (size_t)rows);
    for (int i = 0; i < rows; i++, integers += 2) {
        first[i] = saturate(integers[0]);
        second[i] = saturate(integers[1]);
    }
}

uint32_t qp_in_axes(qp_translator *t, size_t slot, int rank)
{
    qp_shape list = qp_in_list(t, slot);
    uint32_t axes = 0;
    for (int i = 0; i < list.rank; i++)
        axes |= 1U << qp_ir_resolve_axis(t->ir, list.dims[i], rank);
    return axes;
}

void qp_attr_integers(qp_translator *t, const char *name, int count, int32_t fallback,
                      int32_t *integers)
{
    qp_repeated list = qp_attr_list(t->node, name, QP_ATTR_INT);
    int found = 0;
    for (uint64_t integer; found <= count && qp_repeated_next(&list, &integer); found++)
        if (found < count)
            integers[found] = saturate((int64_t)integer);
    qp_ir_require(t->ir, found == 0 || found == count,
                  "one of its attributes has the wrong length");
    for (; found < count; found++)
        integers[found] = fallback;
}

bool qp_is_channels_first(const qp_translator *t)
{
    return qp_str_starts(qp_attr_string(t->node, "data_format"), QP_STR("NC"));
}

void qp_give(qp_translator *t, qp_ir_value *result)
{
    qp_push(t->ir->ctx, &t->results, (qp_operand){ .value = result });
}
