/* A delivery from MLflow: its signature, its age, and whether its event needs a job. */
#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/clock.h"
#include "daemon/base/hash.h"
#include "daemon/base/id.h"
#include "daemon/base/json.h"
#include "daemon/base/text.h"
#include "daemon/registry/job_common.h"
#include "daemon/registry/offer.h"
#include "daemon/registry/tags.h"

enum { MOST_AGE_SECONDS = 300, MAC_SIZE = 32, SIGNATURE_SIZE = 48 };

static bool add_text(EVP_MAC_CTX *context, const char *text)
{
    return EVP_MAC_update(context, (const uint8_t *)text, strlen(text));
}

/* "v1," and the base64 of HMAC-SHA256 over ID.TIMESTAMP.BODY. */
static bool sign(char signature[SIGNATURE_SIZE], const char *secret, const qd_delivery *delivery)
{
    OSSL_PARAM parameters[] = { OSSL_PARAM_utf8_string(OSSL_MAC_PARAM_DIGEST, "SHA256", 6),
                                OSSL_PARAM_END };
    uint8_t mac[MAC_SIZE];
    size_t size;
    EVP_MAC *hmac = EVP_MAC_fetch(NULL, "HMAC", NULL);
    EVP_MAC_CTX *context = hmac ? EVP_MAC_CTX_new(hmac) : NULL;
    bool made = context &&
                EVP_MAC_init(context, (const uint8_t *)secret, strlen(secret), parameters) &&
                add_text(context, delivery->id) && add_text(context, ".") &&
                add_text(context, delivery->timestamp) && add_text(context, ".") &&
                EVP_MAC_update(context, delivery->body.data, delivery->body.size) &&
                EVP_MAC_final(context, mac, &size, sizeof mac);
    EVP_MAC_CTX_free(context);
    EVP_MAC_free(hmac);
    qd_text_copy(signature, SIGNATURE_SIZE, "v1,");
    return made && EVP_EncodeBlock((uint8_t *)signature + strlen(signature), mac, sizeof mac);
}

static bool verify(const char *secret, const qd_delivery *delivery, qd_error *error)
{
    char expected[SIGNATURE_SIZE];
    if (!delivery->id || !delivery->timestamp || !delivery->signature)
        return qd_fail(error, QD_ERR_UNAUTHORIZED,
                       "a delivery needs the headers X-MLflow-Delivery-Id, X-MLflow-Timestamp and "
                       "X-MLflow-Signature; give MLflow's webhook a secret");
    if (!sign(expected, secret, delivery))
        return qd_fail_memory(error);
    if (strlen(delivery->signature) != strlen(expected) ||
        CRYPTO_memcmp(delivery->signature, expected, strlen(expected)) != 0)
        return qd_fail(error, QD_ERR_UNAUTHORIZED,
                       "the signature is wrong: the webhook's secret must be the one in "
                       "--mlflow-secret-file");

    char *end;
    long long sent = strtoll(delivery->timestamp, &end, 10);
    long long now = qd_clock_now() / 1000;
    return (!*end && sent >= now - MOST_AGE_SECONDS && sent <= now + MOST_AGE_SECONDS) ||
           qd_fail(error, QD_ERR_UNAUTHORIZED,
                   "the delivery's timestamp is over %d s from this machine's clock",
                   MOST_AGE_SECONDS);
}

static const char *reason_to_ignore(const qd_registry *registry, const json_t *event)
{
    const json_t *data = json_object_get(event, "data");
    if (strcmp(qd_json_text(event, "entity"), "model_version") != 0 ||
        strcmp(qd_json_text(event, "action"), "created") != 0)
        return "only the creation of a model version is acted on";
    if (json_object_get(json_object_get(data, "tags"), QD_TAG_SOURCE))
        return "the version is one of quantd's results";
    if (!qd_registry_takes_model(registry, qd_json_text(data, "name")))
        return "the model's name does not match --mlflow-models";
    return NULL;
}

static bool submit(qd_queue *queue, const qd_delivery *delivery, const json_t *data,
                   qd_error *error)
{
    const char *name = qd_json_text(data, "name");
    const char *version = qd_json_text(data, "version");
    if (!*name || !*version || version[strspn(version, "0123456789")])
        return qd_fail(error, QD_ERR_INVALID_OPTION,
                       "the event needs the strings data.name and data.version, a number");

    /* A repeated delivery has the same signature, so the start of it serves as the job's key. The
     * whole would let a reader of the store replay the delivery. */
    char key[24];
    QD_COPY(key, delivery->signature);
    /* A source may hold a password, so the job keeps only its hash. */
    char hash[QD_ID_SIZE];
    const char *source = qd_json_text(data, "source");
    if (!qd_hash_text(hash, sizeof hash, source, error))
        return false;
    json_auto_t *options = json_pack("{ss ss ss*}", "name", name, "version", version, "source_hash",
                                     *source ? hash : NULL);
    qd_submission submission = { QD_KIND_EVENT, delivery->request_id, key, .options = options };
    qd_job job = { 0 };
    bool submitted =
        options ? qd_queue_submit(queue, &submission, &job, error) : qd_fail_memory(error);
    qd_job_clear(&job);
    return submitted;
}

bool qd_registry_deliver(qd_registry *registry, qd_queue *queue, const qd_delivery *delivery,
                         const char **ignored, qd_error *error)
{
    if (!registry || !registry->secret)
        return qd_fail(error, QD_ERR_NOT_FOUND,
                       "the webhook is off: start quantd with --mlflow-url and "
                       "--mlflow-secret-file");
    if (!verify(registry->secret, delivery, error))
        return false;
    json_auto_t *event =
        json_loadb((const char *)delivery->body.data, delivery->body.size, JSON_ALLOW_NUL, NULL);
    if (!json_is_object(event))
        return qd_fail(error, QD_ERR_INVALID_OPTION, "the event is not a JSON object");
    *ignored = reason_to_ignore(registry, event);
    return *ignored || submit(queue, delivery, json_object_get(event, "data"), error);
}
