#include "daemon/store/postgres/connection.h"

#include <poll.h>
#include <string.h>

#include "daemon/base/clock.h"
#include "daemon/base/text.h"

/* The URL overrides the settings before it. The keepalives notice a host that vanished under an
 * idle connection. Left to itself, libpq takes the first host of a list even if it is a standby. */
static const char *const keywords[] = {
    "connect_timeout",  "keepalives_idle",      "keepalives_interval",
    "keepalives_count", "client_encoding",      "fallback_application_name",
    "dbname",           "target_session_attrs", NULL,
};
#define VALUES(url, session)                                                                       \
    ((const char *const[]){ "5", "10", "5", "3", "UTF8", "quantd", url, session, NULL })

bool qd_postgres_check_url(const char *url, qd_error *error)
{
    const char *rest = strstr(url, "://");
    const char *last_at = strrchr(url, '@');
    bool ambiguous = rest && last_at && last_at > strpbrk(rest + strlen("://"), "@/");
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    bool valid = options && !ambiguous;
    PQconninfoFree(options);
    return valid || qd_fail(error, QD_ERR_INVALID_OPTION,
                            "--database takes a URL such as postgresql://USER@HOST:PORT/NAME; in a "
                            "password, write @ as %%40, / as %%2F and %% as %%25");
}

static bool can_connect(const char *url, const char *session)
{
    PGconn *connection = PQconnectdbParams(keywords, VALUES(url, session), 1);
    bool connected = PQstatus(connection) == CONNECTION_OK;
    PQfinish(connection);
    return connected;
}

bool qd_postgres_is_down(const char *url)
{
    return PQpingParams(keywords, VALUES(url, "any"), 1) != PQPING_OK ||
           (!can_connect(url, "read-write") && can_connect(url, "any"));
}

/* libpq writes a line for each host that it tried, and indents the advice under it. */
static bool fail(qd_error *error, qd_code code, const char *message)
{
    char causes[sizeof error->detail] = "";
    for (const char *line = message; *line;) {
        int length = (int)strcspn(line, "\n");
        if (*line != '\t')
            QD_APPEND(causes, "%s%.*s", *causes ? "; " : "", length, line);
        line += length + (line[length] == '\n');
    }
    return qd_fail(error, code, "PostgreSQL: %s", causes);
}

static bool fail_as_answered(const PGresult *result, qd_error *error)
{
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    bool disk_full = state && strcmp(state, "53100") == 0;
    return fail(error, disk_full ? QD_ERR_STORAGE_FULL : QD_ERR_UNAVAILABLE,
                message ? message : PQresultErrorMessage(result));
}

static bool wait_for(PGconn *connection, short events, int milliseconds)
{
    struct pollfd watched = { .fd = PQsocket(connection), .events = events };
    return poll(&watched, 1, milliseconds) > 0;
}

bool qd_postgres_has_input(PGconn *connection, int milliseconds)
{
    return wait_for(connection, POLLIN, milliseconds);
}

/* Sends and receives until PQgetResult would not block. */
static bool await_result(PGconn *connection, double deadline, qd_error *error)
{
    for (;;) {
        int unsent = PQflush(connection);
        if (unsent == 0 && !PQisBusy(connection))
            return true;
        double left = deadline - qd_clock_steady();
        if (left <= 0)
            return qd_fail(error, QD_ERR_UNAVAILABLE, "PostgreSQL was silent for %d s",
                           QD_POSTGRES_SECONDS);
        if (unsent >= 0)
            wait_for(connection, unsent ? POLLIN | POLLOUT : POLLIN, (int)left + 1);
        if (unsent < 0 || !PQconsumeInput(connection))
            return fail(error, QD_ERR_UNAVAILABLE, PQerrorMessage(connection));
    }
}

static bool send_statement(PGconn *connection, const char *statement, const char *const *parameters,
                           qd_error *error)
{
    int count = 0;
    while (parameters && parameters[count])
        count++;
    int sent = parameters ? PQsendQueryParams(connection, statement, count, NULL, parameters, NULL,
                                              NULL, 0)
                          : PQsendQuery(connection, statement);
    return sent || fail(error, QD_ERR_UNAVAILABLE, PQerrorMessage(connection));
}

PGresult *qd_postgres_run(PGconn *connection, const char *statement, const char *const *parameters,
                          qd_error *error)
{
    double deadline = qd_clock_steady() + QD_POSTGRES_SECONDS * 1000;
    PGresult *last = NULL;
    bool good = send_statement(connection, statement, parameters, error);
    /* Rows can come before the commit: only the end of the results says that it was made. */
    while (good && await_result(connection, deadline, error)) {
        PGresult *next = PQgetResult(connection);
        if (!next)
            return last;
        PQclear(last);
        last = next;
        ExecStatusType status = PQresultStatus(last);
        good = status == PGRES_TUPLES_OK || status == PGRES_COMMAND_OK ||
               fail_as_answered(last, error);
    }
    PQclear(last);
    return NULL;
}

/* libpq would print notices to standard error, in the middle of the log. */
static void ignore_notice(void *user, const char *message)
{
    (void)user;
    (void)message;
}

PGconn *qd_postgres_connect(const char *url, const char *statements, qd_error *error)
{
    PGconn *connection = PQconnectdbParams(keywords, VALUES(url, "read-write"), 1);
    PQsetNoticeProcessor(connection, ignore_notice, NULL);
    PGresult *result = NULL;
    if (PQstatus(connection) != CONNECTION_OK || PQsetnonblocking(connection, 1) != 0)
        fail(error, QD_ERR_UNAVAILABLE, PQerrorMessage(connection));
    else
        result = qd_postgres_run(connection, statements, NULL, error);
    if (!result) {
        PQfinish(connection);
        return NULL;
    }
    PQclear(result);
    return connection;
}
