#include "daemon/base/log.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "daemon/base/clock.h"
#include "daemon/base/file.h"
#include "daemon/base/metrics.h"
#include "daemon/base/text.h"

enum { VALUE_SIZE = 1024, LINE_SIZE = 8192, BACKLOG_SIZE = 1 << 20, STOP_SECONDS = 2 };

static const char *const level_names[] = { "info", "warning", "error", "info" };

typedef struct line {
    char text[LINE_SIZE];
    size_t size;
} line;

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

static void append(line *out, const char *text)
{
    size_t size = strlen(text);
    memcpy(out->text + out->size, text, size);
    out->size += size;
}

static void append_string(line *out, const char *text)
{
    char clean[VALUE_SIZE];
    QD_COPY(clean, text);
    qd_text_clean(clean);
    append(out, "\"");
    for (const char *c = clean; *c; c++) {
        if (*c == '"' || *c == '\\')
            append(out, "\\");
        out->text[out->size++] = *c;
    }
    append(out, "\"");
}

static void append_field(line *out, qd_field field)
{
    bool fits = out->size + (size_t)3 * VALUE_SIZE < LINE_SIZE;
    if (!fits || (!field.is_number && !field.text))
        return;
    append(out, out->size ? "," : "{");
    append_string(out, field.name);
    append(out, ":");
    if (field.is_number) {
        char number[32];
        bool whole = field.number == (double)(long long)field.number;
        snprintf(number, sizeof number, "%.*f", whole ? 0 : 3, field.number);
        append(out, number);
    } else {
        append_string(out, field.text);
    }
}

static void submit(const line *out)
{
    pthread_mutex_lock(&state.lock);
    if (!state.started) {
        write_out(out->text, out->size);
    } else if (state.size + out->size <= BACKLOG_SIZE) {
        memcpy(backlog[state.half] + state.size, out->text, out->size);
        state.size += out->size;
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

    char now[QD_TIME_SIZE];
    qd_clock_format(now, qd_clock_now());
    line out;
    out.size = 0;
    append_field(&out, QD_TEXT("time", now));
    append_field(&out, QD_TEXT("level", level_names[level]));
    append_field(&out, QD_TEXT("event", event));
    for (; fields->name; fields++)
        append_field(&out, *fields);
    append(&out, "}\n");
    submit(&out);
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
