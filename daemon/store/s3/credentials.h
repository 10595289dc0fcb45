/* The keys with which calls to S3 are signed.
 *
 * As in AWS's own clients, AWS_ACCESS_KEY_ID and its companions come first, and then the profile
 * AWS_PROFILE of the file AWS_SHARED_CREDENTIALS_FILE. No other server is ever asked for keys. */
#ifndef QD_STORE_S3_CREDENTIALS_H
#define QD_STORE_S3_CREDENTIALS_H

#include "daemon/base/error.h"

typedef struct qd_s3_credentials {
    char key_id[256], secret[256];
    char session_token[16384]; /* "" for keys that do not expire */
} qd_s3_credentials;

/* Reads the file anew each time, so keys that are rotated take effect at once. */
bool qd_s3_credentials_read(qd_s3_credentials *credentials, qd_error *error);

#endif
