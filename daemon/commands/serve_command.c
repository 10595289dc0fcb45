/* quantd serve: starts the parts, runs the loop until a signal has drained them, and stops them in
 * reverse. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "daemon/base/array.h"
#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/base/telemetry/log.h"
#include "daemon/base/threads/io_pool.h"
#include "daemon/base/threads/thread.h"
#include "daemon/base/threads/ticker.h"
#include "daemon/commands/commands.h"
#include "daemon/commands/data_dir.h"
#include "daemon/jobs/rewrite_job.h"
#include "daemon/routes/app.h"
#include "daemon/routes/table.h"

enum {
    DISK_THREADS = 4,
    STORE_THREADS = 16, /* mostly waiting, and those that wait together share a commit */
    STOP_CHECK_PERIOD = 10,
    TRIM_PERIOD = 1500,
    SPARE_DESCRIPTORS = 256,
};

static const int handled_signals[] = { SIGTERM, SIGINT, SIGHUP };

typedef struct service {
    qd_app app; /* first, so that the server's context points to the service too */
    uv_loop_t loop;
    qd_socket listener;
    qd_data_dir data_dir;
    qd_access *access;
    qd_io_pool *disk_pool, *store_pool;
    qd_ticker *trimmer;
    uv_signal_t signals[QD_COUNT(handled_signals)];
    uv_timer_t stop_check;
    double stop_deadline;
} service;

/* Signals */

static void reload_tokens(void *data)
{
    qd_error error;
    if (qd_access_reload(data, &error))
        QD_LOG(QD_INFO, "reloaded", QD_TEXT("what", "tokens"));
    else
        QD_LOG(QD_ERROR, "reload_failed", QD_TEXT("detail", error.detail));
}

static void check_stop(uv_timer_t *timer)
{
    service *self = timer->data;
    if (qd_server_is_idle(self->app.server) && qd_queue_is_idle(self->app.queue)) {
        uv_stop(&self->loop);
    } else if (qd_clock_steady() >= self->stop_deadline) {
        qd_server_cancel(self->app.server);
        qd_queue_cancel(self->app.queue);
    }
}

static void on_signal(uv_signal_t *handle, int number)
{
    service *self = handle->data;
    if (number == SIGHUP) {
        qd_io_pool_run_detached(self->disk_pool, reload_tokens, self->access);
    } else if (self->app.stopping) {
        self->stop_deadline = 0; /* a second signal does not wait */
    } else {
        QD_LOG(QD_INFO, "stopping", QD_TEXT("signal", number == SIGINT ? "SIGINT" : "SIGTERM"));
        self->app.stopping = true;
        self->stop_deadline = qd_clock_steady() + (double)self->app.config->shutdown_timeout;
        qd_server_drain(self->app.server);
        qd_queue_drain(self->app.queue);
        uv_timer_start(&self->stop_check, check_stop, 0, STOP_CHECK_PERIOD);
    }
}

static void watch_signals(service *self)
{
    signal(SIGPIPE, SIG_IGN);
    uv_timer_init(&self->loop, &self->stop_check);
    self->stop_check.data = self;
    for (size_t i = 0; i < QD_COUNT(handled_signals); i++) {
        uv_signal_init(&self->loop, &self->signals[i]);
        self->signals[i].data = self;
        uv_signal_start(&self->signals[i], on_signal, handled_signals[i]);
    }
}

/* The process */

static bool start_log(const char *level_name, qd_error *error)
{
    return qd_log_start(level_name) ||
           qd_fail(error, QD_ERR_INVALID_OPTION,
                   "--log-level takes info, warning or error, not \"%s\"", level_name);
}

/* Raises the limit on open files as far as it goes, and lowers --max-connections to fit it. An
 * upload may need a second descriptor, for its file. */
static void fit_descriptors(qd_config *config)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    uint64_t spare =
        limit.rlim_max / 2 < SPARE_DESCRIPTORS ? limit.rlim_max / 2 : SPARE_DESCRIPTORS;
    uint64_t room = limit.rlim_max - spare;
    room -= config->max_uploads < room / 2 ? config->max_uploads : room / 2;
    if (config->max_connections <= room)
        return;
    config->max_connections = room;
    QD_LOG(QD_WARNING, "few_descriptors", QD_NUMBER("max_connections", room),
           QD_TEXT("detail", "--max-connections was lowered to fit ulimit -n"));
}

static void return_unused_memory(void *unused)
{
    (void)unused;
    qd_memory_return_unused();
}

/* The parts */

static void dispatch(void *context, qd_runs_on runs_on, qd_task *task)
{
    service *self = context;
    if (runs_on == QD_ON_WORKER)
        qd_pool_run_request(self->app.pool, task);
    else
        qd_io_pool_run(self->store_pool, task);
}

static bool listen_and_lock_folder(service *self, qd_config *config, qd_error *error)
{
    if (!qd_socket_listen(&self->listener, config->listen, error))
        return false;
    self->access =
        qd_access_new(config, qd_environment("QUANTD_TOKEN"), self->listener.loopback, error);
    unsigned port = self->listener.port_was_picked ? 0 : self->listener.port;
    if (!self->access || !qd_data_dir_open(&self->data_dir, config->data_dir, port, error))
        return false;
    config->data_dir = self->data_dir.path;
    return true;
}

