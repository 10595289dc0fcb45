#include "lib/tensorflow/graph/ops.h"

const qp_op_info qp_op_table[QP_OP_COUNT] = {
    [QP_OP_UNKNOWN] = { .role = QP_ROLE_FLOAT, .operands = QP_ALL },
#define OP(id, op_name, op_role, op_operands, op_arity, ...)                                       \
    [QP_OP_##id] = { .name = QP_STR_INIT(op_name),                                                 \
                     .role = QP_ROLE_##op_role,                                                    \
                     .operands = (op_operands),                                                    \
                     .arity = (op_arity),                                                          \
                     .traits = __VA_ARGS__ },
#include "lib/tensorflow/graph/op_table.h"
#undef OP
};

bool qp_op_is_optimizer(qp_str op_name)
{
    return qp_str_starts(op_name, QP_STR("Apply")) ||
           qp_str_starts(op_name, QP_STR("ResourceApply")) ||
           qp_str_contains(op_name, QP_STR("SparseApply"));
}

bool qp_op_is_gradient(qp_str op_name)
{
    /* FusedBatchNormGradV3 and its like carry a version. */
    if (op_name.size > 2 && op_name.data[op_name.size - 2] == 'V')
        op_name.size -= 2;
    return qp_str_ends(op_name, QP_STR("Grad")) || qp_str_ends(op_name, QP_STR("BackpropFilter"));
}
