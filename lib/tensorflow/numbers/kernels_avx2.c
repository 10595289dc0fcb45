/* The kernels for x86 processors with AVX2. Each leaves its last few values to the portable one. */
#include "lib/tensorflow/numbers/kernels.h"

#ifdef __x86_64__

#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))

AVX2 static inline __m256 load(const void *values, size_t index)
{
    return _mm256_loadu_ps((const void *)((const char *)values + index * sizeof(float)));
}

AVX2 static inline __m256 load_strided(const void *values, size_t index, size_t stride)
{
    return stride ? load(values, index) : _mm256_set1_ps(qp_load_float(values, 0));
}

AVX2 static inline __m256 raise_peaks(__m256 peaks, __m256 values)
{
    __m256i bits = _mm256_and_si256(_mm256_castps_si256(values), _mm256_set1_epi32(INT32_MAX));
    return _mm256_castsi256_ps(_mm256_max_epi32(_mm256_castps_si256(peaks), bits));
}

AVX2 static void peak(const char *values, size_t count, float *peaks, size_t stride)
{
    size_t whole = count - count % QP_LANES;
    float lanes[QP_LANES];
    __m256 most = _mm256_setzero_ps();
    for (size_t i = 0; i < whole; i += QP_LANES) {
        if (stride)
            _mm256_storeu_ps(peaks + i, raise_peaks(load(peaks, i), load(values, i)));
        else
            most = raise_peaks(most, load(values, i));
    }
    _mm256_storeu_ps(lanes, most);
    _mm256_zeroupper();
    if (!stride)
        qp_portable_kernels.peak((const char *)lanes, QP_LANES, peaks, 0);
    qp_portable_kernels.peak(values + whole * sizeof(float), count - whole, peaks + whole * stride,
                             stride);
}

AVX2 static inline __m256 add_square(__m256 sum, __m256 value, __m256 unit)
{
    __m256 scaled = _mm256_mul_ps(value, unit);
    return _mm256_add_ps(sum, _mm256_mul_ps(scaled, scaled));
}

AVX2 static void round_values(const char *values, size_t count, const qp_rounding *how, char *out,
                              qp_squares *squares)
{
    qp_rounding rest = *how;
    size_t whole = count - count % QP_LANES;
    __m256 least = _mm256_set1_ps(how->least), most = _mm256_set1_ps(how->most);
    __m256 unit = _mm256_set1_ps(how->unit);
    __m256 signal = load(squares->signal, 0), noise = load(squares->noise, 0);
    for (size_t i = 0; i < whole; i += QP_LANES) {
        __m256 value = load(values, i), step = load_strided(rest.steps, i, rest.stride);
        __m256 clamped = _mm256_min_ps(_mm256_max_ps(_mm256_div_ps(value, step), least), most);
        __m256i code = _mm256_cvtps_epi32(clamped);
        __m256 rounded = _mm256_mul_ps(_mm256_cvtepi32_ps(code), step);
        signal = add_square(signal, value, unit);
        noise = add_square(noise, _mm256_sub_ps(value, rounded), unit);

        __m128i shorts =
            _mm_packs_epi32(_mm256_castsi256_si128(code), _mm256_extracti128_si256(code, 1));
        if (rest.dtype == QP_INT8)
            _mm_storel_epi64((void *)(out + i), _mm_packs_epi16(shorts, shorts));
        else if (rest.dtype == QP_INT16)
            _mm_storeu_si128((void *)(out + i * sizeof(int16_t)), shorts);
        else if (rest.dtype == QP_FLOAT32)
            _mm256_storeu_ps((void *)(out + i * sizeof(float)), rounded);
    }
    _mm256_storeu_ps(squares->signal, signal);
    _mm256_storeu_ps(squares->noise, noise);
    _mm256_zeroupper();
    rest.steps += whole * rest.stride;
    if (whole < count)
        qp_portable_kernels.round(values + whole * sizeof(float), count - whole, &rest,
                                  out + whole * qp_dtype_size(rest.dtype), squares);
}

#endif

const qp_kernels *qp_best_kernels(void)
{
#ifdef __x86_64__
    static const qp_kernels avx2 = { peak, round_values };
    if (__builtin_cpu_supports("avx2"))
        return &avx2;
#endif
    return &qp_portable_kernels;
}
