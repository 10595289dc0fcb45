/* AWS Signature Version 4, as S3 takes it.
 *
 * libcurl can sign too, but before 7.87 (Ubuntu 22.04 has 7.81) not in a way that S3 accepts. */
#ifndef QD_STORE_S3_SIGV4_H
#define QD_STORE_S3_SIGV4_H

#include "daemon/store/s3/credentials.h"

typedef struct qd_s3_request {
    const char *method;
    const char *target; /* the path and the query as they are sent: escaped, and the query sorted */
    const char *const *headers; /* QD_PAIRS, with the names in lower case and sorted */
    const char *time;           /* as in x-amz-date: 20130524T000000Z */
    const char *body_hash;      /* as in x-amz-content-sha256 */
    const char *region;
} qd_s3_request;

/* Writes the value of the header Authorization. */
enum { QD_S3_AUTHORIZATION_SIZE = 1024 };
bool qd_s3_sign(char authorization[QD_S3_AUTHORIZATION_SIZE], const qd_s3_request *request,
                const qd_s3_credentials *credentials, qd_error *error);

#endif
