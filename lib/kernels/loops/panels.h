/* The loops of a qp_panel, for floats and for codes alike. They see only words of 32 bits.
 *
 * The including file has included a header of vectors, and defines two functions:
 * add_products(sums, left, right), and finish(sums, clamp), which gives what is stored. */

enum { TILE_ROWS = 6 };

INLINE vector repeat_word(const char *from)
{
    int32_t bits;
    memcpy(&bits, from, sizeof bits);
    return (vector)((integers){ 0 } + bits);
}

/* `rows` and `vectors` are constants where this is inlined, so that the sums stay in registers. */
INLINE void multiply_tile(const qp_panel *p, size_t first, size_t rows, size_t vectors)
{
    vector sums[TILE_ROWS][PANEL_VECTORS];
    const char *left[TILE_ROWS];
    const size_t last_columns = p->columns - (vectors - 1) * LANES;
    UNROLLED
    for (size_t r = 0; r < rows; r++) {
        const float *start = p->start + (first + r) * p->start_stride;
        left[r] = p->rows[first + r];
        UNROLLED
        for (size_t v = 0; v < vectors; v++)
            sums[r][v] = load(start + v * LANES, v + 1 < vectors ? LANES : last_columns);
    }
    /* Each of the first tiles fetches one cache line of each row of the next panel. */
    const size_t line = first / TILE_ROWS * QP_CACHE_LINE, right_stride = p->right_stride;
    const size_t next_stride = line < PANEL_VECTORS * sizeof(vector) ? p->next_stride : 0;
    uintptr_t next = p->next + (next_stride ? line : 0);
    const float *right = p->right;
    for (const qp_stretch *s = p->stretches; s < p->stretches + p->stretch_count; s++) {
        size_t at = s->start;
        const size_t end = s->end, step = p->step;
        do {
            __builtin_prefetch((const void *)next, 0, 2); // NOLINT(performance-no-int-to-ptr)
            UNROLLED
            for (size_t r = 0; r < rows; r++) {
                vector factor = repeat_word(left[r] + at);
                UNROLLED
                for (size_t v = 0; v < vectors; v++)
                    sums[r][v] = add_products(sums[r][v], factor, load(right + v * LANES, LANES));
            }
            right += right_stride;
            next += next_stride;
        } while ((at += step) < end);
    }
    const qp_interval bounds = p->clamp;
    const size_t out_stride = p->out_stride;
    float *out = p->out + first * out_stride;
    UNROLLED
    for (size_t r = 0; r < rows; r++) {
        UNROLLED
        for (size_t v = 0; v < vectors; v++)
            store(out + r * out_stride + v * LANES, finish(sums[r][v], bounds),
                  v + 1 < vectors ? LANES : last_columns);
    }
}

INLINE void multiply_rows(const qp_panel *p, size_t vectors)
{
    size_t row = 0;
    for (; row + TILE_ROWS <= p->row_count; row += TILE_ROWS)
        multiply_tile(p, row, TILE_ROWS, vectors);
    for (; row + 2 <= p->row_count; row += 2)
        multiply_tile(p, row, 2, vectors);
    if (row < p->row_count)
        multiply_tile(p, row, 1, vectors);
}

KERNEL void multiply_panel(const qp_panel *p)
{
    size_t vectors = (p->columns + LANES - 1) / LANES;
    if (vectors == PANEL_VECTORS)
        multiply_rows(p, PANEL_VECTORS);
    else if (vectors == 1 || PANEL_VECTORS == 2)
        multiply_rows(p, 1);
    else if (vectors == PANEL_VECTORS - 1)
        multiply_rows(p, PANEL_VECTORS - 1);
    else
        multiply_rows(p, PANEL_VECTORS / 2);
}
