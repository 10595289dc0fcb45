/* The syntax of node and tensor names. */
#ifndef QP_TENSORFLOW_GRAPH_NAMES_H
#define QP_TENSORFLOW_GRAPH_NAMES_H

#include "lib/tensorflow/graph/node.h"

/* The name without the separator and the number that end it; with none, the number is 0. */
qp_str qp_name_split_number(qp_str name, char separator, int32_t *number);

/* Splits "node", "node:1" or "^node" into the node's name, which it returns, and a port. */
qp_str qp_name_split(qp_str tensor_name, int32_t *port);

/* "node" for the first output, else "node:1". */
qp_str qp_tensor_name(qp_ctx *ctx, qp_tensor tensor);

/* "node:0" for the first output too, as collections write it; and that as a field of a message. */
qp_str qp_full_tensor_name(qp_ctx *ctx, qp_tensor tensor);
void qp_put_tensor_name(qp_ctx *ctx, qp_buffer *out, uint32_t number, qp_tensor tensor);

/* All after the last slash. */
qp_str qp_name_leaf(qp_str name);

/* All before the last slash; empty if there is none. */
qp_str qp_name_scope(qp_str name);

/* "scope/leaf", or "leaf" in the empty scope. */
qp_str qp_name_in(qp_ctx *ctx, qp_str scope, qp_str leaf);

/* Whether a part of a name is `stem`, or `stem` with a counter such as "_2". */
bool qp_name_counts_from(qp_str part, qp_str stem);

/* Whether a node is under a scope in which TensorFlow puts gradients. */
bool qp_name_is_gradient(qp_str name);

/* "^x" and "x:1" could not be given as inputs: they would mean the node "x". */
static inline bool qp_is_node_name(qp_str name)
{
    int32_t port;
    return name.size && qp_name_split(name, &port).size == name.size;
}

/* No op starts with a space or a control character, which is how containers are told apart. */
static inline bool qp_is_op_name(qp_str name)
{
    return name.size && (unsigned char)name.data[0] > ' ';
}

#endif
