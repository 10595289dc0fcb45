#include "lib/kernels/elements.h"

#include "lib/base/wire.h"

#include <math.h>

static bool is_signed(qp_dtype dtype)
{
    return dtype == QP_INT8 || dtype == QP_INT16 || dtype == QP_INT32 || dtype == QP_INT64;
}

static double half_value(uint64_t bits)
{
    int exponent = (int)(bits >> 10 & 0x1f);
    double fraction = (double)(bits & 0x3ff);
    double magnitude = exponent == 0x1f ? (fraction ? NAN : INFINITY)
                       : exponent       ? (fraction + 0x400) * 0x1p-25 * (1 << exponent)
                                        : fraction * 0x1p-24;
    return bits & 0x8000 ? -magnitude : magnitude;
}

double qp_element_value(qp_dtype dtype, uint64_t bits)
{
    double wide;
    switch (dtype) {
    case QP_FLOAT32:
        return qp_float_of_bits(bits);
    case QP_FLOAT64:
        memcpy(&wide, &bits, sizeof wide);
        return wide;
    case QP_FLOAT16:
        return half_value(bits);
    case QP_BFLOAT16:
        return qp_float_of_bits(bits << 16);
    case QP_BOOL:
        return bits != 0;
    default:
        break;
    }
    size_t unused = 64 - 8 * qp_dtype_size(dtype);
    if (unused == 64)
        return NAN;
    return is_signed(dtype) ? (double)((int64_t)(bits << unused) >> unused) : (double)bits;
}

#define READ(type)                                                                                 \
    for (size_t i = 0; i < count; i++) {                                                           \
        type element;                                                                              \
        memcpy(&element, from + i * step * sizeof element, sizeof element);                        \
        out[i] = (double)element;                                                                  \
    }                                                                                              \
    return true

/* False for a type that is rare, or that the processor lacks. */
__attribute__((always_inline)) static inline bool
read_usual(qp_dtype dtype, const char *from, size_t step, size_t count, double *restrict out)
{
    switch (dtype) {
    case QP_FLOAT32:
        READ(float);
    case QP_FLOAT64:
        READ(double);
    case QP_UINT8:
        READ(uint8_t);
    case QP_INT8:
        READ(int8_t);
    case QP_INT16:
        READ(int16_t);
    case QP_INT32:
        READ(int32_t);
    case QP_INT64:
        READ(int64_t);
    default:
        return false;
    }
}

void qp_read_elements(qp_dtype dtype, bool is_big_endian, const char *from, size_t step,
                      size_t count, double *out)
{
    if (is_big_endian == (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__) &&
        (step == 1 ? read_usual(dtype, from, 1, count, out)
                   : read_usual(dtype, from, step, count, out)))
        return;
    size_t size = qp_dtype_size(dtype);
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = qp_little_endian(from + i * step * size, size);
        out[i] = qp_element_value(dtype, is_big_endian ? __builtin_bswap64(bits) >> (64 - 8 * size)
                                                       : bits);
    }
}

int64_t qp_wrap_integer(qp_dtype dtype, int64_t whole)
{
    size_t unused = (64 - 8 * qp_dtype_size(dtype)) % 64;
    uint64_t high = (uint64_t)whole << unused;
    return is_signed(dtype) ? (int64_t)high >> unused : (int64_t)(high >> unused);
}

double qp_dtype_least(qp_dtype dtype)
{
    return is_signed(dtype) ? -qp_dtype_greatest(dtype) - 1 : 0;
}

double qp_dtype_greatest(qp_dtype dtype)
{
    return dtype == QP_BOOL ? 1 : ldexp(1, 8 * (int)qp_dtype_size(dtype) - is_signed(dtype)) - 1;
}
