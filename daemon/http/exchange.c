#include "daemon/http/exchange.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/base/clock.h"
#include "daemon/base/id.h"
#include "daemon/base/memory.h"
#include "daemon/base/telemetry/log.h"
#include "daemon/base/telemetry/metrics.h"
#include "daemon/base/text.h"
#include "daemon/base/threads/io_pool.h"
#include "daemon/base/threads/thread.h"
#include "daemon/http/admit.h"
#include "daemon/http/reply.h"
#include "daemon/http/state.h"

enum {
    STATUS_CLIENT_LEFT = 499,
    UPLOAD_MEMORY = 64 << 20,   /* shared out among the uploads in progress */
    FORM_MEMORY = 256 << 10,    /* the most for one multipart form */
    HEAVY_SIZE = 256 << 10,     /* a request that moved more bytes is freed off the loop's thread */
    HEAVY_TIME = 2,             /* and so is one whose handler took more milliseconds */
    MOST_DISCARDED = 256 << 20, /* of a refused body, beyond --max-upload */
};

static void suspend(qd_request *request)
{
    if (!request->suspended)
        MHD_suspend_connection(request->connection->handle);
    request->suspended = true;
}

static void resume(qd_request *request)
{
    if (!request->suspended)
        return;
    request->suspended = false;
    MHD_resume_connection(request->connection->handle);
    qd_driver_run_soon(&request->server->driver);
}

static void count_upload(qd_request *request, bool holds_model)
{
    qd_server *server = request->server;
    server->upload_count += (size_t)holds_model - (size_t)request->holds_model;
    request->holds_model = holds_model;
    qd_metrics_set(QD_METRIC_UPLOADS, QD_NO_LABELS, (double)server->upload_count);
}

/* Freeing */

static void release_holdings(void *data)
{
    qd_request *request = data;
    if (request->release)
        request->release(request->state);
    qd_upload_release(&request->upload);
}

static void free_request(void *data)
{
    qd_request *request = data;
    request->server->request_count--;
    json_decref(request->query);
    free(request);
}

static void dispose(qd_request *request)
{
    if (request->received + request->body.size > HEAVY_SIZE ||
        (request->release && request->handled_until - request->handled_from > HEAVY_TIME)) {
        request->task = (qd_task){ release_holdings, free_request, .data = request };
        qd_io_pool_run(request->server->setup.disk, &request->task);
    } else {
        release_holdings(request);
        free_request(request);
    }
}

/* Receiving */

static void on_upload_progress(void *data)
{
    qd_request *request = data;
    if (request->phase == QD_ENDED)
        dispose(request);
    else
        resume(request);
}

static void choose_id(qd_request *request)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    const char *given = qd_request_header(request, "X-Request-Id");
    if (given && *given && strlen(given) < sizeof request->id && !given[strspn(given, allowed)])
        QD_COPY(request->id, given);
    else
        qd_id_new(request->id);
}

/* How much of the body may stay in memory. A form gets little, because it may hold samples, and a
 * request's memory should not grow with their number. */
static size_t upload_memory(const qd_request *request)
{
    const char *type = qd_request_header(request, "Content-Type");
    size_t share = UPLOAD_MEMORY / (request->server->upload_count + 1);
    return type && strcasestr(type, "multipart/") && share > FORM_MEMORY ? FORM_MEMORY : share;
}

qd_request *qd_exchange_begin(qd_connection *connection, const char *method)
{
    qd_request *request = connection->target ? calloc(1, sizeof *request) : NULL;
    if (!request)
        return NULL;
    qd_server *server = connection->server;
    server->request_count++;
    connection->request = request;
    request->server = server;
    request->connection = connection;
    request->began_at = qd_clock_steady();
    QD_COPY(request->method, method);
    choose_id(request);
    qd_connection_extend(connection);

    const char *length = qd_request_header(request, "Content-Length");
    uint64_t declared = length ? strtoull(length, NULL, 10) : 0;
    qd_upload_init(&request->upload, server->setup.disk, server->setup.config->data_dir, declared,
                   upload_memory(request), on_upload_progress, request);
    qd_admit(request, connection->target, declared);
    if (request->status)
        request->body_unread = declared > 0 || qd_request_header(request, "Transfer-Encoding");
    else if (request->route->takes_model)
        count_upload(request, true);
    return request;
}

/* No reply can be sent in the middle of a body, so the rest of one that has failed is read and
 * dropped, within reason. */
static bool receive(qd_request *request, const char *data, size_t size)
{
    qd_error error;
    request->received += size;
    if (request->status)
        return request->received <= request->server->setup.config->max_upload + MOST_DISCARDED;
    if (!qd_admit_size(request, request->received, &error) ||
        !qd_upload_add(&request->upload, data, size, &error))
        qd_reply_error(request, &error);
    else if (qd_upload_is_behind(&request->upload))
        suspend(request);
    return true;
}

/* Handling */

static void run_handler(void *data)
{
    qd_request *request = data;
    request->handled_from = qd_clock_steady();
    request->route->handle(request);
    request->handled_until = qd_clock_steady();
}

