#include "lib/kernels/matrix.h"

#include <sys/param.h>

enum { WORD = sizeof(float), WIDEST_PANEL = 64 };
enum { MOST_ROWS = 384, MOST_WORDS = 192, MOST_STRETCHES = 64 }; /* of a block */

/* Packing */

size_t qp_packed_size(const qp_simd *simd, size_t rows, size_t columns)
{
    return rows * roundup(columns, simd->lanes);
}

size_t qp_packed_offset(const qp_simd *simd, size_t rows, size_t columns, size_t row, size_t column)
{
    return column * rows +
           row * MIN(roundup(columns - column, simd->lanes), simd->floats.panel_width);
}

/* An odd number of cache lines. */
size_t qp_padded_stride(size_t columns)
{
    const size_t line = QP_CACHE_LINE / sizeof(float);
    return ((howmany(columns, line) + 1) | 1) * line;
}

/* It takes a few rows at a time, and so reads the matrix nearly in order. */
static void pack_rows(const qp_simd *simd, const qp_matrix *m, size_t row, size_t end,
                      float *packed)
{
    enum { ROWS = 16 };
    for (; row < end; row += ROWS)
        for (size_t first = 0; first < m->columns; first += simd->floats.panel_width) {
            size_t rows = MIN(end - row, ROWS),
                   columns = MIN(m->columns - first, simd->floats.panel_width);
            float converted[ROWS][WIDEST_PANEL];
            for (size_t r = 0; !m->floats && r < rows; r++)
                for (size_t i = 0; i < columns; i++)
                    converted[r][i] = m->codes[(row + r) * m->stride + first + i];
            simd->copy_panel(m->floats ? m->floats + row * m->stride + first
                                       : (const float *)converted,
                             m->floats ? m->stride : WIDEST_PANEL, rows, columns,
                             packed + qp_packed_offset(simd, m->rows, m->columns, row, first));
        }
}

void qp_pack_matrix(const qp_simd *simd, const qp_matrix *m, float *packed)
{
    pack_rows(simd, m, 0, m->rows, packed);
}

typedef struct packing {
    const qp_simd *simd;
    const qp_matrix *matrix;
    float *packed;
    size_t parts;
} packing;

static void pack_part(void *argument, size_t part)
{
    const packing *p = argument;
    size_t rows = p->matrix->rows;
    pack_rows(p->simd, p->matrix, rows * part / p->parts, rows * (part + 1) / p->parts, p->packed);
}

void qp_pack_in_parallel(qp_ctx *ctx, const qp_simd *simd, const qp_matrix *m, float *packed)
{
    enum { LEAST_PART = 1 << 17 };
    size_t parts = MAX(1, MIN(ctx->threads, m->rows * m->columns / LEAST_PART));
    qp_for_each(ctx, pack_part, &(packing){ simd, m, packed, parts }, parts);
}

/* The words of a row. Each stretch is padded to whole words. */
static size_t words_in(const qp_tiles *tiles, size_t depth, size_t length)
{
    return depth / length * howmany(length * tiles->element_size, WORD);
}

size_t qp_packed_codes_size(const qp_tiles *dots, size_t rows, size_t columns, size_t length)
{
    return (words_in(dots, rows, length) + 1) * roundup(columns, dots->lanes);
}

/* Makes words of one code from each of four rows, or of two. */
static void interleave(const qp_tiles *dots, const int8_t *const rows[WORD], size_t columns,
                       void *words, int32_t *restrict sums)
{
    const int8_t *restrict a = rows[0], *restrict b = rows[1], *restrict c = rows[2],
                           *restrict d = rows[3];
    int8_t *restrict bytes = words;
    int16_t *restrict shorts = words;
    if (dots->element_size == 1)
        for (size_t i = 0; i < columns; i++) {
            bytes[4 * i] = a[i];
            bytes[4 * i + 1] = b[i];
            bytes[4 * i + 2] = c[i];
            bytes[4 * i + 3] = d[i];
        }
    else
        for (size_t i = 0; i < columns; i++) {
            shorts[2 * i] = (int16_t)a[i];
            shorts[2 * i + 1] = (int16_t)b[i];
        }
    for (size_t i = 0; i < columns; i++)
        sums[i] = (int32_t)((uint32_t)sums[i] + (uint32_t)(int16_t)(a[i] + b[i] + c[i] + d[i]));
}

void qp_pack_codes(const qp_tiles *dots, const qp_matrix *m, size_t length, float *packed)
{
    static const int8_t zeros[WIDEST_PANEL];
    size_t words = words_in(dots, m->rows, length), per_word = WORD / dots->element_size;
    int32_t *sums = (int32_t *)packed + (words + 1) * roundup(m->columns, dots->lanes) - m->columns;
    memset(sums, 0, m->columns * sizeof *sums);
    for (size_t word = 0, row = 0, count; word < words; word++, row += count) {
        count = MIN(per_word, length - row % length);
        for (size_t first = 0; first < m->columns; first += dots->panel_width) {
            size_t columns = MIN(m->columns - first, dots->panel_width);
            size_t width = columns < dots->panel_width ? roundup(columns, dots->lanes) : columns;
            const int8_t *rows[WORD];
            for (size_t i = 0; i < WORD; i++)
                rows[i] = i < count ? m->codes + (row + i) * m->stride + first : zeros;
            float *to = packed + first * words + word * width;
            interleave(dots, rows, columns, to, sums + first);
            for (size_t i = columns; i < width; i++)
                to[i] = 0;
        }
    }
}

/* Multiplying. Some rows of the left operand meet some words of the depth at a time, so that they
 * stay in the cache while the panels pass. */

