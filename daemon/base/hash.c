#include "daemon/base/hash.h"

#include <openssl/evp.h>
#include <string.h>

#include "daemon/base/text.h"

/* Returns the digest's size, or 0 after a failure. */
static unsigned compute(uint8_t digest[EVP_MAX_MD_SIZE], const EVP_MD *algorithm,
                        const qp_bytes *pieces, size_t count)
{
    unsigned size = 0;
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool good = algorithm && context && EVP_DigestInit(context, algorithm);
    for (size_t i = 0; good && i < count; i++)
        good = EVP_DigestUpdate(context, pieces[i].data, pieces[i].size);
    good = good && EVP_DigestFinal(context, digest, &size);
    EVP_MD_CTX_free(context);
    return good ? size : 0;
}

bool qd_hash(char *hex, size_t size, const qp_bytes *pieces, size_t count, qd_error *error)
{
    uint8_t digest[EVP_MAX_MD_SIZE];
    if (!compute(digest, EVP_sha256(), pieces, count))
        return qd_fail_memory(error);
    char whole[QD_HASH_SIZE];
    qd_text_hex(whole, digest, QD_HASH_SIZE / 2);
    qd_text_copy(hex, size, whole);
    return true;
}

bool qd_hash_text(char *hex, size_t size, const char *text, qd_error *error)
{
    return qd_hash(hex, size, &(qp_bytes){ (const uint8_t *)text, strlen(text) }, 1, error);
}

bool qd_hash_md5(char base64[QD_MD5_SIZE], const qp_bytes *pieces, size_t count, qd_error *error)
{
    uint8_t digest[EVP_MAX_MD_SIZE];
    EVP_MD *md5 = EVP_MD_fetch(NULL, "MD5", "-fips");
    unsigned size = compute(digest, md5, pieces, count);
    EVP_MD_free(md5);
    return (size > 0 && EVP_EncodeBlock((uint8_t *)base64, digest, (int)size)) ||
           qd_fail(error, QD_ERR_UNAVAILABLE, "OpenSSL cannot compute an MD5 checksum");
}
