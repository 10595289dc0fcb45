#include "lib/tflite/schema.h"

static const qp_dtype dtypes[] = {
    [0] = QP_FLOAT32,  [1] = QP_FLOAT16,  [2] = QP_INT32,   [3] = QP_UINT8,
    [4] = QP_INT64,    [5] = QP_STRING,   [6] = QP_BOOL,    [7] = QP_INT16,
    [9] = QP_INT8,     [10] = QP_FLOAT64, [12] = QP_UINT64, [13] = QP_RESOURCE,
    [14] = QP_VARIANT, [15] = QP_UINT32,  [16] = QP_UINT16, [18] = QP_BFLOAT16,
};

uint8_t qp_tflite_type(qp_dtype dtype)
{
    uint8_t type = 0;
    while (type < QP_LENGTH(dtypes) && dtypes[type] != dtype)
        type++;
    return type;
}

qp_dtype qp_tflite_dtype(uint64_t type)
{
    return type < QP_LENGTH(dtypes) ? dtypes[type] : QP_NO_TYPE;
}

qp_str qp_tflite_type_name(qp_ctx *ctx, uint8_t type)
{
    enum { COMPLEX64 = 8, COMPLEX128 = 11 };
    return qp_tflite_dtype(type) ? qp_str_of(qp_dtype_name(qp_tflite_dtype(type)))
           : type == COMPLEX64   ? QP_STR("complex64")
           : type == COMPLEX128  ? QP_STR("complex128")
           : type == INT4_TYPE   ? QP_STR("int4")
                                 : qp_format(ctx, "number %d", type);
}
