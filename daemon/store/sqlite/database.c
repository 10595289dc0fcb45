#include "daemon/store/sqlite/database.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/base/array.h"
#include "daemon/base/clock.h"
#include "daemon/base/file.h"

enum {
    MOST_STATEMENTS = 16, /* different ones, on each of the two connections */
    BUSY_TIMEOUT = 5000,
    RESERVE_SIZE = 256 << 10,
};

typedef struct connection {
    sqlite3 *handle;
    struct {
        const char *sql;
        sqlite3_stmt *compiled;
    } known[MOST_STATEMENTS];
} connection;

typedef struct pending {
    STAILQ_ENTRY(pending) link;
    qd_statement *statement;
    qd_error *error;
    bool ended, written;
} pending;

typedef STAILQ_HEAD(group, pending) group;

typedef struct open_file {
    const char *path;
    struct stat status;
} open_file;

struct qd_database {
    pthread_mutex_t read_lock;
    connection reader;

    pthread_mutex_t write_lock;
    pthread_cond_t committed;
    group next;
    bool committing; /* one thread has the writer */
    connection writer;

    /* Fixed once it is open */
    double steady_offset;
    open_file files[2];
    char reserve[PATH_MAX + 16];
};

/* sqlite3_system_errno does not report a failed write to the write-ahead log, so that file is asked
 * for its own errno. */
static int errno_of(sqlite3 *handle)
{
    int number = sqlite3_system_errno(handle);
    sqlite3_file *log = NULL;
    if (sqlite3_extended_errcode(handle) == SQLITE_IOERR_WRITE)
        sqlite3_file_control(handle, "main", SQLITE_FCNTL_JOURNAL_POINTER, (void *)&log);
    if (log && log->pMethods)
        log->pMethods->xFileControl(log, SQLITE_FCNTL_LAST_ERRNO, &number);
    return number;
}

static bool fail(const connection *failed, qd_error *error)
{
    int code = sqlite3_errcode(failed->handle);
    int cause = code == SQLITE_IOERR ? errno_of(failed->handle) : 0;
    bool full = code == SQLITE_FULL || cause == ENOSPC || cause == EDQUOT || cause == EFBIG;
    bool transient = code == SQLITE_BUSY || code == SQLITE_NOMEM || code == SQLITE_IOERR;
    qd_code other = transient ? QD_ERR_UNAVAILABLE : QD_ERR_INTERNAL;
    const char *path = failed->handle ? sqlite3_db_filename(failed->handle, "main") : NULL;
    return qd_fail(error, full ? QD_ERR_STORAGE_FULL : other, "cannot use %s: %s",
                   path && *path ? path : "the jobs' database",
                   full ? "the disk is full" : sqlite3_errmsg(failed->handle));
}

static bool run_script(const connection *on, const char *sql, qd_error *error)
{
    return sqlite3_exec(on->handle, sql, NULL, NULL, NULL) == SQLITE_OK || fail(on, error);
}

static sqlite3_stmt *compile(connection *on, const char *sql)
{
    size_t i = 0;
    while (i < MOST_STATEMENTS && on->known[i].sql && on->known[i].sql != sql)
        i++;
    assert(i < MOST_STATEMENTS);
    on->known[i].sql = sql;
    if (!on->known[i].compiled)
        sqlite3_prepare_v2(on->handle, sql, -1, &on->known[i].compiled, NULL);
    return on->known[i].compiled;
}

static bool run(connection *on, qd_statement *statement, qd_error *error)
{
    sqlite3_stmt *compiled = compile(on, statement->sql);
    if (!compiled)
        return fail(on, error);
    for (int i = 0; i < sqlite3_bind_parameter_count(compiled); i++) {
        qd_value value = statement->values[i];
        if (value.is_number)
            sqlite3_bind_int64(compiled, i + 1, value.number);
        else
            sqlite3_bind_text(compiled, i + 1, value.text, -1, SQLITE_STATIC);
    }
    int step = SQLITE_ROW;
    bool taken = true;
    while (taken && (step = sqlite3_step(compiled)) == SQLITE_ROW) {
        size_t index = statement->row_count++;
        taken = !statement->take_row || statement->take_row(statement->user, compiled, index);
    }
    bool done = taken ? step == SQLITE_DONE || fail(on, error) : qd_fail_memory(error);
    sqlite3_reset(compiled);
    return done;
}

