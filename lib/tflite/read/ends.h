/* The part of a .tflite file that the options `signature`, `inputs` and `outputs` choose. */
#ifndef QP_TFLITE_READ_ENDS_H
#define QP_TFLITE_READ_ENDS_H

#include "lib/options/options.h"
#include "lib/tflite/read/model.h"

typedef struct qp_lite_end {
    qp_str key; /* the name that the caller knows it by */
    const qp_lite_tensor *tensor;
    qp_shape shape; /* of an input, as it was declared or given */
} qp_lite_end;

typedef QP_VEC(qp_lite_end) qp_lite_ends;
typedef QP_VEC(const qp_lite_node *) qp_lite_nodes;

typedef struct qp_lite_part {
    const qp_lite_graph *graph;
    qp_lite_ends inputs, outputs;
    bool *is_input;      /* by a tensor's id */
    qp_lite_nodes nodes; /* those that the outputs need, in order */
    qp_map tensors;      /* by their keys and by both of their names */
} qp_lite_part;

/* The ends keep the file's order. Its own inputs stay if the outputs need them, and with neither
 * option also if they do not. */
qp_lite_part qp_lite_choose_part(qp_ctx *ctx, const qp_lite_model *model,
                                 const qp_options *options);

/* NULL if the part's subgraph has none by that name. */
const qp_lite_tensor *qp_lite_find_tensor(const qp_lite_part *part, qp_str name);

#endif
