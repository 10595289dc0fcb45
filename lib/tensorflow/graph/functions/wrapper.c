#include "lib/tensorflow/graph/functions/wrapper.h"

#include <stdlib.h>

const qp_node_def *qp_wrapper_call(const qp_function *wrapper)
{
    QP_EACH (node, wrapper->nodes)
        if (qp_str_ends(node->op_name, QP_STR("PartitionedCall")))
            return node;
    return NULL;
}

size_t qp_wrapper_operand(const qp_function *wrapper, const qp_node_def *call, size_t argument)
{
    for (size_t i = 0; argument < wrapper->arguments.count && i < call->inputs.count; i++)
        if (qp_str_equal(call->inputs.items[i], wrapper->arguments.items[argument].name))
            return i;
    return QP_NO_POSITION;
}

/* The wrapper returns each result through an Identity, whose input is "CALL:output:POSITION". */
size_t qp_wrapper_result(qp_ctx *ctx, const qp_function *wrapper, size_t result)
{
    qp_str source =
               result < wrapper->results.count ? wrapper->results.items[result].source : QP_STR(""),
           name = QP_STR("");
    qp_str_split(&source, ':', &name);
    QP_EACH (node, wrapper->nodes)
        if (qp_str_equal(node->name, name) && node->inputs.count) {
            const char *colon = strrchr(qp_concat(ctx, node->inputs.items[0]).data, ':');
            return colon ? strtoul(colon + 1, NULL, 10) : QP_NO_POSITION;
        }
    return QP_NO_POSITION;
}
