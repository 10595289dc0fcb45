/* One call over libcurl: its URL and headers, the bodies both ways, and the watch for silence. */
#ifndef QD_REMOTE_TRANSFER_H
#define QD_REMOTE_TRANSFER_H

#include <curl/curl.h>

#include "daemon/remote/remote.h"

/* Sets every option that differs between calls, so that the handle can be used again. */
bool qd_remote_transfer(const qd_remote *remote, CURL *handle, const qd_call *call,
                        qd_answer *answer, qd_error *error);

#endif
