/* SHA-256, as hexadecimal text. */
#ifndef QD_BASE_HASH_H
#define QD_BASE_HASH_H

#include "daemon/base/error.h"

enum { QD_HASH_SIZE = 65 };

/* Hashes the pieces as one run of bytes. Where `size` is under QD_HASH_SIZE, `hex` gets the first
 * digits. */
bool qd_hash(char *hex, size_t size, const qp_bytes *pieces, size_t count, qd_error *error);

bool qd_hash_text(char *hex, size_t size, const char *text, qd_error *error);

#endif
