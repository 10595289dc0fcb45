/* Who may call the daemon.
 *
 * If the daemon has tokens, a caller must send one. If it has none, anyone who can connect may
 * call, except a web page from another site, which could otherwise reach loopback through its
 * visitor's browser. */
#ifndef QD_HTTP_ACCESS_H
#define QD_HTTP_ACCESS_H

#include "daemon/base/settings/config.h"

typedef struct qd_access qd_access;

/* A request's headers; NULL where absent. */
typedef struct qd_caller {
    const char *authorization, *host, *origin, *fetch_site;
} qd_caller;

/* `token` is QUANTD_TOKEN or NULL, and is borrowed. Refuses to leave the daemon open beyond
 * loopback unless the configuration says so. */
qd_access *qd_access_new(const qd_config *config, const char *token, bool loopback,
                         qd_error *error);
/* Takes NULL. */
void qd_access_free(qd_access *access);

/* Reads --token-file again, and so may block. After a failure the old tokens stand. */
bool qd_access_reload(qd_access *access, qd_error *error);

/* From any thread. */
bool qd_access_check(qd_access *access, const qd_caller *caller, qd_error *error);

#endif
