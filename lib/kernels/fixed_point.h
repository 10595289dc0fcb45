/* Multiplication by a real number in integers, rounded as TensorFlow Lite's kernels do. */
#ifndef QP_KERNELS_FIXED_POINT_H
#define QP_KERNELS_FIXED_POINT_H

#include <math.h>
#include <stdint.h>

/* Each set of kernels rounds in its own way, and their results differ in the mean. */
typedef enum qp_rounding {
    QP_ROUNDS_TWICE,        /* the reference kernels: the product, then the shift away from zero */
    QP_ROUNDS_ONCE,         /* XNNPACK: the exact product, or a float one in a layer */
    QP_ROUNDS_TWICE_UPWARD, /* the built-in kernels: the product and the shift, with ties upward */
    QP_ROUNDING_COUNT
} qp_rounding;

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

/* a * b / 2^31, with ties upward. */
static inline int32_t qp_high_product(int32_t a, int32_t b)
{
    return (int32_t)(uint32_t)((uint64_t)((int64_t)a * b + (1 << 30)) >> 31);
}

static inline int32_t qp_rescale(int32_t value, qp_multiplier by, qp_rounding rounding)
{
    if (rounding == QP_ROUNDS_ONCE)
        return (int32_t)(((int64_t)value * by.mantissa + (INT64_C(1) << (30 - by.exponent))) >>
                         (31 - by.exponent));
    int32_t left = by.exponent > 0 ? by.exponent : 0, right = left - by.exponent;
    int32_t high = qp_high_product((int32_t)((uint32_t)value << left), by.mantissa);
    int32_t mask = (int32_t)((1U << right) - 1);
    return (high >> right) +
           ((high & mask) > (mask >> 1) + (high < 0 && rounding == QP_ROUNDS_TWICE));
}

/* The same number as mantissa * 2^(exponent - 15). */
static inline qp_multiplier qp_shortened(qp_multiplier m)
{
    return (qp_multiplier){ m.mantissa < 0x7fff0000 ? (m.mantissa + (1 << 15)) >> 16 : 0x7fff,
                            m.exponent < 14 ? m.exponent : 14 };
}

/* For the 64-bit sums of layers with 16-bit activations: 15 bits of the mantissa, rounded once. */
static inline int64_t qp_rescale_wide(int64_t value, qp_multiplier by)
{
    int32_t mantissa = qp_shortened(by).mantissa, shift = 15 - qp_shortened(by).exponent;
    return (int64_t)((uint64_t)value * (uint64_t)mantissa + (UINT64_C(1) << (shift - 1))) >> shift;
}

#endif
