#include "lib/ir/compose/constants.h"

#include "lib/base/wire.h"
#include "lib/kernels/elements.h"

qp_ir_value *qp_ir_stored_constant(qp_ir *ir, qp_dtype dtype, const qp_shape *shape, qp_str bytes)
{
    qp_ir_value *constant = qp_ir_new_value(ir, dtype, shape);
    size_t size = qp_dtype_size(dtype);
    bool is_native = dtype == QP_FLOAT32 || dtype == QP_INT64;
    if (is_native && constant->count && (uintptr_t)bytes.data % size == 0) {
        constant->data = (void *)bytes.data;
        return constant;
    }
    qp_ir_allocate(ir, constant);
    if (is_native && constant->count)
        memcpy(constant->data, bytes.data, bytes.size);
    for (size_t i = 0; !is_native && i < constant->count; i++)
        qp_ir_set(constant, constant->data, i,
                  qp_element_value(dtype, qp_little_endian(bytes.data + i * size, size)));
    return constant;
}

qp_ir_value *qp_ir_list(qp_ir *ir, qp_dtype dtype, const int64_t *integers, size_t count)
{
    qp_ir_value *list = qp_ir_new_constant(ir, dtype, &QP_VECTOR_SHAPE(count));
    for (size_t i = 0; i < count; i++)
        qp_ir_set(list, list->data, i, (double)integers[i]);
    return list;
}

qp_ir_value *qp_ir_sequence(qp_ir *ir, qp_dtype dtype, double start, double step, double count)
{
    qp_ir_require(ir, count >= 0 && count <= INT32_MAX, "its length is negative or too large");
    qp_ir_value *numbers = qp_ir_new_constant(ir, dtype, &QP_VECTOR_SHAPE(count));
    for (size_t i = 0; i < numbers->count; i++)
        qp_ir_set(numbers, numbers->data, i, start + step * (double)i);
    return numbers;
}

qp_ir_value *qp_ir_range(qp_ir *ir, qp_dtype dtype, double start, double limit, double step)
{
    double count = (limit - start) / step;
    return qp_ir_sequence(ir, dtype, start, step, ceil(dtype == QP_FLOAT32 ? (float)count : count));
}

qp_ir_value *qp_ir_band(qp_ir *ir, int64_t rows, int64_t columns, int64_t lowest, int64_t highest)
{
    qp_ir_value *mask = qp_ir_new_constant(ir, QP_BOOL, QP_SHAPE(rows, columns));
    for (int64_t i = 0; i < rows * columns; i++) {
        int64_t offset = i % columns - i / columns;
        qp_ir_set(mask, mask->data, (size_t)i, offset >= lowest && offset <= highest);
    }
    return mask;
}
