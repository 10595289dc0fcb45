/* The runtime's integer arithmetic on codes. A part of simd_loops.h. */

typedef int64_t longs __attribute__((vector_size(2 * sizeof(vector))));
typedef uint64_t long_naturals __attribute__((vector_size(sizeof(longs))));

INLINE integers load_integers(const int32_t *from, size_t left)
{
    return (integers)load(from, left);
}

INLINE integers load_codes(const float *from, size_t left)
{
    return __builtin_convertvector(load(from, left), integers);
}

INLINE void store_codes(float *to, integers codes, qp_interval bounds, size_t left)
{
    store(to, clamp(__builtin_convertvector(codes, vector), bounds), left);
}

typedef struct multipliers {
    integers mantissas, left, right, masks;
} multipliers;

INLINE multipliers multipliers_of(integers mantissas, integers exponents)
{
    integers left = exponents & (exponents > 0), right = left - exponents;
    return (multipliers){ mantissas, left, right,
                          (integers)((((naturals){ 0 } + 1) << (naturals)right) - 1) };
}

INLINE multipliers repeat_multiplier(qp_multiplier m)
{
    return multipliers_of((integers){ 0 } + m.mantissa, (integers){ 0 } + m.exponent);
}

/* As qp_rescale, where that rounds twice. A true comparison is -1. */
INLINE integers rescaled(naturals values, const multipliers *by, qp_rounding rounding)
{
    integers high = high_product((integers)(values << (naturals)by->left), by->mantissas);
    integers away = (high < 0) & -(int32_t)(rounding == QP_ROUNDS_TWICE);
    return (high >> by->right) - ((high & by->masks) > (by->masks >> 1) - away);
}

/* A plain loop, which the compiler turns into the packing instructions that it has. */
KERNEL void narrow(const qp_digit *digit, const float *restrict codes, size_t count, void *out)
{
    const qp_digit d = *digit;
    if (d.size == 1)
        for (size_t i = 0; i < count; i++)
            ((uint8_t *)out)[i] = (uint8_t)qp_digit_of(&d, (int32_t)codes[i]);
    else
        for (size_t i = 0; i < count; i++)
            ((int16_t *)out)[i] = (int16_t)qp_digit_of(&d, (int32_t)codes[i]);
}

/* Vectors of `longs` go by address, since they may be wider than any register. */
INLINE void load_longs(long_naturals *to, const int64_t *from, size_t left)
{
    if (left >= LANES) {
        memcpy(to, from, sizeof *to);
    } else {
        *to = (long_naturals){ 0 };
        memcpy(to, from, left * sizeof *from);
    }
}

INLINE integers load_sums(const qp_rescaling *r, size_t i, size_t left)
{
    return r->are_integers ? (integers)load(r->sums + i, left) : load_codes(r->sums + i, left);
}

KERNEL void carry_digit(const qp_rescaling *rescaling, int bits, bool is_first)
{
    const qp_rescaling r = *rescaling;
    for (size_t i = 0, count = r.rows * r.columns; i < count; i += LANES) {
        long_naturals carry = { 0 };
        if (!is_first)
            load_longs(&carry, r.carry + i, count - i);
        carry += (long_naturals) __builtin_convertvector(load_sums(&r, i, count - i), longs);
        carry <<= bits;
        if (count - i >= LANES)
            memcpy(r.carry + i, &carry, sizeof carry);
        else
            memcpy(r.carry + i, &carry, (count - i) * sizeof *r.carry);
    }
}

/* These two take some columns from `c`, in the rows from `first` up to `end`. */
INLINE void rescale_to_8_bits(const qp_rescaling *r, size_t first, size_t end, size_t c,
                              size_t left)
{
    naturals bias = (naturals)load_integers(r->bias + c, left);
    multipliers by = multipliers_of(load_integers(r->mantissas + c, left),
                                    load_integers(r->exponents + c, left));
    vector factors = load(r->factors + c, left);
    for (size_t i = first * r->columns + c; i < end * r->columns; i += r->columns) {
        naturals sums = (naturals)load_sums(r, i, left) + bias;
        if (r->carry) {
            long_naturals carry;
            load_longs(&carry, r->carry + i, left);
            sums += __builtin_convertvector(carry, naturals);
        }
        vector product = __builtin_convertvector((integers)sums, vector) * factors;
        if (r->rounding == QP_ROUNDS_ONCE)
            store(r->sums + i, nearest(clamp(product, r->clamp)), left);
        else
            store_codes(r->sums + i, rescaled(sums, &by, r->rounding), r->clamp, left);
    }
}

