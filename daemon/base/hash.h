/* Digests of pieces, which are hashed as one run of bytes. */
#ifndef QD_BASE_HASH_H
#define QD_BASE_HASH_H

#include "daemon/base/error.h"

/* SHA-256, as hexadecimal text. Where `size` is under QD_HASH_SIZE, `hex` gets the first digits. */
enum { QD_HASH_SIZE = 65 };
bool qd_hash(char *hex, size_t size, const qp_bytes *pieces, size_t count, qd_error *error);
bool qd_hash_text(char *hex, size_t size, const char *text, qd_error *error);

/* MD5 in base64, as in the header Content-MD5. It guards against accidents only, so it is computed
 * on a host in FIPS mode too. */
enum { QD_MD5_SIZE = 25 };
bool qd_hash_md5(char base64[QD_MD5_SIZE], const qp_bytes *pieces, size_t count, qd_error *error);

#endif
