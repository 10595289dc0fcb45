#include "daemon/remote/transfer.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "daemon/base/clock.h"
#include "daemon/base/file.h"
#include "daemon/base/pieces.h"
#include "daemon/base/text.h"

enum { MOST_TEXT_BYTES = 64 << 20, LARGE_BODY = 1 << 20 };

/* Once it has a body, a server may take this long for each byte to store it before it answers. */
static const double storing_milliseconds_a_byte = 1e-4;

typedef struct transfer {
    const qd_remote *remote;
    CURL *handle;
    const qd_call *call;
    qd_answer *answer;
    qd_error error; /* QD_OK until a callback ends the transfer */
    bool timed_out;
    FILE *text;
    qd_piece_reader unsent;
    curl_off_t moved;
    double moved_at;
} transfer;

/* S3 signs the URL as it is written, and wants exactly these escapes. */
static void write_escaped(FILE *out, const char *text, const char *kept)
{
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (isalnum(*c) || strchr("-._~", *c) || strchr(kept, *c))
            fputc(*c, out);
        else
            fprintf(out, "%%%02X", *c);
    }
}

char *qd_call_url(const qd_remote *remote, const qd_call *call)
{
    char *url = NULL;
    size_t size;
    FILE *out = open_memstream(&url, &size);
    if (!out)
        return NULL;
    fputs(qd_remote_url(remote), out);
    write_escaped(out, call->path, "/");
    char separator = '?';
    for (const char *const *pair = call->query; pair && pair[0]; pair += 2) {
        if (!pair[1])
            continue;
        fprintf(out, "%c%s=", separator, pair[0]);
        write_escaped(out, pair[1], "");
        separator = '&';
    }
    if (fclose(out) == 0)
        return url;
    free(url);
    return NULL;
}

static bool set_url(const transfer *t)
{
    char *url = qd_call_url(t->remote, t->call);
    bool set = url && curl_easy_setopt(t->handle, CURLOPT_URL, url) == CURLE_OK;
    free(url);
    return set;
}

static bool add_headers(struct curl_slist **headers, const char *const *pairs)
{
    for (const char *const *pair = pairs; pair && pair[0]; pair += 2) {
        if (!pair[1])
            continue;
        char *line;
        if (asprintf(&line, "%s: %s", pair[0], pair[1]) < 0)
            return false;
        struct curl_slist *longer = curl_slist_append(*headers, line);
        free(line);
        if (!longer)
            return false;
        *headers = longer;
    }
    return true;
}

static bool set_headers(const transfer *t, struct curl_slist **headers)
{
    return add_headers(headers, QD_PAIRS("Content-Type", t->call->type)) &&
           add_headers(headers, t->call->headers) &&
           curl_easy_setopt(t->handle, CURLOPT_HTTPHEADER, *headers) == CURLE_OK;
}

static size_t send_body(char *buffer, size_t unit, size_t units, void *user)
{
    transfer *t = user;
    return qd_pieces_read(&t->unsent, buffer, unit * units);
}

/* libcurl starts again when an idle connection turns out to be closed. */
static int rewind_body(void *user, curl_off_t offset, int origin)
{
    transfer *t = user;
    t->unsent = (qd_piece_reader){ t->call->pieces, t->call->count, 0 };
    return offset == 0 && origin == SEEK_SET ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_FAIL;
}

static size_t receive_header(char *data, size_t unit, size_t units, void *user)
{
    transfer *t = user;
    const char *name = t->call->wanted_header;
    char line[256];
    snprintf(line, sizeof line, "%.*s", (int)(unit * units), data);
    line[strcspn(line, "\r\n")] = '\0';
    char *value = line;
    if (name && strcasecmp(strsep(&value, ":"), name) == 0 && value)
        QD_COPY(t->answer->header, value + strspn(value, " \t"));
    return unit * units;
}

static bool store_body(transfer *t, qp_bytes bytes)
{
    curl_easy_getinfo(t->handle, CURLINFO_RESPONSE_CODE, &t->answer->status);
    bool wanted = t->answer->status == 200;
    uint64_t limit = wanted && t->call->max_size ? t->call->max_size : MOST_TEXT_BYTES;
    t->answer->size += bytes.size;
    if (t->answer->size > limit)
        return qd_fail(&t->error, QD_ERR_TOO_LARGE, "%s sent over %" PRIu64 " bytes for %.300s",
                       qd_remote_name(t->remote), limit, t->call->path);
    if (wanted && t->call->sink)
        return qd_file_write(*t->call->sink, "a download", &bytes, 1, &t->error);
    return fwrite(bytes.data, 1, bytes.size, t->text) == bytes.size || qd_fail_memory(&t->error);
}