INLINE void rescale_to_16_bits(const qp_rescaling *r, size_t first, size_t end, size_t c,
                               size_t left)
{
    long_naturals bias, mantissas = { 0 }, shifts = mantissas + 1;
    load_longs(&bias, r->wide_bias + c, left);
    for (size_t lane = 0; lane < LANES && lane < left; lane++) {
        qp_multiplier by =
            qp_shortened((qp_multiplier){ r->mantissas[c + lane], r->exponents[c + lane] });
        mantissas[lane] = (uint64_t)by.mantissa;
        shifts[lane] = (uint64_t)(15 - by.exponent);
    }
    const long_naturals halves = ((long_naturals){ 0 } + 1) << (shifts - 1);
    for (size_t i = first * r->columns + c; i < end * r->columns; i += r->columns) {
        long_naturals sums = { 0 };
        if (r->carry)
            load_longs(&sums, r->carry + i, left);
        sums += (long_naturals) __builtin_convertvector(load_sums(r, i, left), longs) + bias;
        longs codes = (longs)(sums * mantissas + halves) >> (longs)shifts;
        store(r->sums + i, clamp(__builtin_convertvector(codes, vector), r->clamp), left);
    }
}

KERNEL void rescale(const qp_rescaling *rescaling)
{
    const qp_rescaling r = *rescaling;
    const size_t rows = r.wide_bias ? 48 : 8;
    for (size_t first = 0; first < r.rows; first += rows) {
        size_t end = first + rows < r.rows ? first + rows : r.rows, c = 0;
        for (; r.wide_bias && c < r.columns; c += LANES)
            rescale_to_16_bits(&r, first, end, c, r.columns - c);
        for (; c + LANES <= r.columns; c += LANES)
            rescale_to_8_bits(&r, first, end, c, LANES);
        if (c < r.columns)
            rescale_to_8_bits(&r, first, end, c, r.columns - c);
    }
}

KERNEL void multiply_scaled(const qp_scaled_product *product)
{
    const qp_scaled_product p = *product;
    const multipliers by = repeat_multiplier(p.multiplier);
    const int shift = 31 - p.multiplier.exponent;
    for (size_t i = 0; i < p.count; i += LANES) {
        size_t left = p.count - i;
        naturals values = (naturals)load_codes(p.a + i, left);
        if (p.b)
            values *= (naturals)load_codes(p.b + i, left);
        integers codes;
        if (p.rounding == QP_ROUNDS_ONCE) {
            longs exact =
                __builtin_convertvector((integers)values, longs) * (int64_t)p.multiplier.mantissa;
            codes =
                __builtin_convertvector((exact + (INT64_C(1) << (shift - 1))) >> shift, integers);
        } else {
            codes = rescaled(values, &by, p.rounding);
        }
        store_codes(p.out + i, codes, p.clamp, left);
    }
}

KERNEL void add_scaled(const qp_scaled_sum *sum)
{
    /* The terms are shifted so far left that the way of rounding makes no difference. */
    const qp_rounding rounding = QP_ROUNDS_TWICE;
    const qp_scaled_sum s = *sum;
    const multipliers a = repeat_multiplier(s.a_multiplier), b = repeat_multiplier(s.b_multiplier);
    const multipliers out = repeat_multiplier(s.out_multiplier);
    for (size_t i = 0; i < s.count; i += LANES) {
        size_t left = s.count - i;
        naturals total =
            (naturals)rescaled((naturals)load_codes(s.a + i, left) * (uint32_t)s.a_factor, &a,
                               rounding) +
            (naturals)rescaled((naturals)load_codes(s.b + i, left) * (uint32_t)s.b_factor, &b,
                               rounding);
        store_codes(s.out + i, rescaled(total, &out, rounding), s.clamp, left);
    }
}
