/* Connections to PostgreSQL: a small pool for statements, and one more that listens.
 *
 * Every wait has a deadline, and a connection that broke is replaced when one is next needed. A
 * statement is never sent twice, so one that failed with QD_ERR_UNAVAILABLE may still have been
 * committed. No error shows the URL, which may hold a password. */
#ifndef QD_STORE_POSTGRES_CONNECTION_POOL_H
#define QD_STORE_POSTGRES_CONNECTION_POOL_H

#include <libpq-fe.h>

#include "daemon/store/records.h"

typedef struct qd_postgres_pool qd_postgres_pool;

/* The strings are borrowed. */
typedef struct qd_postgres_pool_setup {
    const char *url;
    const char *prepare; /* statements that each new connection runs first */
    const char *listen;  /* a LISTEN statement */
} qd_postgres_pool_setup;

/* Succeeds while the server is down, but not if it is up and refuses us. */
qd_postgres_pool *qd_postgres_pool_open(const qd_postgres_pool_setup *setup, qd_error *error);
void qd_postgres_pool_close(qd_postgres_pool *pool);

/* Runs one statement, whose parameters end with NULL. The caller clears the result. */
PGresult *qd_postgres_pool_run(qd_postgres_pool *pool, const char *statement,
                               const char *const *parameters, qd_error *error);

/* The listener is given each notification's payload, and NULL after a reconnection, when some
 * may have been missed. */
void qd_postgres_pool_listen(qd_postgres_pool *pool, qd_job_listener *listener, void *user);

#endif
