#include "daemon/store/s3/client.h"

#include <libxml/parser.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <uv.h>

#include "daemon/base/array.h"
#include "daemon/base/hash.h"
#include "daemon/base/text.h"
#include "daemon/store/s3/sigv4.h"
#include "daemon/store/s3/xml.h"

enum { TRIES = 4, FIRST_PAUSE_MILLISECONDS = 100, FIRST_SILENCE_SECONDS = 5 };

/* The signature covers Content-MD5, and so the body, which need not be hashed with SHA-256 too. */
#define BODY_HASH "UNSIGNED-PAYLOAD"

/* What S3's error codes mean to us. Any other is QD_ERR_UNAVAILABLE, and its status says whether
 * it is transient. */
typedef struct fault {
    const char *name;
    qd_code code;
    bool is_transient;
} fault;

static const fault faults[] = {
    { "NoSuchKey", QD_ERR_NOT_FOUND, false },
    { "EntityTooLarge", QD_ERR_TOO_LARGE, false },
    { "QuotaExceeded", QD_ERR_STORAGE_FULL, false },
    { "XMinioStorageFull", QD_ERR_STORAGE_FULL, false },
    { "XMinioAdminBucketQuotaExceeded", QD_ERR_STORAGE_FULL, false },
    { "RequestTimeout", QD_ERR_UNAVAILABLE, true },
    { "BadDigest", QD_ERR_UNAVAILABLE, true }, /* the body was damaged on its way */
};

static fault find_fault(const qd_answer *answer)
{
    long status = answer->status;
    fault found = { .code = QD_ERR_UNAVAILABLE,
                    .is_transient =
                        status == 0 || status == 408 || status == 429 || status >= 500 };
    xmlNode *refusal = qd_xml_parse(answer, "Error");
    for (size_t i = 0; i < QD_COUNT(faults); i++)
        if (strcmp(qd_xml_text(refusal, "Code"), faults[i].name) == 0)
            found = faults[i];
    qd_xml_free(refusal);
    return found;
}

bool qd_s3_is_transient(const qd_answer *answer)
{
    return find_fault(answer).is_transient;
}

static bool fail_as_answered(const qd_s3_client *client, const qd_call *call,
                             const qd_answer *answer, qd_error *error)
{
    xmlNode *refusal = qd_xml_parse(answer, "Error");
    const char *region = *answer->header ? answer->header : qd_xml_text(refusal, "Region");
    char advice[256] = "";
    if (*region && strcmp(region, client->region) != 0)
        QD_APPEND(advice, " The bucket is in the region %.64s, not %s: set --s3-region to that.",
                  region, client->region);
    const char *bucket = call->path + 1;
    qd_fail(error, find_fault(answer).code,
            "S3 at %s answered %ld for the bucket %.*s: %.64s %.256s%s",
            qd_remote_url(client->remote), answer->status, (int)strcspn(bucket, "/"), bucket,
            qd_xml_text(refusal, "Code"), qd_xml_text(refusal, "Message"), advice);
    qd_xml_free(refusal);
    return false;
}

/* `url` is the call's. True for a whole answer of any status. */
static bool sign_and_send(const qd_s3_client *client, qd_call call, const char *url,
                          const char *checksum, qd_answer *answer, qd_error *error)
{
    qd_s3_credentials credentials;
    if (!qd_s3_credentials_read(&credentials, error)) {
        /* The file was good at the start, so it may be in the middle of a rotation. */
        error->code = QD_ERR_UNAVAILABLE;
        *answer = (qd_answer){ .outage = QD_DROPPED };
        return false;
    }
    char host[300];
    const char *after_scheme = strstr(url, "//") + strlen("//");
    const char *target = strchr(after_scheme, '/');
    snprintf(host, sizeof host, "%.*s", (int)(target - after_scheme), after_scheme);
    char now[sizeof "20130524T000000Z"];
    strftime(now, sizeof now, "%Y%m%dT%H%M%SZ",
             gmtime_r(&(time_t){ time(NULL) }, &(struct tm){ 0 }));

    char authorization[QD_S3_AUTHORIZATION_SIZE];
    const char *token = *credentials.session_token ? credentials.session_token : NULL;
    call.headers = QD_PAIRS("authorization", authorization, "content-md5", checksum, "host", host,
                            "x-amz-content-sha256", BODY_HASH, "x-amz-date", now,
                            "x-amz-security-token", token);
    call.wanted_header = "x-amz-bucket-region";
    qd_s3_request request = { .method = call.method,
                              .target = target,
                              .headers = call.headers + 2, /* all but the signature itself */
                              .time = now,
                              .body_hash = BODY_HASH,
                              .region = client->region };
    return qd_s3_sign(authorization, &request, &credentials, error) &&
           qd_remote_call(client->remote, &call, answer, error);
}