static bool start_server(service *self, qd_error *error)
{
    qd_server_setup setup = {
        .config = self->app.config,
        .access = self->access,
        .disk = self->disk_pool,
        .routes = qd_routes,
        .context = &self->app,
        .dispatch = dispatch,
    };
    self->app.server = qd_server_start(&self->loop, &self->listener, &setup, error);
    return self->app.server != NULL;
}

static void wake_long_polls(void *server, const char *id)
{
    qd_server_wake(server, id);
}

/* Last, because a job that has begun needs the loop to run. */
static bool start_queue(qd_app *app, qd_error *error)
{
    qd_kind kinds[1 + QD_REGISTRY_KINDS] = { qd_rewrite_job_kind(app->config) };
    size_t count = 1 + qd_registry_kinds(app->registry, kinds + 1);
    app->queue = qd_queue_start(app->config, &app->store, app->pool, kinds, count, wake_long_polls,
                                app->server, error);
    if (app->queue)
        qd_registry_start_search(app->registry, app->queue);
    return app->queue != NULL;
}

static bool start(service *self, qd_config *config, qd_error *error)
{
    qd_app *app = &self->app;
    qd_memory_set_limit(config->max_total_memory, config->workers + QD_EXTRA_THREADS);
    app->pool = qd_pool_start(&self->loop, config->workers, error);
    if (!app->pool || !start_log(config->log_level, error))
        return false;
    fit_descriptors(config);
    self->trimmer = qd_ticker_start("memory", TRIM_PERIOD, return_unused_memory, NULL, error);
    if (!self->trimmer || !qd_registry_open(&app->registry, config, error) ||
        !listen_and_lock_folder(self, config, error) || !qd_store_open(&app->store, config, error))
        return false;
    self->disk_pool = qd_io_pool_start(&self->loop, "disk", DISK_THREADS, error);
    self->store_pool =
        self->disk_pool ? qd_io_pool_start(&self->loop, "store", STORE_THREADS, error) : NULL;
    return self->store_pool && start_server(self, error) && start_queue(app, error);
}

static void announce(const service *self)
{
    const qd_config *config = self->app.config;
    char url[sizeof self->listener.address + 8];
    snprintf(url, sizeof url, "http%s://%s", config->tls_cert ? "s" : "", self->listener.address);
    QD_LOG(QD_NOTICE, "listening", QD_TEXT("url", url), QD_NUMBER("port", self->listener.port),
           QD_TEXT("data_dir", config->data_dir), QD_NUMBER("workers", config->workers),
           QD_NUMBER("max_total_memory", config->max_total_memory),
           QD_TEXT("version", qp_version()));
}

static void stop(service *self)
{
    qd_registry_stop_search(self->app.registry);
    qd_queue_stop(self->app.queue);
    qd_server_stop(self->app.server);
    qd_io_pool_stop(self->store_pool);
    qd_io_pool_stop(self->disk_pool);
    qd_ticker_stop(self->trimmer);
    qd_pool_stop(self->app.pool);
    qd_store_close(&self->app.store);
    qd_registry_close(self->app.registry);
    qd_data_dir_close(&self->data_dir);
    qd_access_free(self->access);
    qd_socket_close(&self->listener);

    for (size_t i = 0; i < QD_COUNT(handled_signals); i++) {
        uv_close((uv_handle_t *)&self->signals[i], NULL);
        signal(handled_signals[i], SIG_IGN);
    }
    uv_close((uv_handle_t *)&self->stop_check, NULL);
    uv_run(&self->loop, UV_RUN_DEFAULT);
    uv_loop_close(&self->loop);
}

static qd_exit run(qd_arguments *arguments)
{
    qd_error error;
    service self = { .app.config = &arguments->config,
                     .listener.descriptor = -1,
                     .data_dir.lock = -1 };
    int failure = uv_loop_init(&self.loop);
    if (failure) {
        qd_complain("cannot start the event loop: %s", uv_strerror(failure));
        return QD_EXIT_FAILED;
    }
    watch_signals(&self);
    bool started = start(&self, &arguments->config, &error);
    if (started) {
        announce(&self);
        uv_run(&self.loop, UV_RUN_DEFAULT);
    }
    stop(&self);
    if (started)
        QD_LOG(QD_INFO, "stopped", QD_TEXT("version", qp_version()));
    qd_log_stop();
    return started ? QD_EXIT_DONE : qd_exit_with(&error);
}

const qd_command qd_command_serve = {
    .name = "serve",
    .synopsis = "[--listen HOST:PORT] [--data-dir DIR] [--FLAG VALUE]...",
    .purpose = "Answer HTTP requests, run durable jobs, and serve the web page.",
    .more_help =
        "Every flag is also a variable: QUANTD_MAX_UPLOAD for --max-upload. A SIZE is like "
        "500MB or 2GiB, a TIME like 250ms, 30s, 5m, 12h or 7d.",
    .flags = QD_FLAGS_SERVE,
    .run = run,
};
