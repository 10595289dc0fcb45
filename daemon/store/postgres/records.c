/* Job records in PostgreSQL, shared by replicas. The schema is in schema.sql.
 *
 * Each method is one statement, so no lock is ever held while the server waits for a replica. */
#include <inttypes.h>
#include <stdlib.h>

#include "daemon/store/backend.h"
#include "daemon/store/postgres/connection_pool.h"

typedef struct postgres {
    qd_records records;
    qd_postgres_pool *pool;
} postgres;

#define MILLISECONDS(column) "floor(extract(epoch FROM " column ") * 1000)::bigint"
#define INTERVAL(parameter) parameter "::float8 * interval '1 millisecond'"

// clang-format off
#define COLUMNS QD_JOB_COLUMNS(MILLISECONDS)
#define IF_STILL_CLAIMED " WHERE id = $1 AND attempts = $2 AND state = 'running' RETURNING id"

static const char insert_sql[] =
    "SELECT " COLUMNS " FROM quantd_insert($1, $2, $3, nullif($4, ''), $5, $6, $7, $8)";
static const char find_sql[] = "SELECT " COLUMNS " FROM quantd_jobs WHERE id = $1";
static const char remove_sql[] = "DELETE FROM quantd_jobs WHERE id = $1 RETURNING id";
static const char list_sql[] =
    "SELECT " COLUMNS " FROM quantd_jobs"
    " WHERE kind = $1 AND ($2 = '' OR state = $2) AND ($3::bigint = 0 OR sequence < $3)"
    " ORDER BY sequence DESC LIMIT $4";
static const char count_sql[] =
    "SELECT count(*) FILTER (WHERE state = 'queued'), count(*) FILTER (WHERE state = 'running')"
    " FROM quantd_jobs WHERE state IN ('queued', 'running')";
static const char claim_sql[] =
    "UPDATE quantd_jobs SET state = 'running', attempts = attempts + 1, started_at = now(),"
    "     stage = '', permille = 0,"
    "     interruptions = interruptions + (state = 'running')::int, due_at = now() + " INTERVAL("$3")
    " WHERE sequence = ("
    "     SELECT sequence FROM quantd_jobs"
    "     WHERE kind = $1 AND state IN ('queued', 'running') AND due_at <= now()"
    "         AND ($2 OR (state = 'queued' AND interruptions = 0))"
    "     ORDER BY sequence LIMIT 1 FOR UPDATE SKIP LOCKED)"
    " RETURNING " COLUMNS;
static const char renew_sql[] =
    "UPDATE quantd_jobs SET stage = $4, permille = $5, due_at = now() + " INTERVAL("$3") IF_STILL_CLAIMED;
static const char release_sql[] =
    "UPDATE quantd_jobs SET state = 'queued', result = nullif($4, ''),"
    "     due_at = now() + " INTERVAL("$3") IF_STILL_CLAIMED;
static const char finish_sql[] =
    "UPDATE quantd_jobs SET state = $3, result = nullif($4, ''), finished_at = now()" IF_STILL_CLAIMED;
/* In batches, each well within the statement timeout. */
static const char expire_sql[] =
    "DELETE FROM quantd_jobs WHERE sequence IN ("
    "     SELECT sequence FROM quantd_jobs WHERE finished_at <= now() - " INTERVAL("$1")
    "     LIMIT 1000 FOR UPDATE SKIP LOCKED)"
    " RETURNING id";

static const char schema_sql[] = {
#include "daemon/store/postgres/schema.sql.inc"
    '\0'
};
// clang-format on

enum { NUMBER_SIZE = 24 };

static const char *format_number(char text[NUMBER_SIZE], uint64_t number)
{
    snprintf(text, NUMBER_SIZE, "%" PRIu64, number);
    return text;
}

/* Both last until the end of the enclosing block. */
#define NUMBER(number) format_number((char[NUMBER_SIZE]){ 0 }, (uint64_t)(number))
#define PARAMETERS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static PGresult *run(qd_records *records, const char *statement, const char *const *parameters,
                     qd_error *error)
{
    return qd_postgres_pool_run(((postgres *)records)->pool, statement, parameters, error);
}

static int64_t number_at(const PGresult *result, int row, int column)
{
    return strtoll(PQgetvalue(result, row, column), NULL, 10);
}

static bool read_job(const PGresult *result, int row, qd_job *job, qd_error *error)
{
    const char *texts[QD_JOB_COLUMN_COUNT];
    for (int column = 0; column < QD_JOB_COLUMN_COUNT; column++)
        texts[column] = PQgetvalue(result, row, column);
    return qd_job_from_row(job, texts) || qd_fail_memory(error);
}