bool qd_database_check_files(qd_database *database, qd_error *error)
{
    for (size_t i = 0; i < QD_COUNT(database->files); i++) {
        const open_file *file = &database->files[i];
        struct stat now;
        if (stat(file->path, &now) != 0 || now.st_dev != file->status.st_dev ||
            now.st_ino != file->status.st_ino)
            return qd_fail(
                error, QD_ERR_UNAVAILABLE,
                "%s has been removed or replaced, so jobs would be lost: restart the daemon",
                file->path);
    }
    return true;
}

bool qd_database_read(qd_database *database, qd_statement *statement, qd_error *error)
{
    pthread_mutex_lock(&database->read_lock);
    bool done = run(&database->reader, statement, error);
    pthread_mutex_unlock(&database->read_lock);
    return done;
}

static bool commit(connection *writer, const group *writes, qd_error *error)
{
    bool written = run_script(writer, "BEGIN IMMEDIATE", error);
    for (pending *one = STAILQ_FIRST(writes); written && one; one = STAILQ_NEXT(one, link))
        written = run(writer, one->statement, error);
    if (written && run_script(writer, "COMMIT", error))
        return true;
    /* The disk may be full. After a checkpoint, the write-ahead log reuses the room that it has. */
    sqlite3_exec(writer->handle, "ROLLBACK", NULL, NULL, NULL);
    sqlite3_wal_checkpoint(writer->handle, NULL);
    return false;
}

/* Commits all the writes that wait, for their threads too. Holds the lock on entry and on return.
 */
static void commit_waiting(qd_database *database)
{
    group writes = STAILQ_HEAD_INITIALIZER(writes);
    STAILQ_CONCAT(&writes, &database->next);
    database->committing = true;
    pthread_mutex_unlock(&database->write_lock);
    qd_error error;
    bool written =
        qd_database_check_files(database, &error) && commit(&database->writer, &writes, &error);
    pthread_mutex_lock(&database->write_lock);
    for (pending *one = STAILQ_FIRST(&writes); one; one = STAILQ_NEXT(one, link)) {
        one->ended = true;
        one->written = written;
        if (!written)
            *one->error = error;
    }
    database->committing = false;
    pthread_cond_broadcast(&database->committed);
}

bool qd_database_write(qd_database *database, qd_statement *statement, qd_error *error)
{
    pending mine = { .statement = statement, .error = error };
    pthread_mutex_lock(&database->write_lock);
    STAILQ_INSERT_TAIL(&database->next, &mine, link);
    while (!mine.ended) {
        if (database->committing)
            pthread_cond_wait(&database->committed, &database->write_lock);
        else
            commit_waiting(database);
    }
    pthread_mutex_unlock(&database->write_lock);
    return mine.written; // NOLINT(clang-analyzer-core.StackAddressEscape): its group has ended
}

/* Opening */

static void give_now(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    (void)values;
    sqlite3_result_int64(context, qd_clock_now());
}

static void give_steady_now(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    (void)values;
    const qd_database *database = sqlite3_user_data(context);
    sqlite3_result_int64(context, (int64_t)(database->steady_offset + qd_clock_steady()));
}

static bool open_connection(qd_database *database, connection *opened, const char *path,
                            qd_error *error)
{
    int traits = SQLITE_UTF8 | SQLITE_DETERMINISTIC;
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    return (sqlite3_open_v2(path, &opened->handle, flags, NULL) == SQLITE_OK &&
            sqlite3_busy_timeout(opened->handle, BUSY_TIMEOUT) == SQLITE_OK &&
            sqlite3_create_function(opened->handle, "now", 0, traits, NULL, give_now, NULL, NULL) ==
                SQLITE_OK &&
            sqlite3_create_function(opened->handle, "steady_now", 0, traits, database,
                                    give_steady_now, NULL, NULL) == SQLITE_OK) ||
           fail(opened, error);
}

