/* The name by which options and reports know a node.
 *
 * A node of a PyTorch submodule has that module's name, as named_modules() gives it, for its scope:
 * "layer1.0.conv1/Conv". Any other has the name that the file gives it, or else that of its
 * first result. */
#ifndef QP_ONNX_NODE_NAMES_H
#define QP_ONNX_NODE_NAMES_H

#include "lib/base/context.h"

/* The TorchScript exporter writes the module into the node's name: "/layer1/layer1.0/conv1/Conv".
 * The dynamo exporter lists it in the metadata, which is `scopes`: "['', 'layer1', 'layer1.0',
 * 'add']". Some releases lose that where they fold a batch norm into a layer, whose second operand,
 * `weights`, then still tells: "layer1.0.conv1.weight". */
qp_str qp_onnx_node_name(qp_ctx *ctx, qp_str written, qp_str scopes, qp_str weights);

#endif
