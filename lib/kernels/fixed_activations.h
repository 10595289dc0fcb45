/* The logistic function and tanh in 16-bit fixed point, with the roundings of TensorFlow Lite's
 * fused LSTM. An operand has `integer_bits` bits before its point, from 3 to 6, and a result has
 * none. */
#ifndef QP_KERNELS_FIXED_ACTIVATIONS_H
#define QP_KERNELS_FIXED_ACTIVATIONS_H

#include <stdint.h>

enum { QP_INT16_CODES = 1 << 16 };

/* Each fills a table of all operands, from the lowest. */
void qp_tabulate_logistic(int integer_bits, int16_t table[QP_INT16_CODES]);
void qp_tabulate_tanh(int integer_bits, int16_t table[QP_INT16_CODES]);

static inline int32_t qp_saturate_int16(int64_t x)
{
    return x < INT16_MIN ? INT16_MIN : x > INT16_MAX ? INT16_MAX : (int32_t)x;
}

/* x / 2^bits, with ties away from zero. */
static inline int32_t qp_shift_down(int32_t x, int bits)
{
    return (x + (1 << (bits - 1)) - (x < 0)) >> bits;
}

#endif