static bool take_version(void *version, sqlite3_stmt *row, size_t index)
{
    (void)index;
    *(int *)version = sqlite3_column_int(row, 0);
    return true;
}

static bool migrate(connection *writer, const char *const *migrations, int count, qd_error *error)
{
    const char *path = sqlite3_db_filename(writer->handle, "main");
    bool has_log = access(sqlite3_filename_wal(path), F_OK) == 0;
    int version = 0;
    qd_statement ask = { "PRAGMA user_version", .take_row = take_version, .user = &version };
    if (!run(writer, &ask, error))
        return false;
    if (version < 0 || version > count) {
        sqlite3_db_config(writer->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log, NULL);
        return qd_fail(error, QD_ERR_INTERNAL,
                       "%s has schema version %d, from a newer quantd; this one reads up to %d. "
                       "Upgrade, or give another --data-dir",
                       path, version, count);
    }
    bool migrated = run_script(writer,
                               "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                               "PRAGMA wal_autocheckpoint = 200; PRAGMA temp_store = MEMORY",
                               error);
    for (; migrated && version < count; version++) {
        char ending[64];
        snprintf(ending, sizeof ending, "PRAGMA user_version = %d; COMMIT", version + 1);
        migrated = run_script(writer, "BEGIN IMMEDIATE", error) &&
                   run_script(writer, migrations[version], error) &&
                   run_script(writer, ending, error);
    }
    return migrated;
}

static bool note_files(qd_database *database, qd_error *error)
{
    const char *path = sqlite3_db_filename(database->writer.handle, "main");
    database->files[0].path = path;
    database->files[1].path = sqlite3_filename_wal(path);
    for (open_file *file = database->files; file < database->files + QD_COUNT(database->files);
         file++)
        if (stat(file->path, &file->status) != 0)
            return qd_fail_system(error, "cannot use %s", file->path);
    return true;
}

/* Closing removes the log and its index, and opening needs room for them again. A file of zeros
 * keeps that room meanwhile, so that jobs can be deleted from a disk that has filled up. */
static void reserve_room(const char *path)
{
    static const uint8_t zeros[4096];
    int descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return;
    for (size_t size = 0; size < RESERVE_SIZE && write(descriptor, zeros, sizeof zeros) > 0;)
        size += sizeof zeros;
    close(descriptor);
}

qd_database *qd_database_open(const char *path, const char *const *migrations, int count,
                              qd_error *error)
{
    qd_database *database = qd_allocate(sizeof *database, error);
    if (!database)
        return NULL;
    pthread_mutex_init(&database->read_lock, NULL);
    pthread_mutex_init(&database->write_lock, NULL);
    pthread_cond_init(&database->committed, NULL);
    STAILQ_INIT(&database->next);
    database->steady_offset = (double)qd_clock_now() - qd_clock_steady();
    snprintf(database->reserve, sizeof database->reserve, "%s-reserve", path);
    bool had_reserve = unlink(database->reserve) == 0;
    if (open_connection(database, &database->writer, path, error) &&
        migrate(&database->writer, migrations, count, error) &&
        open_connection(database, &database->reader, path, error) && note_files(database, error))
        return database;
    if (!had_reserve)
        *database->reserve = '\0'; /* a folder that is refused is left as it was */
    qd_database_close(database);
    return NULL;
}

static void close_connection(connection *closed)
{
    for (size_t i = 0; i < MOST_STATEMENTS; i++)
        sqlite3_finalize(closed->known[i].compiled);
    sqlite3_close(closed->handle);
}

void qd_database_close(qd_database *database)
{
    close_connection(&database->reader);
    close_connection(&database->writer);
    if (*database->reserve)
        reserve_room(database->reserve);
    free(database);
}
