/* The part of an ONNX model that lies between the inputs and the outputs that the options name. */
#ifndef QP_ONNX_ENDS_H
#define QP_ONNX_ENDS_H

#include "lib/ir/ir.h"
#include "lib/onnx/model.h"
#include "lib/options/options.h"

typedef struct qp_onnx_end {
    qp_str key; /* the name that the caller knows it by */
    qp_str tensor;
    qp_ir_type type; /* of an input, as it was declared or given */
} qp_onnx_end;

typedef QP_VEC(qp_onnx_end) qp_onnx_ends;

typedef struct qp_onnx_part {
    const qp_onnx_model *model;
    qp_onnx_ends inputs, outputs;
    qp_onnx_nodes nodes; /* in an order in which they can run */
} qp_onnx_part;

/* An option names a tensor, or else a node for its first result. The model's own inputs stay if the
 * outputs need them, and with neither option also if they do not. */
qp_onnx_part qp_onnx_choose_part(qp_ctx *ctx, const qp_onnx_model *model,
                                 const qp_options *options);

/* QP_NO_TYPE if it is not a tensor that quantd can compute with. One that the graph says nothing of
 * counts as real numbers of any shape. */
qp_ir_type qp_onnx_type_in(const qp_onnx_graph *graph, qp_str tensor);

#endif
