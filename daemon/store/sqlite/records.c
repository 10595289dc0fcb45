/* Job records in SQLite. Each change is one statement. */
#include <stdlib.h>

#include "daemon/base/array.h"
#include "daemon/base/file.h"
#include "daemon/store/backend.h"
#include "daemon/store/sqlite/database.h"

/* Each string is one version of the schema. Never change one that was released: add another.
 *
 * `due_at` is when a queued job may be claimed, or when a running job's lease ends. It is on the
 * clock of steady_now(), so it is reset at each start. */
static const char *const migrations[] = {
    "CREATE TABLE jobs ("
    "  sequence INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, kind TEXT NOT NULL,"
    "  request_id TEXT NOT NULL, key TEXT, fingerprint TEXT NOT NULL, options TEXT NOT NULL,"
    "  state TEXT NOT NULL DEFAULT 'queued', result TEXT,"
    "  attempts INTEGER NOT NULL DEFAULT 0, interruptions INTEGER NOT NULL DEFAULT 0,"
    "  created_at INTEGER NOT NULL, due_at INTEGER NOT NULL DEFAULT 0,"
    "  started_at INTEGER, finished_at INTEGER, UNIQUE (kind, key));"
    "CREATE INDEX by_state ON jobs (state, kind);"
    "CREATE INDEX by_end ON jobs (finished_at, kind);",

    "ALTER TABLE jobs ADD COLUMN name TEXT NOT NULL DEFAULT '';"
    "ALTER TABLE jobs ADD COLUMN stage TEXT NOT NULL DEFAULT '';"
    "ALTER TABLE jobs ADD COLUMN permille INTEGER NOT NULL DEFAULT 0;",
};

#define AS_STORED(column) column
#define COLUMNS QD_JOB_COLUMNS(AS_STORED)

/* Goes with CLAIM_VALUES. */
#define IF_STILL_CLAIMED " WHERE id = ?1 AND attempts = ?2 AND state = 'running' RETURNING id"
#define CLAIM_VALUES(job) TEXT((job)->id), NUMBER((job)->attempts)

// clang-format off
#define TEXT(value) { .text = (value) }
#define NUMBER(value) { .is_number = true, .number = (int64_t)(value) }
// clang-format on

typedef struct sqlite_records {
    qd_records base;
    qd_database *database;
    qd_announcer announcer;
} sqlite_records;

static qd_database *database_of(qd_records *records)
{
    return ((sqlite_records *)records)->database;
}

static void set_listener(qd_records *records, qd_job_listener *listener, void *user)
{
    qd_announcer_set(&((sqlite_records *)records)->announcer, listener, user);
}

static bool announce(qd_records *records, const char *id)
{
    qd_announce(&((sqlite_records *)records)->announcer, id);
    return true;
}

static bool take_job(void *jobs, sqlite3_stmt *row, size_t index)
{
    const char *texts[QD_JOB_COLUMN_COUNT];
    for (int column = 0; column < QD_JOB_COLUMN_COUNT; column++) {
        const char *text = (const char *)sqlite3_column_text(row, column);
        texts[column] = text ? text : "";
    }
    return qd_job_from_row((qd_job *)jobs + index, texts);
}

/* qd_database_read or qd_database_write. */
typedef bool statement_runner(qd_database *database, qd_statement *statement, qd_error *error);

/* Runs a statement whose rows are COLUMNS. After a failure there are no jobs to clear. */
static bool fetch(qd_records *records, statement_runner *run, qd_statement *statement, qd_job *jobs,
                  qd_error *error)
{
    statement->take_row = take_job;
    statement->user = jobs;
    if (run(database_of(records), statement, error))
        return true;
    while (statement->row_count > 0)
        qd_job_clear(&jobs[--statement->row_count]);
    return false;
}

static bool found_one(const qd_statement *statement, qd_error *error)
{
    return statement->row_count > 0 || qd_fail(error, QD_ERR_NOT_FOUND, "there is no such job");
}

static bool change_one(qd_records *records, qd_statement *statement, qd_error *error)
{
    return qd_database_write(database_of(records), statement, error) && found_one(statement, error);
}

