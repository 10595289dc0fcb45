#include "lib/onnx/tensors.h"

#include "lib/base/wire.h"
#include "lib/ir/compose/constants.h"

#include <inttypes.h>

/* Field numbers. proto/onnx.proto has the messages. */
enum { DIMS = 1, DATA_TYPE, FLOATS = 4, INT32S, INT64S = 7, NAME, RAW_DATA, DOUBLES, UINT64S };
enum { EXTERNAL_DATA = 13, DATA_LOCATION };
enum { TYPE_TENSOR = 1, TENSOR_ELEMENT = 1, TENSOR_SHAPE, SHAPE_DIM = 1, DIM_VALUE = 1 };

qp_onnx_type qp_onnx_type_of(int64_t number)
{
    static const qp_onnx_type types[] = {
        [1] = { QP_FLOAT32, 0 },   [2] = { QP_UINT8, 0 },   [3] = { QP_INT8, 0 },
        [4] = { QP_UINT16, 0 },    [5] = { QP_INT16, 0 },   [6] = { QP_INT32, 0 },
        [7] = { QP_INT64, 0 },     [9] = { QP_BOOL, 0 },    [10] = { QP_FLOAT16, 0 },
        [11] = { QP_FLOAT64, 0 },  [12] = { QP_UINT32, 0 }, [13] = { QP_UINT64, 0 },
        [16] = { QP_BFLOAT16, 0 }, [21] = { QP_UINT8, 4 },  [22] = { QP_INT8, 4 },
        [25] = { QP_UINT8, 2 },    [26] = { QP_INT8, 2 },
    };
    return types[(uint64_t)number < QP_LENGTH(types) ? number : 0];
}

qp_ir_type qp_onnx_declared_type(qp_str type)
{
    qp_str tensor = qp_wire_bytes(type, TYPE_TENSOR);
    qp_onnx_type element = qp_onnx_type_of((int64_t)qp_wire_find(tensor, TENSOR_ELEMENT).value);
    qp_field shape = qp_wire_find(tensor, TENSOR_SHAPE);
    qp_ir_type found = { .dtype = element.bits ? QP_NO_TYPE : element.dtype,
                         .shape.rank = shape.number ? 0 : -1 };
    QP_EACH_FIELD (dim, shape.bytes, SHAPE_DIM) {
        if (found.shape.rank == QP_MAX_RANK)
            return (qp_ir_type){ .dtype = found.dtype, .shape = QP_UNKNOWN_SHAPE };
        /* Tools write an open size as a name, as nothing, as 0 or as -1. */
        int64_t size = (int64_t)qp_wire_find(dim.bytes, DIM_VALUE).value;
        found.shape.dims[found.shape.rank++] = size > 0 ? size : -1;
    }
    return found;
}

static _Noreturn void refuse(qp_ctx *ctx, qp_str tensor, qp_str problem)
{
    qp_fail_with_remedy(ctx, QP_ERR_INVALID_MODEL, QP_ADVICE("Copy or export the model again"),
                        "the tensor \"%.*s\" %s", QP_SHOW(qp_wire_bytes(tensor, NAME)),
                        problem.data);
}

/* External data */

static qp_str external_setting(qp_str tensor, const char *key)
{
    qp_str value = { 0 };
    QP_EACH_FIELD (entry, tensor, EXTERNAL_DATA)
        if (qp_str_is(qp_wire_bytes(entry.bytes, QP_ENTRY_KEY), key))
            value = qp_wire_bytes(entry.bytes, QP_ENTRY_VALUE);
    return value;
}

static uint64_t external_number(qp_ctx *ctx, qp_str tensor, const char *key, uint64_t fallback)
{
    qp_str text = external_setting(tensor, key);
    uint64_t number = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] < '0' || text.data[i] > '9' || number >> 56)
            refuse(ctx, tensor,
                   qp_format(ctx, "has the %s \"%.*s\", which is no number of bytes", key,
                             QP_SHOW(text)));
        number = 10 * number + (uint64_t)(text.data[i] - '0');
    }
    return text.size ? number : fallback;
}

