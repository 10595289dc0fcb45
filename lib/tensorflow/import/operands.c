#include "lib/tensorflow/import/operands.h"

qp_ir_value *qp_in(qp_translator *t, size_t slot)
{
    qp_ir_require(t->ir, slot < t->operands.count && t->operands.items[slot].value,
                  "it lacks an operand");
    return t->operands.items[slot].value;
}

qp_ir_value *qp_in_constant(qp_translator *t, size_t slot)
{
    return qp_ir_require_constant(t->ir, qp_in(t, slot));
}

int64_t qp_in_integer(qp_translator *t, size_t slot)
{
    return qp_ir_read_integer(t->ir, qp_in(t, slot));
}

qp_shape qp_in_list(qp_translator *t, size_t slot)
{
    return qp_ir_read_list(t->ir, qp_in(t, slot));
}

void qp_attr_integers(qp_translator *t, const char *name, int count, int32_t fallback,
                      int32_t *integers)
{
    qp_repeated list = qp_attr_list(t->node, name, QP_ATTR_INT);
    int found = 0;
    for (uint64_t integer; found <= count && qp_repeated_next(&list, &integer); found++)
        if (found < count)
            integers[found] = qp_saturate((int64_t)integer);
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
