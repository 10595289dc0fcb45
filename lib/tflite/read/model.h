/* The subgraphs of a .tflite file, with every index between their tensors and operators checked.
 * Weights and options stay in the file's bytes until they are needed. */
#ifndef QP_TFLITE_READ_MODEL_H
#define QP_TFLITE_READ_MODEL_H

#include "lib/device/operators.h"
#include "lib/tflite/read/flatbuffer.h"
#include "lib/tflite/schema.h"

typedef struct qp_lite_node qp_lite_node;

typedef struct qp_lite_tensor {
    qp_flat_record table;
    /* The converter joins the names of all that it fused with ";". `name` is the first of them,
     * made unique in the model and fit for an option's list. Neither ends with ":0". */
    qp_str name, written_name;
    uint8_t type;   /* the schema's */
    qp_dtype dtype; /* QP_NO_TYPE if the IR lacks it */
    qp_shape shape; /* without its open sizes, which count as they are stored */
    qp_str data;
    bool has_scales;
    const qp_lite_node *producer;
    uint32_t id, id_in_model;
} qp_lite_tensor;

typedef QP_VEC(qp_lite_tensor *) qp_lite_tensors;

/* An operator of a subgraph. It has no name in the file, and goes by that of its first result. */
struct qp_lite_node {
    qp_flat_record table;
    qp_str name, op_name;
    qp_strs names;          /* `name`, and then those of the nodes that were fused into it */
    const qp_operator *row; /* NULL if the operator is unknown */
    qp_ir_code code;
    qp_lite_tensors inputs, outputs; /* an input that is left out is NULL */
    uint32_t id;
};

typedef struct qp_lite_graph {
    QP_VEC(qp_lite_tensor) tensors;
    QP_VEC(qp_lite_node) nodes; /* each comes after those whose results it reads */
    qp_lite_tensors inputs, outputs;
} qp_lite_graph;

typedef struct qp_lite_model {
    qp_flat_file file;
    qp_flat_record root;
    QP_VEC(qp_lite_graph) graphs; /* at least one */
    size_t tensor_count, node_count;
} qp_lite_model;

/* Fails with invalid_model or invalid_graph. */
const qp_lite_model *qp_lite_read(qp_ctx *ctx, qp_str bytes);

/* Fails with unsupported_format if the file's activations are quantized. */
void qp_lite_require_float(qp_ctx *ctx, const qp_lite_model *model);

/* These check an index that `table` holds. */
const qp_lite_graph *qp_lite_graph_at(const qp_lite_model *model, qp_flat_record table,
                                      uint64_t index);
qp_lite_tensor *qp_lite_tensor_at(const qp_lite_graph *graph, qp_flat_record table, uint64_t index);

/* QP_UNKNOWN_SHAPE if the list is too long. */
qp_shape qp_lite_shape(qp_flat_vector sizes);

/* The message for a tensor's name and the name of its type. */
#define QP_LITE_UNKNOWN_TYPE                                                                       \
    "the tensor \"%.*s\" is of the type %s, which quantd cannot compute with"

#endif
