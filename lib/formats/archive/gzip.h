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

/* The count of bytes that it has given since its start. */
uint64_t qp_gzip_position(const qp_gzip *gzip);

/* A copy of where it stands, for qp_deflated. It takes about 40 KB. */
const qp_gzip *qp_gzip_mark(qp_ctx *ctx, const qp_gzip *gzip);

/* Bytes that stay compressed until they are wanted. */
typedef struct qp_deflated {
    const qp_gzip *mark; /* before them, in a gzip file */
    qp_str stream;       /* or else their own deflate stream, as in a zip */
    uint64_t offset;     /* from the mark */
    size_t size;
} qp_deflated;

/* Returns whether it could write all of them. It never fails the job, so any thread may call it. */
bool qp_inflate(const qp_deflated *deflated, char *out);

#endif
