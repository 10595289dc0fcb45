/* The portable kernels, which define the results. */
#include "lib/tensorflow/numbers/kernels.h"

/* Without their signs, floats are in the order of their bits. */
static uint32_t magnitude(const void *value)
{
    uint32_t bits;
    memcpy(&bits, value, sizeof bits);
    return bits & INT32_MAX;
}

static void peak(const char *values, size_t count, float *peaks, size_t stride)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t bits = magnitude(values + i * sizeof(float));
        if (bits > magnitude(&peaks[i * stride]))
            memcpy(&peaks[i * stride], &bits, sizeof bits);
    }
}

static void round_values(const char *values, size_t count, const qp_rounding *how, char *out,
                         qp_squares *squares)
{
    const float shift = 0x1.8p23f; /* a sum of this size has no bits left for a fraction */
    for (size_t i = 0; i < count; i++) {
        float value = qp_load_float(values, i), step = how->steps[i * how->stride];
        float code = value / step;
        code = code < how->least ? how->least : code > how->most ? how->most : code;
        code = (float)(code + shift) - shift;

        float rounded = code * step;
        float signal = value * how->unit, noise = (value - rounded) * how->unit;
        squares->signal[i % QP_LANES] += signal * signal;
        squares->noise[i % QP_LANES] += noise * noise;
        if (how->dtype == QP_INT8)
            out[i] = (char)(int8_t)code;
        else if (how->dtype == QP_INT16)
            memcpy(out + i * sizeof(int16_t), &(int16_t){ (int16_t)code }, sizeof(int16_t));
        else if (how->dtype == QP_FLOAT32)
            qp_store_float(out, i, rounded);
    }
}

const qp_kernels qp_portable_kernels = { peak, round_values };
