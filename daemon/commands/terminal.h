/* Text for people, on standard output. Whatever is printed is made safe for a terminal first. */
#ifndef QD_COMMANDS_TERMINAL_H
#define QD_COMMANDS_TERMINAL_H

#include <jansson.h>

/* Ends the line. The cursor is at column `indent`, where further lines also begin. */
void qd_print_wrapped(const char *text, size_t indent);

enum { QD_CELL_SIZE = 512, QD_MOST_COLUMNS = 8 };

typedef struct qd_column {
    const char *title;
    const char *key;
    /* Writes the row's member `key`, which may be NULL, into an empty cell. */
    void (*format)(char cell[QD_CELL_SIZE], const json_t *value);
} qd_column;

/* A line for each object in `rows`. A column in which every cell is empty is left out. */
void qd_print_table(const json_t *rows, const qd_column *columns, size_t count);

#endif
