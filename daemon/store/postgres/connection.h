/* One connection to PostgreSQL, on which nothing waits for longer than QD_POSTGRES_SECONDS. */
#ifndef QD_STORE_POSTGRES_CONNECTION_H
#define QD_STORE_POSTGRES_CONNECTION_H

#include <libpq-fe.h>

#include "daemon/base/error.h"

enum { QD_POSTGRES_SECONDS = 5 };

/* Refuses a URL that libpq would misread, or would repeat in a message. */
bool qd_postgres_check_url(const char *url, qd_error *error);

/* Whether no server answers, or only ones that are read-only, as during a failover. A server that
 * refuses our password is not down. */
bool qd_postgres_is_down(const char *url);

/* Connects to the first of the URL's hosts that takes writes, and runs `statements`. */
PGconn *qd_postgres_connect(const char *url, const char *statements, qd_error *error);

/* The last result, for the caller to clear. `parameters` ends with NULL; if it is NULL itself,
 * `statement` may be several. After a failure the connection is fit only for PQfinish. */
PGresult *qd_postgres_run(PGconn *connection, const char *statement, const char *const *parameters,
                          qd_error *error);

/* Whether the server has sent something, or hung up, within that time. */
bool qd_postgres_has_input(PGconn *connection, int milliseconds);

#endif
