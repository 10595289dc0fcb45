/* The loops of simd.h, included once for each width of vector. The including file has included a
 * header of vectors, and defines SIMD_NAME. */

#include "lib/kernels/loops/codes.h"
#include "lib/kernels/loops/elementwise.h"
#include "lib/kernels/loops/layers.h"
#include "lib/kernels/loops/rounding.h"
#include "lib/kernels/loops/statistics.h"

const qp_simd SIMD_NAME = {
    .lanes = LANES,
    .floats = { LANES, (size_t)PANEL_VECTORS *LANES, sizeof(float), 0, multiply_panel },
    .copy_panel = copy_panel,
    .depthwise = depthwise,
    .winograd_input = winograd_input,
    .winograd_output = winograd_output,
    .span = { [QP_SPAN_COPY] = span_copy,
              [QP_SPAN_ADD] = span_add,
              [QP_SPAN_SUBTRACT] = span_subtract,
              [QP_SPAN_MULTIPLY] = span_multiply,
              [QP_SPAN_DIVIDE] = span_divide,
              [QP_SPAN_MAXIMUM] = span_maximum,
              [QP_SPAN_MINIMUM] = span_minimum,
              [QP_SPAN_LEAKY] = span_leaky,
              [QP_SPAN_LOGISTIC] = span_logistic,
              [QP_SPAN_HARD_SWISH] = span_hard_swish,
              [QP_SPAN_TANH] = span_tanh,
              [QP_SPAN_ERF] = span_erf,
              [QP_SPAN_GELU] = span_gelu,
              [QP_SPAN_GELU_BY_TANH] = span_gelu_by_tanh,
              [QP_SPAN_ABS] = span_abs,
              [QP_SPAN_SQRT] = span_sqrt,
              [QP_SPAN_SELECT] = span_select,
              [QP_SPAN_EQUAL] = span_equal,
              [QP_SPAN_NOT_EQUAL] = span_not_equal,
              [QP_SPAN_LESS] = span_less,
              [QP_SPAN_LESS_EQUAL] = span_less_equal },
    .exponentials = exponentials,
    .sum = sum_of,
    .extremes = extremes,
    .add_channel_sums = add_channel_sums,
    .round = round_values,
    .raise_peaks = raise_peaks,
    .round_weights = round_weights,
    .quantize = quantize,
    .narrow = narrow,
    .carry_digit = carry_digit,
    .rescale = rescale,
    .multiply_scaled = multiply_scaled,
    .add_scaled = add_scaled,
    .count_values = count_values,
};