static qp_str external_bytes(qp_ctx *ctx, qp_str tensor, size_t size, qp_folder *folder)
{
    qp_str location = external_setting(tensor, "location");
    const char *problem;
    qp_str file = qp_folder_read(ctx, folder, location, &problem);
    if (!file.data)
        qp_fail_with_remedy(
            ctx, QP_ERR_INVALID_MODEL,
            QP_ADVICE("Keep that file in the model's folder, and send both in one tar or zip "
                      "archive; or export the model with external_data=False"),
            "the model keeps its weights in the file \"%.*s\", which %s", QP_SHOW(location),
            problem);
    uint64_t offset = external_number(ctx, tensor, "offset", 0);
    uint64_t length = external_number(ctx, tensor, "length", size);
    if (offset + length > file.size)
        refuse(ctx, tensor,
               qp_format(ctx, "ends at byte %" PRIu64 " of \"%.*s\", which has only %zu",
                         offset + length, QP_SHOW(location), file.size));
    return (qp_str){ file.data + offset, length };
}

/* Data in the model */

/* The numbers of the type's own field, as raw_data would hold them. */
static qp_str listed_bytes(qp_ctx *ctx, qp_str tensor, qp_dtype dtype)
{
    qp_repeated list = { tensor, INT32S, QP_WIRE_VARINT, { 0 } };
    if (dtype == QP_FLOAT32 || dtype == QP_FLOAT64)
        list.type = dtype == QP_FLOAT32 ? QP_WIRE_FIXED32 : QP_WIRE_FIXED64;
    list.number = dtype == QP_FLOAT32                        ? FLOATS
                  : dtype == QP_FLOAT64                      ? DOUBLES
                  : dtype == QP_INT64                        ? INT64S
                  : dtype == QP_UINT32 || dtype == QP_UINT64 ? UINT64S
                                                             : INT32S;
    qp_buffer bytes = { 0 };
    size_t size = qp_dtype_size(dtype);
    for (uint64_t bits; qp_repeated_next(&list, &bits);)
        qp_buffer_add(ctx, &bytes, (qp_str){ (const char *)&bits, size });
    return qp_buffer_str(&bytes);
}

/* The first integer of a byte is in its lowest bits. */
static qp_ir_value *unpack(qp_ir *ir, qp_onnx_type type, const qp_shape *shape, qp_str bytes)
{
    qp_ir_value *constant = qp_ir_new_constant(ir, type.dtype, shape);
    int levels = 1 << type.bits;
    for (size_t i = 0; i < constant->count; i++) {
        int code = (uint8_t)bytes.data[i * type.bits / 8] >> (i * type.bits % 8) & (levels - 1);
        qp_ir_set(constant, constant->data, i,
                  type.dtype == QP_INT8 && code >= levels / 2 ? code - levels : code);
    }
    constant->trained_bits = type.bits;
    return constant;
}

qp_ir_value *qp_onnx_tensor(qp_ir *ir, qp_str tensor, qp_folder *folder)
{
    qp_ctx *ctx = ir->ctx;
    qp_spend(ctx, tensor.size);
    qp_onnx_type type = qp_onnx_type_of((int64_t)qp_wire_find(tensor, DATA_TYPE).value);
    qp_shape shape = QP_SCALAR_SHAPE;
    qp_repeated dims = { tensor, DIMS, QP_WIRE_VARINT, { 0 } };
    for (uint64_t size; qp_repeated_next(&dims, &size);)
        qp_ir_append_axis(ir, &shape, (int64_t)size);
    size_t count = qp_ir_new_value(ir, type.dtype, &shape)->count;
    size_t size = type.bits ? (count * type.bits + 7) / 8 : count * qp_dtype_size(type.dtype);

    qp_str bytes = qp_wire_bytes(tensor, RAW_DATA);
    if (qp_wire_find(tensor, DATA_LOCATION).value)
        bytes = external_bytes(ctx, tensor, size, folder);
    else if (!bytes.size)
        bytes = listed_bytes(ctx, tensor, type.dtype);
    if (bytes.size != size)
        refuse(ctx, tensor,
               qp_format(ctx, "has %zu bytes of data, and its shape needs %zu", bytes.size, size));
    return type.bits ? unpack(ir, type, &shape, bytes)
                     : qp_ir_stored_constant(ir, type.dtype, &shape, bytes);
}