/* Waits for a random part of a time that doubles, so that replicas do not all return at once. */
static void back_off(unsigned failures)
{
    unsigned random = 0;
    uv_random(NULL, NULL, &random, sizeof random, 0, NULL);
    unsigned longest = (unsigned)FIRST_PAUSE_MILLISECONDS << (failures - 1);
    uv_sleep(longest / 2 + random % (longest / 2));
}

static bool discard_answer(const qd_call *call, qd_answer *answer, qd_error *error)
{
    free(answer->text);
    memset(answer, 0, sizeof *answer);
    return !call->sink ||
           (ftruncate(*call->sink, 0) == 0 && lseek(*call->sink, 0, SEEK_SET) == 0) ||
           qd_fail_system(error, "cannot store a download");
}

/* Silence more often means a dead connection than a slow server. So a call gives up on it early,
 * and is then made once more with all of its `silence_seconds`. */
static bool call_with_retries(const qd_s3_client *client, qd_call call, const char *url,
                              const char *checksum, qd_answer *answer, qd_error *error)
{
    const long longest_silence = call.silence_seconds;
    if (call.silence_seconds > FIRST_SILENCE_SECONDS)
        call.silence_seconds = FIRST_SILENCE_SECONDS;
    for (unsigned tries = 1;; tries++) {
        bool answered = sign_and_send(client, call, url, checksum, answer, error);
        if (answered && answer->status / 100 == 2)
            return true;
        bool again =
            tries < TRIES && (answered ? qd_s3_is_transient(answer) : answer->outage == QD_DROPPED);
        if (answer->outage == QD_SILENT && call.silence_seconds < longest_silence) {
            call.silence_seconds = longest_silence;
            again = true;
        }
        if (!again)
            return answered && fail_as_answered(client, &call, answer, error);
        if (!discard_answer(&call, answer, error))
            return false;
        back_off(tries);
    }
}

bool qd_s3_call(const qd_s3_client *client, qd_call call, qd_answer *answer, qd_error *error)
{
    *answer = (qd_answer){ 0 };
    /* Content-MD5 is the checksum that every S3 server knows, and a bucket with Object Lock refuses
     * a body without one. */
    char checksum[QD_MD5_SIZE];
    if (call.type && !qd_hash_md5(checksum, call.pieces, call.count, error))
        return false;
    char *url = qd_call_url(client->remote, &call);
    bool done =
        url ? call_with_retries(client, call, url, call.type ? checksum : NULL, answer, error)
            : qd_fail_memory(error);
    free(url);
    return done;
}

/* The flag's value, or else that of the first of two variables that is set, or else NULL. */
static const char *setting(const char *flag, const char *variable, const char *other_variable)
{
    const char *value = flag ? flag : qd_environment(variable);
    return value ? value : qd_environment(other_variable);
}

bool qd_s3_client_open(qd_s3_client *client, const qd_config *config, qd_error *error)
{
    const char *region = setting(config->s3_region, "AWS_REGION", "AWS_DEFAULT_REGION");
    *client = (qd_s3_client){ .region = region ? region : "us-east-1" };
    size_t length = strspn(client->region, "abcdefghijklmnopqrstuvwxyz0123456789-");
    if (client->region[length] || length > 64)
        return qd_fail(error, QD_ERR_INVALID_OPTION, "\"%.50s\" is not an S3 region", region);
    qd_s3_credentials credentials;
    if (!qd_s3_credentials_read(&credentials, error))
        return false;

    char amazon[128];
    snprintf(amazon, sizeof amazon, "https://s3.%s.amazonaws.com%s", client->region,
             qd_text_starts(client->region, "cn-") ? ".cn" : "");
    const char *endpoint = setting(config->s3_endpoint, "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL");
    qd_remote_setup setup = { .name = "S3",
                              .url = endpoint ? endpoint : amazon,
                              .ca_file = config->ca_file };
    xmlInitParser();
    client->remote = qd_remote_open(&setup, error);
    return client->remote != NULL;
}

void qd_s3_client_close(qd_s3_client *client)
{
    qd_remote_close(client->remote);
}
