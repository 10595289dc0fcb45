#include "lib/formats/sample_advice.h"

#include "lib/base/unicode.h"

#include <inttypes.h>

enum { MOST_BYTES = 4 << 20, MOST_HEADER_LINES = 100, ROWS_SEEN = 100 };

typedef struct table {
    char delimiter;
    size_t header_lines, columns;
    bool has_decimal_commas, has_quotes;
    size_t first_number, numbers; /* the longest run of columns that hold numbers */
} table;

static bool is_number(qp_str field)
{
    size_t digits = 0;
    for (size_t i = 0; i < field.size; i++) {
        if (!field.data[i] || !strchr("0123456789+-.,eE\" \r", field.data[i]))
            return false;
        digits += field.data[i] >= '0' && field.data[i] <= '9';
    }
    return digits > 0;
}

/* pandas heads columns that have no names with 0, 1, 2 and so on, and leaves its index's empty. */
static bool is_pandas_header(qp_ctx *ctx, qp_str line, char delimiter)
{
    size_t column = 0;
    line = qp_str_from(line, line.size && line.data[0] == delimiter);
    for (qp_str field; qp_str_split(&line, delimiter, &field); column++)
        if (!qp_str_equal(qp_str_trim(field), qp_format(ctx, "%zu", column)))
            return false;
    return column > 1;
}

/* Returns whether most of the line's fields are numbers. */
static bool read_row(qp_str line, table *t)
{
    const char *delimiter = "\t;, ";
    while (delimiter[1] && !memchr(line.data, *delimiter, line.size))
        delimiter++;
    *t = (table){ *delimiter, t->header_lines, .has_quotes = memchr(line.data, '"', line.size),
                  .has_decimal_commas = *delimiter != ',' && memchr(line.data, ',', line.size) };
    size_t run = 0, numbers = 0;
    bool ends_empty = qp_str_ends(line, (qp_str){ delimiter, 1 });
    for (qp_str field; qp_str_split(&line, t->delimiter, &field);) {
        if (t->delimiter == ' ' && !field.size)
            continue;
        t->columns++;
        run = is_number(field) ? run + 1 : 0;
        numbers += run > 0;
        if (run > t->numbers) {
            t->numbers = run;
            t->first_number = t->columns - run;
        }
    }
    bool holds_numbers = 2 * numbers > t->columns;
    t->columns += t->delimiter != ' ' && ends_empty;
    return holds_numbers;
}

/* One bad cell must not cost its column, so that NumPy names it. */
static void widen(table *t, qp_str rest, char newline)
{
    qp_str line;
    for (size_t i = 0; i < ROWS_SEEN && qp_str_split(&rest, newline, &line); i++) {
        table row = { .header_lines = t->header_lines };
        if (read_row(line, &row) && row.columns == t->columns && row.numbers > t->numbers)
            *t = row;
    }
}

static bool read_table(qp_ctx *ctx, qp_str text, table *t)
{
    bool has_index = false;
    char newline = text.size && memchr(text.data, '\n', text.size) ? '\n' : '\r';
    for (qp_str line; t->header_lines < MOST_HEADER_LINES && qp_str_split(&text, newline, &line);
         t->header_lines++) {
        if (read_row(line, t) && !is_pandas_header(ctx, line, t->delimiter)) {
            widen(t, text, newline);
            bool skips_index = has_index && t->first_number == 0 && t->numbers > 1;
            t->first_number += skips_index;
            t->numbers -= skips_index;
            return true;
        }
        has_index = line.size && line.data[0] == t->delimiter;
    }
    return false;
}

static qp_str arguments_for(qp_ctx *ctx, const table *t, const char *encoding)
{
    const qp_str none = QP_STR("");
    return qp_concat(
        ctx,
        t->delimiter == ' '    ? none
        : t->delimiter == '\t' ? QP_STR(", delimiter=\"\\t\"")
                               : qp_format(ctx, ", delimiter=\"%c\"", t->delimiter),
        t->header_lines ? qp_format(ctx, ", skiprows=%zu", t->header_lines) : none,
        t->numbers < t->columns ? qp_format(ctx, ", usecols=range(%zu, %zu)", t->first_number,
                                            t->first_number + t->numbers)
                                : none,
        t->has_quotes ? QP_STR(", quotechar='\"'") : none,
        t->has_decimal_commas ? QP_STR(", converters=lambda s: float(s.replace(\",\", \".\"))")
                              : none,
        qp_format(ctx, ", encoding=\"%s\", ndmin=2", encoding));
}

void qp_refuse_csv(qp_ctx *ctx, qp_str bytes, const qp_shape *input)
{
    qp_str text =
        qp_to_utf8(ctx, qp_str_head(bytes, bytes.size < MOST_BYTES ? bytes.size : MOST_BYTES));
    table t = { 0 };
    if (qp_has_control_bytes(text) || !read_table(ctx, text, &t))
        return;
    /* Latin-1 reads any header, and the numbers are ASCII. */
    const char *encoding = qp_str_starts(bytes, QP_STR("\xef\xbb\xbf")) ? "utf-8-sig"
                           : (uint8_t)bytes.data[0] >= 0xfe             ? "utf-16"
                                                                        : "latin-1";
    qp_shape sample = input ? *input : QP_UNKNOWN_SHAPE;
    sample.dims[0] = 1;
    int64_t width = qp_shape_count(&sample);
    qp_str reshape = QP_STR("");
    for (int axis = 1; width == (int64_t)t.numbers && sample.rank > 2 && axis < sample.rank; axis++)
        reshape = qp_format(ctx, "%s, %" PRId64 "%s", axis > 1 ? reshape.data : ".reshape(-1",
                            sample.dims[axis], axis + 1 == sample.rank ? ")" : "");
    qp_str misfit = width < 0 || width == (int64_t)t.numbers
                        ? QP_STR("")
                        : qp_format(ctx,
                                    "; a row has %zu numbers where a sample has %" PRId64
                                    ", so choose the columns with usecols, or reshape the rows",
                                    t.numbers, width);
    qp_fail_with_remedy(
        ctx, QP_ERR_INVALID_SAMPLES,
        (qp_remedy){ .text = qp_format(ctx,
                                       "Convert it: numpy.save(\"samples.npy\", "
                                       "numpy.loadtxt(\"samples.csv\"%s)%s)",
                                       arguments_for(ctx, &t, encoding).data, reshape.data) },
        "the samples are a table of text, such as a CSV file, and not a .npy or .npz file%s",
        misfit.data);
}
