/* The jobs' files as objects under one prefix of an S3 bucket.
 *
 * The keys come from the environment alone: no profile is read, and no metadata service asked. */
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <uv.h>

#include "daemon/base/text.h"
#include "daemon/remote/remote.h"
#include "daemon/store/files.h"

enum { CHECK_SECONDS = 5, CALL_SECONDS = 15, TRIES = 3, PAUSE_MILLISECONDS = 100 };
enum { BUCKET_SIZE = 64, PREFIX_SIZE = 512, KEY_SIZE = 1025 };

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789."
#define KEY_CHARACTERS NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ_~/-"

typedef struct bucket {
    qd_files files;
    qd_remote *remote;
    const char *data_dir;
    char name[BUCKET_SIZE];
    char prefix[PREFIX_SIZE]; /* "", or ends with '/' */
} bucket;

/* Copies the text of the first <tag> in `xml`, and returns what follows it; NULL when there is
 * none. S3's answers are regular enough for this, and what we read from them needs no unescaping.
 */
static const char *read_element(const char *xml, const char *tag, char *text, size_t size)
{
    const char *start = xml ? strstr(xml, tag) : NULL;
    *text = '\0';
    if (!start)
        return NULL;
    start += strlen(tag);
    size_t length = strcspn(start, "<");
    snprintf(text, size, "%.*s", (int)length, start);
    return start + length;
}

static bool fail_as_answered(const bucket *self, const qd_answer *answer, qd_error *error)
{
    static const struct {
        const char *name;
        qd_code code;
    } causes[] = {
        { "NoSuchKey", QD_ERR_NOT_FOUND },
        { "EntityTooLarge", QD_ERR_TOO_LARGE },
        { "QuotaExceeded", QD_ERR_STORAGE_FULL },
        { "XMinioStorageFull", QD_ERR_STORAGE_FULL },
        { "XMinioAdminBucketQuotaExceeded", QD_ERR_STORAGE_FULL },
    };
    char name[64];
    char message[256];
    read_element(answer->text, "<Code>", name, sizeof name);
    read_element(answer->text, "<Message>", message, sizeof message);
    qd_code code = QD_ERR_UNAVAILABLE;
    for (size_t i = 0; i < QD_COUNT(causes); i++)
        if (strcmp(name, causes[i].name) == 0)
            code = causes[i].code;
    return qd_fail(error, code, "S3 at %s answered %ld for the bucket %s: %s %s",
                   qd_remote_url(self->remote), answer->status, self->name, name, message);
}

/* A call on a file, or with a NULL name on the bucket. The caller frees the answer's text. */
static bool ask(const bucket *self, const char *name, qd_call call, qd_answer *answer,
                qd_error *error)
{
    char path[BUCKET_SIZE + KEY_SIZE];
    snprintf(path, sizeof path, "/%s/%s%s", self->name, name ? self->prefix : "", name ? name : "");
    call.path = path;
    call.patience = call.patience ? call.patience : CALL_SECONDS;
    for (unsigned try = 1; qd_remote_call(self->remote, &call, answer, error); try++) {
        if (answer->status / 100 == 2)
            return true;
        /* A healthy S3 gives these now and then, and asks to be called again. */
        if (try == TRIES || (answer->status != 500 && answer->status != 503))
            return fail_as_answered(self, answer, error);
        free(answer->text);
        uv_sleep(try * PAUSE_MILLISECONDS);
    }
    return false;
}

static bool tell(qd_files *files, const char *name, qd_call call, qd_error *error)
{
    qd_answer answer;
    bool done = ask((bucket *)files, name, call, &answer, error);
    free(answer.text);
    return done;
}

/* Reading a missing file is the cheapest call that proves the keys and the bucket. */
static bool probe(const bucket *self, long *status, qd_error *error)
{
    qd_answer answer;
    qd_call call = { .method = "GET", .patience = CHECK_SECONDS };
    bool found = ask(self, "probe", call, &answer, error);
    *status = answer.status;
    free(answer.text);
    return found || error->code == QD_ERR_NOT_FOUND;
}

static bool check(qd_files *files, qd_error *error)
{
    long status;
    return probe((bucket *)files, &status, error);
}

static bool put(qd_files *files, const char *name, const qp_bytes *pieces, size_t count,
                qd_error *error)
{
    qd_call call = { "PUT", .type = "application/octet-stream", .pieces = pieces, .count = count };
    return tell(files, name, call, error);
}

static bool get(qd_files *files, const char *name, qd_content *content, qd_error *error)
{
    *content = (qd_content){ 0 };
    int descriptor = qd_file_temporary(((bucket *)files)->data_dir, error);
    if (descriptor < 0)
        return false;
    qd_call call = { "GET", .sink = &descriptor, .most = UINT64_MAX };
    bool got = tell(files, name, call, error) && qd_content_load(content, descriptor, name, error);
    close(descriptor);
    return got;
}

static bool remove_file(qd_files *files, const char *name, qd_error *error)
{
    return tell(files, name, (qd_call){ .method = "DELETE" }, error) ||
           error->code == QD_ERR_NOT_FOUND;
}

