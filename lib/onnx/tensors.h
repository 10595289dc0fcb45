/* ONNX's types and tensors, whose data may lie in a file beside the model. */
#ifndef QP_ONNX_TENSORS_H
#define QP_ONNX_TENSORS_H

#include "lib/formats/archive/folder.h"
#include "lib/ir/ir.h"

typedef struct qp_onnx_type {
    qp_dtype dtype; /* QP_NO_TYPE for one that quantd cannot compute with */
    uint8_t bits;   /* of an integer that is narrower than its dtype; else 0 */
} qp_onnx_type;

/* For a number of TensorProto.DataType. */
qp_onnx_type qp_onnx_type_of(int64_t number);

/* What a TypeProto says. The type is QP_NO_TYPE unless it is a tensor's. */
qp_ir_type qp_onnx_declared_type(qp_str type);

/* The constant for a TensorProto. An integer of fewer than 8 bits has them as its trained_bits.
 * Fails with invalid_model if the data is missing, does not fit the shape, or is said to lie
 * outside the model's folder. */
qp_ir_value *qp_onnx_tensor(qp_ir *ir, qp_str tensor, qp_folder *folder);

#endif