static bool insert(qd_records *records, const qd_job *job, uint64_t max_queued, qd_job *stored,
                   qd_error *error)
{
    qd_statement add = {
        .sql =
            "INSERT INTO jobs (id, kind, request_id, key, fingerprint, options, name, created_at)"
            " SELECT ?1, ?2, ?3, nullif(?4, ''), ?5, ?6, ?7, now()"
            " WHERE (SELECT count(*) FROM jobs WHERE state = 'queued') < ?8"
            " ON CONFLICT (kind, key) DO NOTHING RETURNING " COLUMNS,
        .values = { TEXT(job->id), TEXT(job->kind), TEXT(job->request_id), TEXT(job->key),
                    TEXT(job->fingerprint), TEXT(job->options), TEXT(job->name),
                    NUMBER(max_queued) },
    };
    if (!fetch(records, qd_database_write, &add, stored, error))
        return false;
    if (add.row_count > 0)
        return announce(records, job->id);
    qd_statement earlier = { .sql = "SELECT " COLUMNS " FROM jobs WHERE kind = ?1 AND key = ?2",
                             .values = { TEXT(job->kind), TEXT(job->key) } };
    return fetch(records, qd_database_read, &earlier, stored, error) &&
           (earlier.row_count > 0 || qd_fail_queue_full(error, max_queued));
}

static bool find(qd_records *records, const char *id, qd_job *job, qd_error *error)
{
    qd_statement statement = { .sql = "SELECT " COLUMNS " FROM jobs WHERE id = ?1",
                               .values = { TEXT(id) } };
    return fetch(records, qd_database_read, &statement, job, error) && found_one(&statement, error);
}

static bool remove_job(qd_records *records, const char *id, qd_error *error)
{
    qd_statement statement = { .sql = "DELETE FROM jobs WHERE id = ?1 RETURNING id",
                               .values = { TEXT(id) } };
    return change_one(records, &statement, error) && announce(records, id);
}

static bool list(qd_records *records, const qd_job_filter *filter, qd_job *jobs, size_t *count,
                 qd_error *error)
{
#define PAGE " kind = ?1 AND sequence < ?2 ORDER BY sequence DESC LIMIT ?3"
    bool any = filter->state == QD_STATE_COUNT;
    qd_statement statement = {
        .sql = any ? "SELECT " COLUMNS " FROM jobs NOT INDEXED WHERE" PAGE
                   : "SELECT " COLUMNS " FROM jobs INDEXED BY by_state WHERE state = ?4 AND" PAGE,
        .values = { TEXT(filter->kind), NUMBER(filter->before ? filter->before : INT64_MAX),
                    NUMBER(filter->limit), TEXT(any ? "" : qd_state_name(filter->state)) },
    };
    bool listed = fetch(records, qd_database_read, &statement, jobs, error);
    *count = statement.row_count;
    return listed;
}

static bool take_counts(void *counts, sqlite3_stmt *row, size_t index)
{
    ((uint64_t *)counts)[index] = (uint64_t)sqlite3_column_int64(row, 0);
    return true;
}

static bool count_jobs(qd_records *records, uint64_t *queued, uint64_t *running, qd_error *error)
{
    uint64_t counts[2] = { 0 };
    qd_statement statement = { .sql = "SELECT count(*) FROM jobs WHERE state = 'queued' UNION ALL "
                                      "SELECT count(*) FROM jobs WHERE state = 'running'",
                               .take_row = take_counts,
                               .user = counts };
    bool counted = qd_database_check_files(database_of(records), error) &&
                   qd_database_read(database_of(records), &statement, error);
    *queued = counts[0];
    *running = counts[1];
    return counted;
}