typedef struct multiplication {
    const qp_product *whole;
    const qp_tiles *tiles;
    qp_windows windows;
    size_t words;            /* of a whole row */
    size_t row, word, count; /* the block's first row, and its words */
    qp_panel panel;
    const char *rows[MOST_ROWS];
    qp_stretch stretches[MOST_STRETCHES];
} multiplication;

size_t qp_rows_at_a_time(size_t right_size, size_t floats_per_row)
{
    enum { CACHED_RIGHT = 128 << 10, CACHED_FLOATS = 32 << 10, LEAST_ROWS = 96 };
    return right_size > CACHED_RIGHT
               ? MOST_ROWS
               : MAX(LEAST_ROWS, MIN(MOST_ROWS, CACHED_FLOATS / (floats_per_row + 1) / 6 * 6));
}

size_t qp_even_block(size_t rows, size_t most)
{
    enum { TILE_ROWS = 6 };
    return rows <= most ? rows : roundup(howmany(rows, howmany(rows, most)), TILE_ROWS);
}

static void list_rows(multiplication *m)
{
    const qp_windows *w = &m->windows;
    size_t column = m->row % w->width, line = m->row / w->width * w->line_step;
    for (size_t i = 0; i < m->panel.row_count; i++) {
        m->rows[i] = (const char *)m->whole->left +
                     (line + column * m->whole->left_stride) * m->tiles->element_size;
        if (++column == w->width) {
            column = 0;
            line += w->line_step;
        }
    }
}

static void list_stretches(multiplication *m)
{
    const qp_windows *w = &m->windows;
    size_t length = words_in(m->tiles, w->length, w->length), left = m->words - m->word;
    size_t most = howmany(left, howmany(left, MOST_WORDS));
    size_t index = m->word / length, skipped = m->word % length, listed = 0;
    for (m->count = 0; m->count < most && listed < MOST_STRETCHES; index++, skipped = 0) {
        size_t words = MIN(length - skipped, most - m->count);
        size_t start = (index / w->across * w->down_step + index % w->across * w->across_step) *
                           m->tiles->element_size +
                       skipped * m->panel.step;
        m->stretches[listed++] = (qp_stretch){ start, start + words * m->panel.step };
        m->count += words;
    }
    m->panel.stretch_count = listed;
}

/* Where a panel lies, and the distance between its rows. */
static const float *panel_at(const multiplication *m, size_t word, size_t column, size_t *stride)
{
    const qp_product *p = m->whole;
    size_t padded = (p->columns - column + m->tiles->lanes - 1) & ~(m->tiles->lanes - 1);
    *stride = p->right_stride ? p->right_stride : MIN(padded, m->tiles->panel_width);
    return p->right + (p->right_stride ? column : column * m->words) + word * *stride;
}

static void multiply_columns(multiplication *m, size_t column)
{
    static const float zeros[WIDEST_PANEL];
    const qp_product *p = m->whole;
    qp_panel *panel = &m->panel;
    size_t width = m->tiles->panel_width;
    bool is_last = m->word + m->count == m->words, wraps = column + width >= p->columns;
    panel->columns = MIN(p->columns - column, width);
    panel->out = p->out + m->row * p->out_stride + column;
    bool goes_on = m->word || p->adds_to_out;
    panel->start = goes_on ? panel->out : p->bias ? p->bias + column : zeros;
    panel->start_stride = goes_on ? p->out_stride : 0;
    panel->clamp = is_last ? p->clamp : QP_UNBOUNDED;
    panel->next = (uintptr_t)panel_at(m,
                                      !wraps    ? m->word
                                      : is_last ? 0
                                                : m->word + m->count,
                                      wraps ? 0 : column + width, &panel->next_stride);
    /* The next product of a layer has the weights that follow. */
    if (is_last && wraps && m->row + panel->row_count == p->rows && !p->right_stride)
        panel->next += m->words * roundup(p->columns, m->tiles->lanes) * WORD;
    panel->next_stride *= WORD;
    panel->right = panel_at(m, m->word, column, &panel->right_stride);
    m->tiles->multiply_panel(panel);
}

void qp_multiply(const qp_simd *simd, const qp_ctx *ctx, const qp_product *whole)
{
    enum { POLL_WORK = 1 << 26 };
    if (!whole->depth)
        return;
    multiplication m; /* its lists are filled as far as they are read */
    m.whole = whole;
    m.tiles = whole->dots ? whole->dots : &simd->floats;
    m.windows = whole->windows ? *whole->windows
                               : (qp_windows){ SIZE_MAX, .length = whole->depth, .across = 1 };
    m.words = words_in(m.tiles, whole->depth, m.windows.length);
    m.panel = (qp_panel){ m.rows, m.stretches, .step = MAX(whole->left_step, 1) * WORD,
                          .out_stride = whole->out_stride };
    size_t most = qp_rows_at_a_time(m.words * whole->columns * WORD, m.words + whole->columns);
    size_t work = 0;
    for (m.row = 0; m.row < whole->rows; m.row += m.panel.row_count) {
        m.panel.row_count = qp_even_block(whole->rows - m.row, most);
        list_rows(&m);
        for (m.word = 0; m.word < m.words; m.word += m.count) {
            list_stretches(&m);
            for (size_t column = 0; column < whole->columns; column += m.tiles->panel_width) {
                multiply_columns(&m, column);
                work += m.panel.row_count * m.count * m.tiles->panel_width;
                if (work > POLL_WORK && qp_must_stop(ctx))
                    return;
                work = work > POLL_WORK ? 0 : work;
            }
        }
    }
}
