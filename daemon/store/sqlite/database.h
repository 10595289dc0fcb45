/* A SQLite file that many threads use at once.
 *
 * A statement that writes returns once it has reached the disk. Those that arrive during one commit
 * share the next, so a sync is paid for by all of them. Reads have a connection of their own, and
 * never wait for a commit. In SQL, now() is milliseconds since 1970. steady_now() equals it when
 * the file is opened, and then follows no step of the system's clock. */
#ifndef QD_STORE_SQLITE_DATABASE_H
#define QD_STORE_SQLITE_DATABASE_H

#include <sqlite3.h>

#include "daemon/base/error.h"

typedef struct qd_database qd_database;

/* A statement's parameter. With neither a number nor text it is SQL's NULL. */
typedef struct qd_value {
    bool is_number;
    const char *text;
    int64_t number;
} qd_value;

enum { QD_MOST_VALUES = 8 };

typedef struct qd_statement {
    const char *sql; /* a constant: it is compiled once, and found again by its address */
    qd_value values[QD_MOST_VALUES];
    /* Optional. Takes each row, on any thread; false means that memory ran out. */
    bool (*take_row)(void *user, sqlite3_stmt *row, size_t index);
    void *user;
    size_t row_count; /* set by the call, also when it fails */
} qd_statement;

/* Runs the `migrations` that the file has not had; their count is the schema's version. A file of a
 * later version is refused and left as it is. */
qd_database *qd_database_open(const char *path, const char *const *migrations, int count,
                              qd_error *error);
void qd_database_close(qd_database *database);

/* Fails with QD_ERR_UNAVAILABLE if the file or its write-ahead log has been removed or replaced.
 * SQLite would go on using what it has open, and the next start would not find it. Every write
 * checks this. */
bool qd_database_check_files(qd_database *database, qd_error *error);

bool qd_database_read(qd_database *database, qd_statement *statement, qd_error *error);
bool qd_database_write(qd_database *database, qd_statement *statement, qd_error *error);

#endif