static size_t receive_body(char *data, size_t unit, size_t units, void *user)
{
    return store_body(user, (qp_bytes){ (uint8_t *)data, unit * units }) ? unit * units : 0;
}

static int check_progress(void *user, curl_off_t to_receive, curl_off_t received,
                          curl_off_t to_send, curl_off_t sent)
{
    (void)to_receive;
    transfer *t = user;
    double now = qd_clock_steady();
    if (received + sent != t->moved) {
        t->moved = received + sent;
        t->moved_at = now;
    }
    double allowed = (double)t->call->silence_seconds * 1000;
    if (sent == to_send)
        allowed += (double)sent * storing_milliseconds_a_byte;

    if (t->call->cancel.is_wanted && t->call->cancel.is_wanted(t->call->cancel.user)) {
        qd_fail(&t->error, QD_ERR_UNAVAILABLE, "the call to %s was cancelled",
                qd_remote_name(t->remote));
    } else if (now - t->moved_at > allowed) {
        t->timed_out = true;
        qd_fail(&t->error, QD_ERR_UNAVAILABLE, "%s at %s was silent for %.0f s",
                qd_remote_name(t->remote), qd_remote_url(t->remote), allowed / 1000);
    }
    return t->error.code != QD_OK;
}

static CURLcode perform(transfer *t)
{
    CURL *handle = t->handle;
    curl_off_t size = (curl_off_t)qd_pieces_size(t->call->pieces, t->call->count);
    curl_easy_setopt(handle, CURLOPT_UPLOAD, (long)(t->call->type != NULL));
    curl_easy_setopt(handle, CURLOPT_INFILESIZE_LARGE, size);
    /* Only a large body is worth a wait for "100 Continue", which some proxies never send. */
    curl_easy_setopt(handle, CURLOPT_EXPECT_100_TIMEOUT_MS, size > LARGE_BODY ? 1000L : 0L);
    curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, t->call->method);
    curl_easy_setopt(handle, CURLOPT_READFUNCTION, send_body);
    curl_easy_setopt(handle, CURLOPT_READDATA, t);
    curl_easy_setopt(handle, CURLOPT_SEEKFUNCTION, rewind_body);
    curl_easy_setopt(handle, CURLOPT_SEEKDATA, t);
    curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, receive_header);
    curl_easy_setopt(handle, CURLOPT_HEADERDATA, t);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive_body);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, t);
    curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, check_progress);
    curl_easy_setopt(handle, CURLOPT_XFERINFODATA, t);
    curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
    CURLcode code = curl_easy_perform(handle);
    curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 1L);
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &t->answer->status);
    return code;
}

static qd_outage outage_of(const transfer *t, CURLcode code)
{
    if (t->timed_out || code == CURLE_OPERATION_TIMEDOUT)
        return QD_SILENT;
    return t->error.code == QD_OK && code != CURLE_OUT_OF_MEMORY ? QD_DROPPED : QD_NO_OUTAGE;
}

bool qd_remote_transfer(const qd_remote *remote, CURL *handle, const qd_call *call,
                        qd_answer *answer, qd_error *error)
{
    size_t size;
    struct curl_slist *headers = NULL;
    transfer t = { .remote = remote,
                   .handle = handle,
                   .call = call,
                   .answer = answer,
                   .text = open_memstream(&answer->text, &size),
                   .unsent = { call->pieces, call->count, 0 },
                   .moved_at = qd_clock_steady() };
    CURLcode code =
        t.text && set_url(&t) && set_headers(&t, &headers) ? perform(&t) : CURLE_OUT_OF_MEMORY;
    curl_slist_free_all(headers);
    if (t.text && fclose(t.text) != 0)
        code = CURLE_OUT_OF_MEMORY;
    if (code == CURLE_OK)
        return true;

    free(answer->text);
    *answer = (qd_answer){ .outage = outage_of(&t, code) };
    if (t.error.code == QD_OK)
        return qd_fail(error, QD_ERR_UNAVAILABLE, "cannot reach %s at %s: %s",
                       qd_remote_name(remote), qd_remote_url(remote), curl_easy_strerror(code));
    *error = t.error;
    return false;
}
