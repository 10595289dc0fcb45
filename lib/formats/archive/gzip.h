/* Reads gzip with zlib, which verifies its checksums; libarchive's own filter does not. */
#ifndef QP_FORMATS_ARCHIVE_GZIP_H
#define QP_FORMATS_ARCHIVE_GZIP_H

#include "lib/base/context.h"

typedef struct qp_gzip qp_gzip;

bool qp_is_gzip(qp_str bytes);

qp_gzip *qp_gzip_open(qp_ctx *ctx, qp_str bytes);
void qp_gzip_rewind(qp_gzip *gzip);

/* Gives fewer bytes only at the end or at a fault. It never fails the job, so another library may
 * call it; qp_gzip_check then fails if there was a fault. */
size_t qp_gzip_read(qp_gzip *gzip, char *out, size_t size);
void qp_gzip_check(qp_ctx *ctx, const qp_gzip *gzip);

/* Reads on and keeps nothing, to the end or until it has given more than `most` bytes since its
 * start. Returns how many it has given. */
uint64_t qp_gzip_skip(qp_ctx *ctx, qp_gzip *gzip, uint64_t most);

#endif
