#include "lib/tensorflow/recognize/training_mode.h"

#include "lib/tensorflow/recognize/moments.h"

bool qp_is_training_op(const qp_node *node)
{
    if (qp_role_of(node) == QP_ROLE_BATCH_NORM)
        return qp_attr_bool(node, "is_training", true);
    return qp_is_variance(node) || qp_is(node, QP_OP_RANDOM_UNIFORM);
}
