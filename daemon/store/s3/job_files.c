/* The jobs' files as objects under one prefix of an S3 bucket. */
#include "daemon/store/job_files.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "daemon/base/text.h"
#include "daemon/store/s3/client.h"
#include "daemon/store/s3/xml.h"

/* How long the server may be silent. The check runs every second, so it needs no second try. */
enum { CHECK_SECONDS = 5, CALL_SECONDS = 15 };
enum { BUCKET_SIZE = 64, PREFIX_SIZE = 512, KEY_SIZE = 1025 };

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789."
#define KEY_CHARACTERS NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ_~/-"

typedef struct bucket {
    qd_files files;
    qd_s3_client client;
    const char *data_dir;
    char name[BUCKET_SIZE];
    char prefix[PREFIX_SIZE]; /* "", or ends with '/' */
} bucket;

/* A call on a file, or with a NULL name on the bucket. The caller frees the answer's text. */
static bool request(const bucket *self, const char *name, qd_call call, qd_answer *answer,
                    qd_error *error)
{
    char path[BUCKET_SIZE + KEY_SIZE];
    snprintf(path, sizeof path, "/%s/%s%s", self->name, name ? self->prefix : "", name ? name : "");
    call.path = path;
    call.silence_seconds = call.silence_seconds ? call.silence_seconds : CALL_SECONDS;
    return qd_s3_call(&self->client, call, answer, error);
}

/* The same, where the answer's text is of no use. */
static bool request_ignoring_body(qd_files *files, const char *name, qd_call call, qd_error *error)
{
    qd_answer answer;
    bool done = request((bucket *)files, name, call, &answer, error);
    free(answer.text);
    return done;
}

/* Reading a missing file is the cheapest call that proves the keys and the bucket. With
 * `allow_outage`, a transient fault is no failure. */
static bool probe(const bucket *self, bool allow_outage, qd_error *error)
{
    qd_answer answer;
    qd_call call = { .method = "GET", .silence_seconds = CHECK_SECONDS };
    bool good = request(self, "probe", call, &answer, error) || error->code == QD_ERR_NOT_FOUND ||
                (allow_outage && qd_s3_is_transient(&answer));
    free(answer.text);
    return good;
}

static bool check(qd_files *files, qd_error *error)
{
    return probe((bucket *)files, false, error);
}

static bool put(qd_files *files, const char *name, const qp_bytes *pieces, size_t count,
                qd_error *error)
{
    qd_call call = { "PUT", .type = "application/octet-stream", .pieces = pieces, .count = count };
    return request_ignoring_body(files, name, call, error);
}

static bool get(qd_files *files, const char *name, qd_content *content, qd_error *error)
{
    *content = (qd_content){ 0 };
    int descriptor = qd_file_temporary(((bucket *)files)->data_dir, error);
    if (descriptor < 0)
        return false;
    qd_call call = { "GET", .sink = &descriptor, .max_size = UINT64_MAX };
    bool got = request_ignoring_body(files, name, call, error) &&
               qd_content_load(content, descriptor, name, error);
    close(descriptor);
    return got;
}

static bool remove_file(qd_files *files, const char *name, qd_error *error)
{
    return request_ignoring_body(files, name, (qd_call){ .method = "DELETE" }, error) ||
           error->code == QD_ERR_NOT_FOUND;
}

/* An object whose key cannot be one of ours is passed over. */
static bool visit_object(const bucket *self, const xmlNode *object, qd_file_visitor *visit,
                         void *user, qd_error *error)
{
    const char *key = qd_xml_text(object, "Key");
    const char *name = qd_text_starts(key, self->prefix) ? key + strlen(self->prefix) : "";
    struct tm time = { 0 };
    const char *fraction =
        strptime(qd_xml_text(object, "LastModified"), "%Y-%m-%dT%H:%M:%S", &time);
    if (!fraction || !*name || name[strspn(name, NAME_CHARACTERS)])
        return true;
    return visit(user, name, timegm(&time) * 1000 + (int64_t)(strtod(fraction, NULL) * 1000),
                 error);
}

/* The page of the listing that follows `previous`, or the first if that is NULL. */
static xmlNode *fetch_page(const bucket *self, const xmlNode *previous, qd_error *error)
{
    const char *token = previous ? qd_xml_text(previous, "NextContinuationToken") : NULL;
    qd_call call = { "GET",
                     .query = QD_PAIRS("continuation-token", token, "delimiter", "/", "list-type",
                                       "2", "prefix", *self->prefix ? self->prefix : NULL) };
    qd_answer answer;
    bool answered = request(self, NULL, call, &answer, error);
    xmlNode *page = answered ? qd_xml_parse(&answer, "ListBucketResult") : NULL;
    free(answer.text);
    if (answered && !page)
        qd_fail(error, QD_ERR_UNAVAILABLE, "S3 at %s sent no listing of the bucket %s",
                qd_remote_url(self->client.remote), self->name);
    return page;
}

static bool list(qd_files *files, qd_file_visitor *visit, void *user, qd_error *error)
{
    const bucket *self = (bucket *)files;
    xmlNode *page = NULL;
    bool good;
    do {
        xmlNode *next = fetch_page(self, page, error);
        qd_xml_free(page);
        page = next;
        good = page != NULL;
        for (const xmlNode *node = page ? page->children : NULL; good && node; node = node->next)
            good = !qd_xml_is(node, "Contents") || visit_object(self, node, visit, user, error);
    } while (good && *qd_xml_text(page, "NextContinuationToken"));
    qd_xml_free(page);
    return good;
}

static void close_bucket(qd_files *files)
{
    qd_s3_client_close(&((bucket *)files)->client);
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

qd_files *qd_s3_open(const qd_config *config, qd_error *error)
{
    bucket *self = qd_allocate(sizeof *self, error);
    if (!self)
        return NULL;
    *self = (bucket){ .files = { &methods }, .data_dir = config->data_dir };
    if (read_location(self, config->blobs, error) &&
        qd_s3_client_open(&self->client, config, error) && probe(self, true, error))
        return &self->files;
    close_bucket(&self->files);
    return NULL;
}
