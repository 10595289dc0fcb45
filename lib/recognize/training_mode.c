#include "lib/recognize/training_mode.h"

bool qp_is_training_op(const qp_node *node)
{
    if (qp_role_of(node) == QP_ROLE_BATCH_NORM)
        return qp_attr_bool(node, "is_training", true);
    if (node->op == QP_OP_MEAN)
        return node->inputs[0].node->op == QP_OP_SQUARED_DIFFERENCE;
    return node->op == QP_OP_RANDOM_UNIFORM || node->op == QP_OP_STATELESS_UNIFORM;
}
