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
