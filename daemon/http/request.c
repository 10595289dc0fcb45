#include "daemon/http/request.h"

#include "daemon/base/clock.h"
#include "daemon/http/state.h"

void *qd_request_context(const qd_request *request)
{
    return request->server->setup.context;
}

const char *qd_request_id(const qd_request *request)
{
    return request->id;
}

const char *qd_request_path_parameter(const qd_request *request)
{
    return request->path_parameter;
}

const char *qd_request_header(const qd_request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection->handle, MHD_HEADER_KIND, name);
}

json_t *qd_request_query(const qd_request *request)
{
    return request->query;
}

qp_bytes qd_request_body(const qd_request *request)
{
    return qd_upload_bytes(&request->upload);
}

void qd_request_drop_body(qd_request *request)
{
    qd_upload_free_buffers(&request->upload);
}

void qd_request_attach(qd_request *request, void *state, void (*release)(void *state),
                       void (*cancel)(void *state))
{
    request->state = state;
    request->release = release;
    if (cancel) /* a handler passes NULL, and must not write what the loop may be reading */
        request->cancel = cancel;
}

void *qd_request_state(const qd_request *request)
{
    return request->state;
}

void qd_request_watch(qd_request *request, const char *topic, double milliseconds)
{
    request->topic = topic;
    request->watch_until = qd_clock_steady() + milliseconds;
}

bool qd_request_may_wait(const qd_request *request)
{
    return request->may_wait;
}
