#include "daemon/commands/terminal.h"

#include <assert.h>
#include <string.h>

#include "daemon/base/text.h"

enum { LINE_WIDTH = 100, WIDEST_COLUMN = 72, PARAGRAPH_SIZE = 4096 };

void qd_print_wrapped(const char *text, size_t indent)
{
    char clean[PARAGRAPH_SIZE];
    QD_COPY(clean, text);
    qd_text_clean(clean);
    size_t column = indent;
    for (char *rest = clean; rest;) {
        const char *word = strsep(&rest, " ");
        if (column > indent && column + 1 + strlen(word) > LINE_WIDTH) {
            printf("\n%*s", (int)indent, "");
            column = indent;
        }
        column += (size_t)printf("%s%s", column > indent ? " " : "", word);
    }
    putchar('\n');
}

/* With no row, the column's title. */
static void fill_cell(char cell[QD_CELL_SIZE], const qd_column *column, const json_t *row)
{
    qd_text_copy(cell, QD_CELL_SIZE, row ? "" : column->title);
    if (row)
        column->format(cell, json_object_get(row, column->key));
    qd_text_clean(cell);
}

static size_t width_of(const char *text)
{
    size_t width = 0;
    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}

static size_t measure(const json_t *rows, const qd_column *column)
{
    char cell[QD_CELL_SIZE];
    size_t widest = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        fill_cell(cell, column, json_array_get(rows, i));
        if (width_of(cell) > widest)
            widest = width_of(cell);
    }
    if (widest > 0 && widest < strlen(column->title))
        return strlen(column->title);
    return widest < WIDEST_COLUMN ? widest : WIDEST_COLUMN;
}

static void print_row(const json_t *row, const qd_column *columns, const size_t *widths,
                      size_t count)
{
    char cell[QD_CELL_SIZE];
    size_t gap = 2;
    for (size_t i = 0; i < count; i++) {
        if (widths[i] == 0)
            continue;
        fill_cell(cell, &columns[i], row);
        if (*cell) {
            printf("%*s%s", (int)gap, "", cell);
            gap = 0;
        }
        gap += 2 + (width_of(cell) < widths[i] ? widths[i] - width_of(cell) : 0);
    }
    putchar('\n');
}

void qd_print_table(const json_t *rows, const qd_column *columns, size_t count)
{
    assert(count <= QD_MOST_COLUMNS);
    size_t widths[QD_MOST_COLUMNS];
    for (size_t i = 0; i < count; i++)
        widths[i] = measure(rows, &columns[i]);
    print_row(NULL, columns, widths, count);
    for (size_t i = 0; i < json_array_size(rows); i++)
        print_row(json_array_get(rows, i), columns, widths, count);
}