static void after_handler(void *data)
{
    qd_request *request = data;
    if (request->status || !request->may_wait) {
        request->phase = QD_REPLYING;
        resume(request);
        return;
    }
    request->phase = QD_PARKED;
    if (request->woken)
        qd_exchange_wake(request);
}

static void dispatch(qd_request *request)
{
    const qd_server *server = request->server;
    request->phase = QD_HANDLING;
    request->woken = false;
    request->may_wait =
        !request->cancelled && !server->draining && qd_clock_steady() < request->watch_until;
    request->task = (qd_task){ run_handler, after_handler, .data = request };
    suspend(request);
    server->setup.dispatch(server->setup.context, request->route->runs_on, &request->task);
}

void qd_exchange_wake(qd_request *request)
{
    request->woken = true;
    if (request->phase == QD_PARKED)
        dispatch(request);
}

void qd_exchange_cancel(qd_request *request)
{
    request->cancelled = true;
    if (request->cancel)
        request->cancel(request->state);
    qd_exchange_wake(request);
}

bool qd_exchange_advance(qd_request *request, const char *data, size_t size)
{
    if (size > 0)
        return receive(request, data, size);
    if (request->phase != QD_RECEIVING || request->status)
        return qd_exchange_send(request);

    qd_error error;
    request->received_at = qd_clock_steady();
    if (!qd_upload_finish(&request->upload, &error)) {
        qd_reply_error(request, &error);
    } else if (request->upload.busy) {
        suspend(request);
        return true;
    } else if (request->route->runs_on != QD_ON_LOOP) {
        dispatch(request);
        return true;
    } else {
        run_handler(request);
    }
    return qd_exchange_send(request);
}

/* Replying */

static void add_timing(qd_request *request)
{
    double total = qd_clock_steady() - request->began_at;
    if (request->handled_from == 0 || request->route->runs_on == QD_ON_LOOP) {
        qd_reply_header(request, "Server-Timing", "total;dur=%.3f", total);
        return;
    }
    qd_reply_header(
        request, "Server-Timing", "upload;dur=%.3f, queue;dur=%.3f, %s;dur=%.3f, total;dur=%.3f",
        request->received_at - request->began_at, request->handled_from - request->received_at,
        request->route->runs_on == QD_ON_WORKER ? "rewrite" : "store",
        request->handled_until - request->handled_from, total);
}

bool qd_exchange_send(qd_request *request)
{
    request->phase = QD_REPLYING;
    if (!request->response)
        return false;
    add_timing(request);
    qd_reply_header(request, "X-Request-Id", "%s", request->id);
    qd_reply_header(request, "X-Content-Type-Options", "nosniff");
    if (request->server->draining || request->connection->over_limit)
        qd_reply_header(request, "Connection", "close");
    return MHD_queue_response(request->connection->handle, request->status, request->response) ==
           MHD_YES;
}

static void log_and_count(const qd_request *request, bool completed)
{
    /* Unless the daemon is stopping, only a client that has left cancels a request. */
    bool left =
        !completed || !request->status || (request->cancelled && !request->server->cancelled);
    unsigned status = left ? STATUS_CLIENT_LEFT : request->status;
    const char *code = !left && *request->problem_code ? request->problem_code : NULL;
    const char *method = request->route ? request->route->method : "other";
    const char *route = request->route ? request->route->path : "other";
    double duration = qd_clock_steady() - request->began_at;
    char digits[16];
    snprintf(digits, sizeof digits, "%u", status);

    qd_metrics_add(QD_METRIC_REQUESTS, QD_LABELS(method, route, digits), 1);
    qd_metrics_observe(QD_METRIC_REQUEST_SECONDS, QD_LABELS(method, route), duration);
    if (code)
        qd_metrics_add(QD_METRIC_REFUSALS, QD_LABELS(code), 1);
    /* The query is left out: a careless client may put a token there. */
    QD_LOG(status >= 500 ? QD_ERROR : QD_INFO, "request", QD_TEXT("request_id", request->id),
           QD_TEXT("client", request->connection->client), QD_TEXT("method", request->method),
           QD_TEXT("path", request->path), QD_NUMBER("status", status), QD_TEXT("code", code),
           QD_TEXT("detail", left ? NULL : request->problem_detail),
           QD_NUMBER("bytes_in", request->received), QD_NUMBER("bytes_out", request->body.size),
           QD_NUMBER("duration_ms", duration));
}

void qd_exchange_end(qd_request *request, bool completed)
{
    qd_connection *connection = request->connection;
    log_and_count(request, completed);
    free(request->problem_detail);
    if (request->body_unread)
        qd_linger_add(&request->server->lingering, connection->socket);
    if (request->response)
        MHD_destroy_response(request->response);
    qd_buffers_release(&request->account);
    if (request->holds_model)
        count_upload(request, false);
    connection->request = NULL;
    qd_connection_extend(connection);
    request->phase = QD_ENDED;
    if (!request->upload.busy)
        dispose(request);
}
