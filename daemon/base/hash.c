#include "daemon/base/hash.h"

#include <openssl/evp.h>
#include <string.h>

#include "daemon/base/text.h"

bool qd_hash(char *hex, size_t size, const qp_bytes *pieces, size_t count, qd_error *error)
{
    uint8_t digest[QD_HASH_SIZE / 2];
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool good = context && EVP_DigestInit(context, EVP_sha256());
    for (size_t i = 0; good && i < count; i++)
        good = EVP_DigestUpdate(context, pieces[i].data, pieces[i].size);
    good = good && EVP_DigestFinal(context, digest, NULL);
    EVP_MD_CTX_free(context);
    if (!good)
        return qd_fail_memory(error);
    char whole[QD_HASH_SIZE];
    qd_text_hex(whole, digest, sizeof digest);
    qd_text_copy(hex, size, whole);
    return true;
}

bool qd_hash_text(char *hex, size_t size, const char *text, qd_error *error)
{
    return qd_hash(hex, size, &(qp_bytes){ (const uint8_t *)text, strlen(text) }, 1, error);
}