/* Runs a statement that gives one row, or none: QD_ERR_NOT_FOUND. `job` is optional. */
static bool run_for_one(qd_records *records, const char *statement, const char *const *parameters,
                        qd_job *job, qd_error *error)
{
    PGresult *result = run(records, statement, parameters, error);
    if (!result)
        return false;
    bool found = PQntuples(result) > 0 ? !job || read_job(result, 0, job, error)
                                       : qd_fail(error, QD_ERR_NOT_FOUND, "there is no such job");
    PQclear(result);
    return found;
}

static bool insert(qd_records *records, const qd_job *job, uint64_t max_queued, qd_job *stored,
                   qd_error *error)
{
    if (run_for_one(records, insert_sql,
                    PARAMETERS(job->id, job->kind, job->request_id, job->key, job->fingerprint,
                               job->options, job->name, NUMBER(max_queued)),
                    stored, error))
        return true;
    return error->code == QD_ERR_NOT_FOUND && qd_fail_queue_full(error, max_queued);
}

static bool find(qd_records *records, const char *id, qd_job *job, qd_error *error)
{
    return run_for_one(records, find_sql, PARAMETERS(id), job, error);
}

static bool remove_job(qd_records *records, const char *id, qd_error *error)
{
    return run_for_one(records, remove_sql, PARAMETERS(id), NULL, error);
}

static bool list(qd_records *records, const qd_job_filter *filter, qd_job *jobs, size_t *count,
                 qd_error *error)
{
    const char *state = filter->state == QD_STATE_COUNT ? "" : qd_state_name(filter->state);
    PGresult *result =
        run(records, list_sql,
            PARAMETERS(filter->kind, state, NUMBER(filter->before), NUMBER(filter->limit)), error);
    bool listed = result != NULL;
    *count = 0;
    for (int row = 0; listed && row < PQntuples(result); row++) {
        listed = read_job(result, row, &jobs[row], error);
        *count += listed;
    }
    while (!listed && *count > 0)
        qd_job_clear(&jobs[--*count]);
    PQclear(result);
    return listed;
}

static bool count_jobs(qd_records *records, uint64_t *queued, uint64_t *running, qd_error *error)
{
    PGresult *result = run(records, count_sql, NULL, error);
    if (!result)
        return false;
    *queued = (uint64_t)number_at(result, 0, 0);
    *running = (uint64_t)number_at(result, 0, 1);
    PQclear(result);
    return true;
}

static bool claim(qd_records *records, const char *kind, bool interrupted_too, uint64_t lease,
                  qd_job *job, qd_error *error)
{
    return run_for_one(records, claim_sql, PARAMETERS(kind, NUMBER(interrupted_too), NUMBER(lease)),
                       job, error);
}

static bool renew(qd_records *records, const qd_job *claimed, uint64_t lease, qd_error *error)
{
    return run_for_one(records, renew_sql,
                       PARAMETERS(claimed->id, NUMBER(claimed->attempts), NUMBER(lease),
                                  claimed->stage, NUMBER(claimed->permille)),
                       NULL, error);
}

static bool release(qd_records *records, const qd_job *claimed, uint64_t delay, qd_error *error)
{
    return run_for_one(records, release_sql,
                       PARAMETERS(claimed->id, NUMBER(claimed->attempts), NUMBER(delay),
                                  claimed->result ? claimed->result : ""),
                       NULL, error);
}

static bool finish(qd_records *records, const qd_job *claimed, qd_error *error)
{
    return run_for_one(records, finish_sql,
                       PARAMETERS(claimed->id, NUMBER(claimed->attempts),
                                  qd_state_name(claimed->state),
                                  claimed->result ? claimed->result : ""),
                       NULL, error);
}

static bool expire(qd_records *records, uint64_t age, qd_error *error)
{
    while (run_for_one(records, expire_sql, PARAMETERS(NUMBER(age)), NULL, error))
        continue;
    return error->code == QD_ERR_NOT_FOUND;
}

static void set_listener(qd_records *records, qd_job_listener *listener, void *user)
{
    qd_postgres_pool_listen(((postgres *)records)->pool, listener, user);
}

static void close_records(qd_records *records)
{
    qd_postgres_pool_close(((postgres *)records)->pool);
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

qd_records *qd_postgres_open(const char *url, qd_error *error)
{
    postgres *self = qd_allocate(sizeof *self, error);
    if (!self)
        return NULL;
    qd_postgres_pool_setup setup = { .url = url,
                                     .prepare = schema_sql,
                                     .listen = "LISTEN quantd_jobs" };
    *self = (postgres){ { &methods }, qd_postgres_pool_open(&setup, error) };
    if (self->pool)
        return &self->records;
    free(self);
    return NULL;
}