static bool claim(qd_records *records, const char *kind, bool interrupted_too, uint64_t lease,
                  qd_job *job, qd_error *error)
{
    qd_statement statement = {
        .sql = "UPDATE jobs SET state = 'running', attempts = attempts + 1, started_at = now(),"
               " interruptions = interruptions + (state = 'running'), due_at = steady_now() + ?3,"
               " stage = '', permille = 0"
               " WHERE sequence = (SELECT sequence FROM jobs INDEXED BY by_end"
               "  WHERE finished_at IS NULL AND kind = ?1 AND due_at <= steady_now()"
               "  AND (?2 OR (state = 'queued' AND interruptions = 0)) ORDER BY sequence LIMIT 1)"
               " RETURNING " COLUMNS,
        .values = { TEXT(kind), NUMBER(interrupted_too), NUMBER(lease) },
    };
    return fetch(records, qd_database_write, &statement, job, error) &&
           found_one(&statement, error);
}

static bool renew(qd_records *records, const qd_job *claimed, uint64_t lease, qd_error *error)
{
    qd_statement statement = {
        .sql = "UPDATE jobs SET due_at = steady_now() + ?3,"
               " stage = ?4, permille = ?5" IF_STILL_CLAIMED,
        .values = { CLAIM_VALUES(claimed), NUMBER(lease), TEXT(claimed->stage),
                    NUMBER(claimed->permille) },
    };
    return change_one(records, &statement, error);
}

static bool release(qd_records *records, const qd_job *claimed, uint64_t delay, qd_error *error)
{
    qd_statement statement = {
        .sql = "UPDATE jobs SET state = 'queued',"
               " due_at = steady_now() + ?3, result = ?4" IF_STILL_CLAIMED,
        .values = { CLAIM_VALUES(claimed), NUMBER(delay), TEXT(claimed->result) },
    };
    return change_one(records, &statement, error) && announce(records, claimed->id);
}

static bool finish(qd_records *records, const qd_job *claimed, qd_error *error)
{
    qd_statement statement = {
        .sql = "UPDATE jobs SET state = ?3, result = ?4, finished_at = now()" IF_STILL_CLAIMED,
        .values = { CLAIM_VALUES(claimed), TEXT(qd_state_name(claimed->state)),
                    TEXT(claimed->result) },
    };
    return change_one(records, &statement, error) && announce(records, claimed->id);
}

/* In batches: a small transaction holds up no submission, and fits on a nearly full disk. */
static bool expire(qd_records *records, uint64_t age, qd_error *error)
{
    enum { BATCH = 100 };
    qd_statement statement = {
        .sql = "DELETE FROM jobs WHERE sequence IN"
               " (SELECT sequence FROM jobs WHERE finished_at <= now() - ?1 LIMIT ?2) RETURNING id",
        .values = { NUMBER(age), NUMBER(BATCH) },
    };
    do {
        statement.row_count = 0;
        if (!qd_database_write(database_of(records), &statement, error))
            return false;
    } while (statement.row_count == BATCH);
    return true;
}

static void close_records(qd_records *records)
{
    qd_database_close(database_of(records));
    free(records);
}

static const qd_records_methods methods = {
    .close = close_records,
    .listen = set_listener,
    .insert = insert,
    .find = find,
    .remove = remove_job,
    .list = list,
    .count = count_jobs,
    .claim = claim,
    .renew = renew,
    .release = release,
    .finish = finish,
    .expire = expire,
};

qd_records *qd_sqlite_open(const char *folder, qd_error *error)
{
    char path[PATH_MAX];
    if (!qd_path_join(path, folder, "jobs.db", error))
        return NULL;
    qd_database *database = qd_database_open(path, migrations, QD_COUNT(migrations), error);
    if (!database)
        return NULL;
    sqlite_records *self = malloc(sizeof *self);
    if (!self) {
        qd_database_close(database);
        qd_fail_memory(error);
        return NULL;
    }
    *self = (sqlite_records){ { &methods }, database, .announcer.lock = PTHREAD_MUTEX_INITIALIZER };

    /* Should this fail, on a full disk say, the leases still end by themselves. */
    qd_error ignored;
    qd_statement requeue = { .sql = "UPDATE jobs SET state = 'queued', due_at = 0,"
                                    " interruptions = interruptions + (state = 'running')"
                                    " WHERE finished_at IS NULL AND due_at > 0" };
    qd_database_write(database, &requeue, &ignored);
    return &self->base;
}
