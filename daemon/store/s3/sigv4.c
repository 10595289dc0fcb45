#include "daemon/store/s3/sigv4.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/array.h"
#include "daemon/base/hash.h"
#include "daemon/base/text.h"

#define ALGORITHM "AWS4-HMAC-SHA256"

/* The hash of what AWS calls the canonical request. `names` lists the headers that are signed. */
static bool hash_request(char hex[QD_HASH_SIZE], const qd_s3_request *request, const char *names,
                         qd_error *error)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return qd_fail_memory(error);
    int path_length = (int)strcspn(request->target, "?");
    const char *query = request->target + path_length;
    fprintf(out, "%s\n%.*s\n%s\n", request->method, path_length, request->target,
            *query ? query + 1 : "");
    for (const char *const *pair = request->headers; pair[0]; pair += 2)
        if (pair[1])
            fprintf(out, "%s:%s\n", pair[0], pair[1]);
    fprintf(out, "\n%s\n%s", names, request->body_hash);
    bool hashed =
        fclose(out) == 0 ? qd_hash_text(hex, QD_HASH_SIZE, text, error) : qd_fail_memory(error);
    free(text);
    return hashed;
}

/* Takes the HMAC of each message in turn: of the first with the secret as the key, and of each
 * later one with the result before it. */
static bool chain_hmacs(char hex[QD_HASH_SIZE], const qd_s3_credentials *credentials,
                        const char *const *messages, size_t count)
{
    char key[sizeof "AWS4" + sizeof credentials->secret];
    int key_size = snprintf(key, sizeof key, "AWS4%s", credentials->secret);
    for (size_t i = 0; i < count; i++) {
        uint8_t mac[SHA256_DIGEST_LENGTH];
        if (!HMAC(EVP_sha256(), key, key_size, (const uint8_t *)messages[i], strlen(messages[i]),
                  mac, NULL))
            return false;
        memcpy(key, mac, sizeof mac);
        key_size = sizeof mac;
    }
    qd_text_hex(hex, key, SHA256_DIGEST_LENGTH);
    return true;
}

bool qd_s3_sign(char authorization[QD_S3_AUTHORIZATION_SIZE], const qd_s3_request *request,
                const qd_s3_credentials *credentials, qd_error *error)
{
    char names[256] = "";
    for (const char *const *pair = request->headers; pair[0]; pair += 2)
        if (pair[1])
            QD_APPEND(names, "%s%s", *names ? ";" : "", pair[0]);
    char request_hash[QD_HASH_SIZE];
    if (!hash_request(request_hash, request, names, error))
        return false;

    char day[sizeof "20130524"];
    char scope[128];
    char message[256];
    QD_COPY(day, request->time);
    snprintf(scope, sizeof scope, "%s/%s/s3/aws4_request", day, request->region);
    snprintf(message, sizeof message, ALGORITHM "\n%s\n%s\n%s", request->time, scope, request_hash);

    char signature[QD_HASH_SIZE];
    const char *const messages[] = { day, request->region, "s3", "aws4_request", message };
    if (!chain_hmacs(signature, credentials, messages, QD_COUNT(messages)))
        return qd_fail_memory(error);
    snprintf(authorization, QD_S3_AUTHORIZATION_SIZE,
             ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=%s", credentials->key_id,
             scope, names, signature);
    return true;
}
