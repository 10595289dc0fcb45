/* What remote.c, which keeps the connections, shares with transfer.c, which makes one call. */
#ifndef QD_REMOTE_INTERNAL_H
#define QD_REMOTE_INTERNAL_H

#include <curl/curl.h>
#include <pthread.h>

#include "daemon/remote/remote.h"

struct qd_remote {
    char name[16];
    char *url;
    char *token_header; /* or NULL */
    char signing[128];  /* for CURLOPT_AWS_SIGV4, or "" */

    pthread_mutex_t lock;
    CURL *model; /* has the options of every call, and is only ever copied */
    CURL *idle[16];
    size_t idle_count;
};

/* Sets every option that differs between calls, so that the handle can be used again. */
bool qd_remote_transfer(const qd_remote *remote, CURL *handle, const qd_call *call,
                        qd_answer *answer, qd_error *error);

#endif
