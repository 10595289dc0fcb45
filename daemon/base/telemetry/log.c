#include "daemon/base/telemetry/log.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "daemon/base/clock.h"
#include "daemon/base/file.h"
#include "daemon/base/telemetry/metrics.h"
#include "daemon/base/text.h"

enum { VALUE_SIZE = 1024, LINE_SIZE = 16384, BACKLOG_SIZE = 1 << 20, STOP_SECONDS = 2 };

static const char *const level_names[] = { "info", "warning", "error", "info" };

/* Lines gather in one half of `backlog` while the writer empties the other. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t writer;
    bool started;
    qd_level lowest;
    size_t half, size;
} state = { .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER };
static char backlog[2][BACKLOG_SIZE];

static void write_out(const char *text, size_t size)
{
    qd_error ignored;
    qd_file_write(STDERR_FILENO, "the log", &(qp_bytes){ (const uint8_t *)text, size }, 1,
                  &ignored);
}

static void *write_backlog(void *unused)
{
    pthread_mutex_lock(&state.lock);
    while (state.started || state.size > 0) {
        if (state.size == 0) {
            pthread_cond_wait(&state.changed, &state.lock);
            continue;
        }
        const char *text = backlog[state.half];
        size_t size = state.size;
        state.half ^= 1;
        state.size = 0;
        pthread_mutex_unlock(&state.lock);
        write_out(text, size);
        pthread_mutex_lock(&state.lock);
    }
    pthread_mutex_unlock(&state.lock);
    return unused;
}

static json_t *new_value(qd_field field)
{
    if (field.is_number)
        return field.number == trunc(field.number) ? json_integer((json_int_t)field.number)
                                                   : json_real(round(field.number * 1000) / 1000);
    char clean[VALUE_SIZE];
    QD_COPY(clean, field.text);
    qd_text_clean(clean);
    return json_string_nocheck(clean);
}

/* Leaves out the closing line break. Returns its size, or 0 when it cannot be written. */
static size_t format_line(char line[LINE_SIZE], qd_level level, const char *event,
                          const qd_field *fields)
{
    char now[QD_TIME_SIZE];
    qd_clock_format(now, qd_clock_now());
    json_auto_t *object =
        json_pack("{ss ss ss}", "time", now, "level", level_names[level], "event", event);
    for (; fields->name; fields++)
        if (fields->is_number || fields->text)
            json_object_set_new_nocheck(object, fields->name, new_value(*fields));
    size_t size = json_dumpb(object, line, LINE_SIZE, JSON_COMPACT | JSON_REAL_PRECISION(15));
    return size < LINE_SIZE ? size : 0;
}

static void submit(const char *line, size_t size)
{
    pthread_mutex_lock(&state.lock);
    if (!state.started) {
        write_out(line, size);
    } else if (state.size + size <= BACKLOG_SIZE) {
        memcpy(backlog[state.half] + state.size, line, size);
        state.size += size;
        pthread_cond_signal(&state.changed);
    } else {
        qd_metrics_add(QD_METRIC_LOG_LINES_DROPPED, QD_NO_LABELS, 1);
    }
    pthread_mutex_unlock(&state.lock);
}

void qd_log(qd_level level, const char *event, const qd_field *fields)
{
    if (level < state.lowest)
        return;

    char line[LINE_SIZE];
    size_t size = format_line(line, level, event, fields);
    if (size == 0) {
        qd_metrics_add(QD_METRIC_LOG_LINES_DROPPED, QD_NO_LABELS, 1);
        return;
    }
    line[size++] = '\n';
    submit(line, size);
}

bool qd_log_start(const char *lowest)
{
    qd_level level = QD_INFO;
    while (strcmp(level_names[level], lowest) != 0)
        if (++level > QD_ERROR)
            return false;
    pthread_mutex_lock(&state.lock);
    state.lowest = level;
    state.started = pthread_create(&state.writer, NULL, write_backlog, NULL) == 0;
    pthread_mutex_unlock(&state.lock);
    return true;
}

void qd_log_stop(void)
{
    pthread_mutex_lock(&state.lock);
    bool started = state.started;
    state.started = false;
    pthread_cond_signal(&state.changed);
    pthread_mutex_unlock(&state.lock);
    if (started)
        pthread_timedjoin_np(state.writer, NULL,
                             &(struct timespec){ .tv_sec = time(NULL) + STOP_SECONDS });
}
