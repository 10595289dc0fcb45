/* Calls to S3: finds the endpoint and the region, signs each call, sends a checksum with its body,
 * and repeats it after the faults that AWS's own clients take to be transient. */
#ifndef QD_STORE_S3_CLIENT_H
#define QD_STORE_S3_CLIENT_H

#include "daemon/base/settings/config.h"
#include "daemon/remote/remote.h"

typedef struct qd_s3_client {
    qd_remote *remote;
    const char *region;
} qd_s3_client;

/* Checks the settings, and connects to nothing yet. */
bool qd_s3_client_open(qd_s3_client *client, const qd_config *config, qd_error *error);
/* Also after a failure to open it. */
void qd_s3_client_close(qd_s3_client *client);

/* True for a status of 2xx. The path is /BUCKET/KEY, and the query must be sorted by name. The
 * caller frees the answer's text, after a failure too; its status is 0 if none came. */
bool qd_s3_call(const qd_s3_client *client, qd_call call, qd_answer *answer, qd_error *error);

/* Whether a call that failed with this answer might succeed later with no change of settings. */
bool qd_s3_is_transient(const qd_answer *answer);

#endif
