/* The numbers in TensorFlow Lite's schema that the reader and the writer both need. Those of the
 * operators are in lib/device/operators.c. */
#ifndef QP_TFLITE_SCHEMA_H
#define QP_TFLITE_SCHEMA_H

#include "lib/base/types.h"

/* The slots of its tables. */
/* clang-format off */
enum { MODEL_VERSION, MODEL_CODES, MODEL_SUBGRAPHS, MODEL_DESCRIPTION, MODEL_BUFFERS,
       MODEL_METADATA = 6, MODEL_SIGNATURES };
enum { GRAPH_TENSORS, GRAPH_INPUTS, GRAPH_OUTPUTS, GRAPH_OPERATORS, GRAPH_NAME };
enum { TENSOR_SHAPE, TENSOR_TYPE, TENSOR_BUFFER, TENSOR_NAME, TENSOR_QUANTIZATION,
       TENSOR_IS_VARIABLE, TENSOR_SPARSITY, TENSOR_OPEN_SHAPE };
enum { QUANTIZATION_SCALES = 2, QUANTIZATION_ZERO_POINTS, QUANTIZATION_DETAILS_TYPE,
       QUANTIZATION_AXIS = 6 };
enum { SPARSITY_ORDER, SPARSITY_BLOCK_AXES, SPARSITY_LEVELS };
enum { LEVEL_IS_SPARSE, LEVEL_SIZE, LEVEL_SEGMENTS_TYPE, LEVEL_SEGMENTS, LEVEL_INDICES_TYPE,
       LEVEL_INDICES };
enum { BUFFER_DATA, BUFFER_OFFSET, BUFFER_SIZE };
enum { OPERATOR_CODE, OPERATOR_INPUTS, OPERATOR_OUTPUTS, OPERATOR_OPTIONS_TYPE, OPERATOR_OPTIONS,
       OPERATOR_CUSTOM_OPTIONS, OPERATOR_INTERMEDIATES = 8, OPERATOR_SECOND_OPTIONS = 12 };
enum { CODE_DEPRECATED, CODE_CUSTOM_NAME, CODE_VERSION, CODE_BUILTIN };
enum { SIGNATURE_INPUTS, SIGNATURE_OUTPUTS, SIGNATURE_KEY, SIGNATURE_GRAPH = 4 };
enum { HANDLE_CONTAINER, HANDLE_NAME };
enum { BINDING_NAME, BINDING_TENSOR };
enum { METADATA_NAME, METADATA_BUFFER };
/* clang-format on */

enum { SCHEMA_VERSION = 3, RESOURCE_TYPE = 13, INT4_TYPE = 17 };

/* The metadata with Micro's offline memory plan, which is int32: a head with a version, a number
 * that Micro ignores, and the count of all subgraphs' tensors; then each one's offset, or -1. */
#define MEMORY_PLAN_NAME "OfflineMemoryAllocation"
enum { MEMORY_PLAN_HEAD = 3 };

enum { FUSES_NONE, FUSES_RELU, FUSES_RELU_N1_TO_1, FUSES_RELU6, FUSES_TANH };

/* To the schema's TensorType and back. A type that the IR lacks gives QP_NO_TYPE. */
uint8_t qp_tflite_type(qp_dtype dtype);
qp_dtype qp_tflite_dtype(uint64_t type);

/* For messages. */
qp_str qp_tflite_type_name(qp_ctx *ctx, uint8_t type);

#endif