/* Objects that cannot be ours are passed over. */
static bool visit_page(const bucket *self, const char *xml, qd_file_visitor *visit, void *user,
                       qd_error *error)
{
    for (; (xml = strstr(xml, "<Contents>")); xml++) {
        char key[KEY_SIZE];
        char written[64];
        read_element(xml, "<Key>", key, sizeof key);
        read_element(xml, "<LastModified>", written, sizeof written);
        struct tm moment = { 0 };
        const char *fraction = strptime(written, "%Y-%m-%dT%H:%M:%S", &moment);
        const char *name = key + strlen(self->prefix);
        if (!fraction || !qd_text_starts(key, self->prefix) || !*name ||
            name[strspn(name, NAME_CHARACTERS)])
            continue;
        int64_t written_at = timegm(&moment) * 1000 + (int64_t)(strtod(fraction, NULL) * 1000);
        if (!visit(user, name, written_at, error))
            return false;
    }
    return true;
}

static bool list(qd_files *files, qd_file_visitor *visit, void *user, qd_error *error)
{
    const bucket *self = (bucket *)files;
    char token[2 * KEY_SIZE] = "";
    bool listed;
    do {
        /* In the order of the alphabet, which the signature depends on. */
        qd_call call = { "GET", .query = QD_PAIRS("continuation-token", *token ? token : NULL,
                                                  "delimiter", "/", "list-type", "2", "prefix",
                                                  *self->prefix ? self->prefix : NULL) };
        qd_answer answer;
        listed = ask(self, NULL, call, &answer, error) &&
                 visit_page(self, answer.text, visit, user, error);
        read_element(answer.text, "<NextContinuationToken>", token, sizeof token);
        free(answer.text);
    } while (listed && *token);
    return listed;
}

static void close_bucket(qd_files *files)
{
    qd_remote_close(((bucket *)files)->remote);
    free(files);
}

static const qd_files_methods methods = {
    .close = close_bucket,
    .check = check,
    .put = put,
    .get = get,
    .remove = remove_file,
    .list = list,
};

static bool read_location(bucket *self, const char *url, qd_error *error)
{
    const char *name = qd_text_starts(url, "s3://") ? url + strlen("s3://") : "";
    int length = (int)strcspn(name, "/");
    const char *prefix = name + length + (name[length] == '/');
    if (length == 0 || length >= BUCKET_SIZE || strlen(prefix) >= PREFIX_SIZE - 1 ||
        name[strspn(name, KEY_CHARACTERS)] || strstr(name, "//") || strstr(name, "/."))
        return qd_fail(error, QD_ERR_INVALID_OPTION,
                       "--blobs takes s3://BUCKET or s3://BUCKET/PREFIX, in letters, digits and "
                       "\"._~-/\"");
    snprintf(self->name, sizeof self->name, "%.*s", length, name);
    snprintf(self->prefix, sizeof self->prefix, "%s%s", prefix,
             *prefix && !qd_text_ends(prefix, "/") ? "/" : "");
    return true;
}

static const char *first_of(const char *given, const char *variable, const char *fallback)
{
    if (!given)
        given = qd_environment(variable);
    return given ? given : fallback;
}

static bool open_remote(bucket *self, const qd_config *config, qd_error *error)
{
    const char *region = first_of(config->s3_region, "AWS_REGION",
                                  first_of(NULL, "AWS_DEFAULT_REGION", "us-east-1"));
    char amazon[128];
    snprintf(amazon, sizeof amazon, "https://s3.%s.amazonaws.com", region);
    qd_remote_setup setup = { .name = "S3",
                              .url = first_of(config->s3_endpoint, "AWS_ENDPOINT_URL", amazon),
                              .ca_file = config->ca_file,
                              .user = qd_environment("AWS_ACCESS_KEY_ID"),
                              .password = qd_environment("AWS_SECRET_ACCESS_KEY"),
                              .token = qd_environment("AWS_SESSION_TOKEN"),
                              .s3_region = region };
    if (region[strspn(region, "abcdefghijklmnopqrstuvwxyz0123456789-")])
        return qd_fail(error, QD_ERR_INVALID_OPTION, "\"%.50s\" is not an S3 region", region);
    if (!setup.user || !setup.password)
        return qd_fail(error, QD_ERR_INVALID_OPTION,
                       "--blobs needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY in the "
                       "environment");
    self->remote = qd_remote_open(&setup, error);
    return self->remote != NULL;
}

/* A server that is down may come back; one that refuses us needs its operator. */
static bool is_not_refused(const bucket *self, qd_error *error)
{
    long status;
    return probe(self, &status, error) || status == 0 || status == 429 || status >= 500;
}

qd_files *qd_s3_open(const qd_config *config, qd_error *error)
{
    bucket *self = malloc(sizeof *self);
    if (!self) {
        qd_fail_memory(error);
        return NULL;
    }
    *self = (bucket){ .files = { &methods }, .data_dir = config->data_dir };
    if (read_location(self, config->blobs, error) && open_remote(self, config, error) &&
        is_not_refused(self, error))
        return &self->files;
    close_bucket(&self->files);
    return NULL;
}
