/* Multiplication by a real number in integers, rounded as TensorFlow Lite's reference kernels do.
 */
#ifndef QP_KERNELS_FIXED_POINT_H
#define QP_KERNELS_FIXED_POINT_H

#include <math.h>
#include <stdint.h>

/* The number mantissa * 2^(exponent - 31). */
typedef struct qp_multiplier {
    int32_t mantissa, exponent;
} qp_multiplier;

static inline qp_multiplier qp_multiplier_of(double real)
{
    int exponent;
    double mantissa = round(frexp(real, &exponent) * 0x1p31);
    if (mantissa == 0x1p31) {
        mantissa /= 2;
        exponent++;
    }
    if (exponent < -31 || !isfinite(real))
        return (qp_multiplier){ 0, 0 };
    return (qp_multiplier){ (int32_t)mantissa, exponent < 30 ? exponent : 30 };
}

/* It rounds twice: the product with ties upward, then the shift with ties away from zero. */
__attribute__((always_inline)) static inline int32_t qp_rescale(int32_t value, qp_multiplier by)
{
    int32_t left = by.exponent > 0 ? by.exponent : 0, right = left - by.exponent;
    int64_t product = (int64_t)(int32_t)((uint32_t)value << left) * by.mantissa;
    int32_t high = (int32_t)(uint32_t)((uint64_t)(product + (1 << 30)) >> 31);
    int32_t mask = (int32_t)((1U << right) - 1);
    return (high >> right) + ((high & mask) > (mask >> 1) + (high < 0));
}

/* For the 64-bit sums of layers with 16-bit activations: 15 bits of the mantissa, rounded once. */
static inline int64_t qp_rescale_wide(int64_t value, qp_multiplier by)
{
    int64_t mantissa = by.mantissa < 0x7fff0000 ? (by.mantissa + (1 << 15)) >> 16 : 0x7fff;
    int shift = by.exponent < 14 ? 15 - by.exponent : 1;
    return (int64_t)((uint64_t)value * (uint64_t)mantissa + (UINT64_C(1) << (shift - 1))) >> shift;
}

#endif
