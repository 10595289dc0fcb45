/* Takes libmicrohttpd's callbacks and keeps the list of connections. Ten times a second, a timer
 * checks each connection's deadline. */
#include "daemon/http/server.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/array.h"
#include "daemon/base/clock.h"
#include "daemon/base/id.h"
#include "daemon/base/telemetry/log.h"
#include "daemon/base/telemetry/metrics.h"
#include "daemon/base/text.h"
#include "daemon/http/exchange.h"
#include "daemon/http/state.h"

enum {
    CHECK_PERIOD = 100,
    CHECKS_PER_HANGUP_POLL = 5,
    CONNECTION_MEMORY = 128 << 10,
    EXTRA_CONNECTIONS = 64, /* accepted beyond --max-connections, for probes or to get a 503 */
};

/* libmicrohttpd's callbacks */

static qd_connection *connection_of(struct MHD_Connection *handle)
{
    return MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static qd_connection *open_connection(qd_server *server, struct MHD_Connection *handle)
{
    qd_connection *connection = malloc(sizeof *connection);
    if (!connection)
        return NULL;
    *connection = (qd_connection){
        .server = server,
        .handle = handle,
        .socket = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        .over_limit = server->connection_count++ >= server->setup.config->max_connections,
    };
    qd_address_format(
        connection->client,
        MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr);
    qd_connection_extend(connection);
    LIST_INSERT_HEAD(&server->connections, connection, link);
    return connection;
}

static void on_connection(void *data, struct MHD_Connection *handle, void **context,
                          enum MHD_ConnectionNotificationCode what)
{
    qd_server *server = data;
    qd_connection *connection = *context;
    if (what == MHD_CONNECTION_NOTIFY_STARTED) {
        *context = open_connection(server, handle);
    } else if (connection) {
        if (connection->request)
            qd_exchange_end(connection->request, false);
        LIST_REMOVE(connection, link);
        server->connection_count--;
        free(connection->target);
        free(connection);
        /* At its own limit libmicrohttpd stops accepting, and starts again only when it is run. */
        qd_driver_run_soon(&server->driver);
    }
    qd_metrics_set(QD_METRIC_CONNECTIONS, QD_NO_LABELS, (double)server->connection_count);
}

/* The target is kept as it was sent: libmicrohttpd's decoding hides a NUL and a repeated name. */
static void *on_request_line(void *unused, const char *target, struct MHD_Connection *handle)
{
    (void)unused;
    qd_connection *connection = connection_of(handle);
    if (connection) {
        free(connection->target);
        connection->target = strdup(target ? target : "");
    }
    return NULL;
}

static enum MHD_Result on_request(void *unused, struct MHD_Connection *handle, const char *url,
                                  const char *method, const char *version, const char *data,
                                  size_t *size, void **context)
{
    (void)unused;
    (void)url;
    (void)version;
    qd_request *request = *context;
    bool alive;
    if (request) {
        alive = qd_exchange_advance(request, data, *size);
        *size = 0;
    } else {
        qd_connection *connection = connection_of(handle);
        *context = request = connection ? qd_exchange_begin(connection, method) : NULL;
        alive = request && (!request->body_unread || qd_exchange_send(request));
    }
    return alive ? MHD_YES : MHD_NO;
}

static void on_completed(void *unused, struct MHD_Connection *handle, void **context,
                         enum MHD_RequestTerminationCode how)
{
    (void)unused;
    (void)handle;
    if (*context)
        qd_exchange_end(*context, how == MHD_REQUEST_TERMINATED_COMPLETED_OK);
    *context = NULL;
}

/* Only a failure to start is kept: later messages are about clients, and would flood the log. */
__attribute__((format(printf, 2, 0))) static void on_message(void *data, const char *format,
                                                             va_list arguments)
{
    qd_server *server = data;
    if (server->driver.mhd || *server->start_error)
        return;
    vsnprintf(server->start_error, sizeof server->start_error, format, arguments);
    server->start_error[strcspn(server->start_error, "\n")] = '\0';
}

/* Deadlines */

/* This costs a system call for each connection, so only some of the checks do it. */
static bool poll_for_hangup(const qd_connection *connection)
{
    return connection->server->check_count % CHECKS_PER_HANGUP_POLL == 0 &&
           qd_connection_has_hung_up(connection);
}

/* The client is waiting for us, and libmicrohttpd is not watching it. */
static void check_suspended(qd_connection *connection, double now)
{
    const qd_server *server = connection->server;
    qd_request *request = connection->request;
    qd_connection_extend(connection);
    if (request->phase == QD_RECEIVING || request->cancelled)
        return;
    if (server->cancelled || poll_for_hangup(connection))
        qd_exchange_cancel(request);
    else if (server->draining || now >= request->watch_until)
        qd_exchange_wake(request);
}

static void check_connection(qd_connection *connection, double now)
{
    if (connection->request && connection->request->suspended) {
        check_suspended(connection, now);
    } else if (connection->server->cancelled) {
        qd_connection_cut_off(connection);
    } else if (now >= connection->deadline) {
        if (qd_connection_keeps_moving(connection)) {
            qd_connection_extend(connection);
            return;
        }
        qd_metrics_add(QD_METRIC_SLOW_CLIENTS, QD_NO_LABELS, connection->request != NULL);
        qd_connection_cut_off(connection);
    } else if (poll_for_hangup(connection)) {
        /* libmicrohttpd misses an end of file that arrives together with the last bytes. This
         * raises a new event for it. */
        shutdown(connection->socket, SHUT_RD);
    }
}

static void check_connections(uv_timer_t *handle)
{
    qd_server *server = handle->data;
    /* Replies that are ready are sent before their deadlines are checked. */
    qd_driver_run(&server->driver);
    double now = qd_clock_steady();
    server->check_count++;
    qd_connection *connection;
    LIST_FOREACH (connection, &server->connections, link)
        check_connection(connection, now);
    qd_linger_expire(&server->lingering, now);
}

/* Long polls */

void qd_server_wake(qd_server *server, const char *topic)
{
    uv_mutex_lock(&server->topics_lock);
    struct qd_topics *topics = &server->topics;
    if (topic && topics->count < QD_MOST_TOPICS)
        qd_text_copy(topics->names[topics->count++], QD_ID_SIZE, topic);
    else
        topics->all = true;
    uv_mutex_unlock(&server->topics_lock);
    uv_async_send(&server->wake);
}

static bool has_topic(const struct qd_topics *topics, const char *topic)
{
    for (size_t i = 0; i < topics->count; i++)
        if (strcmp(topics->names[i], topic) == 0)
            return true;
    return topics->all;
}

static void on_wake(uv_async_t *handle)
{
    qd_server *server = handle->data;
    uv_mutex_lock(&server->topics_lock);
    struct qd_topics topics = server->topics;
    server->topics.count = 0;
    server->topics.all = false;
    uv_mutex_unlock(&server->topics_lock);

    qd_connection *connection;
    LIST_FOREACH (connection, &server->connections, link) {
        qd_request *request = connection->request;
        if (request && request->topic && has_topic(&topics, request->topic))
            qd_exchange_wake(request);
    }
}

/* Starting and stopping */

static bool read_tls_files(qd_server *server, qd_error *error)
{
    const qd_config *config = server->setup.config;
    if (!config->tls_cert && !config->tls_key)
        return true;
    if (!config->tls_cert || !config->tls_key)
        return qd_fail(error, QD_ERR_INVALID_OPTION, "--tls-cert and --tls-key go together");
    server->tls_cert = qd_file_read_text(config->tls_cert, error);
    server->tls_key = server->tls_cert ? qd_file_read_text(config->tls_key, error) : NULL;
    return server->tls_key != NULL;
}

static bool start_microhttpd(qd_server *server, qd_socket *listener, qd_error *error)
{
    struct MHD_OptionItem tls[] = {
        { MHD_OPTION_HTTPS_MEM_CERT, 0, server->tls_cert },
        { MHD_OPTION_HTTPS_MEM_KEY, 0, server->tls_key },
        { MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1" },
        { MHD_OPTION_END, 0, NULL },
    };
    unsigned flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_ERROR_LOG |
                     (server->tls_cert ? MHD_USE_TLS : 0);
    unsigned limit = (unsigned)server->setup.config->max_connections + EXTRA_CONNECTIONS;
    // clang-format off
    server->driver.mhd = MHD_start_daemon(flags, 0, NULL, NULL, on_request, NULL,
        MHD_OPTION_EXTERNAL_LOGGER, on_message, server,
        MHD_OPTION_LISTEN_SOCKET, listener->descriptor,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
        MHD_OPTION_URI_LOG_CALLBACK, on_request_line, NULL,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL,
        MHD_OPTION_CONNECTION_LIMIT, limit,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY,
        MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1,
        MHD_OPTION_ARRAY, server->tls_cert ? tls : &tls[QD_COUNT(tls) - 1],
        MHD_OPTION_END);
    // clang-format on
    listener->descriptor = -1;
    return server->driver.mhd ||
           qd_fail(error, QD_ERR_INTERNAL, "cannot start serving%s: %s",
                   server->tls_cert ? " with --tls-cert and --tls-key" : "", server->start_error);
}

static void free_server(qd_server *server)
{
    free(server->tls_cert);
    free(server->tls_key);
    free(server);
}

static void join_loop(qd_server *server, uv_loop_t *loop)
{
    uv_mutex_init(&server->topics_lock);
    qd_driver_start(&server->driver, loop);
    uv_timer_init(loop, &server->check_timer);
    uv_async_init(loop, &server->wake, on_wake);
    server->check_timer.data = server->wake.data = server;
    uv_timer_start(&server->check_timer, check_connections, 0, CHECK_PERIOD);
}

qd_server *qd_server_start(uv_loop_t *loop, qd_socket *listener, const qd_server_setup *setup,
                           qd_error *error)
{
    qd_server *server = qd_allocate(sizeof *server, error);
    if (!server)
        return NULL;
    server->setup = *setup;
    server->lingering =
        (qd_lingering){ .loop = loop, .timeout = (double)setup->config->client_timeout };
    if (!read_tls_files(server, error) || !start_microhttpd(server, listener, error)) {
        free_server(server);
        return NULL;
    }
    join_loop(server, loop);
    return server;
}

void qd_server_drain(qd_server *server)
{
    server->draining = true;
}

void qd_server_cancel(qd_server *server)
{
    server->cancelled = true;
}

bool qd_server_is_idle(const qd_server *server)
{
    return server->request_count == 0;
}

static void on_handle_closed(uv_handle_t *handle)
{
    qd_server *server = handle->data;
    if (--server->open_handles == 0)
        free_server(server);
}

void qd_server_stop(qd_server *server)
{
    if (!server)
        return;
    uv_poll_stop(&server->driver.poll);
    MHD_stop_daemon(server->driver.mhd);
    qd_linger_expire(&server->lingering, INFINITY);
    uv_handle_t *handles[] = { (uv_handle_t *)&server->driver.poll,
                               (uv_handle_t *)&server->driver.idle,
                               (uv_handle_t *)&server->check_timer, (uv_handle_t *)&server->wake };
    server->open_handles = QD_COUNT(handles);
    for (size_t i = 0; i < QD_COUNT(handles); i++) {
        handles[i]->data = server;
        uv_close(handles[i], on_handle_closed);
    }
}
