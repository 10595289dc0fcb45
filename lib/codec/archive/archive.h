/* gzip, tar and zip, to memory and from it. Nothing here touches a file system. */
#ifndef QP_CODEC_ARCHIVE_ARCHIVE_H
#define QP_CODEC_ARCHIVE_ARCHIVE_H

#include "lib/codec/archive/files.h"
#include "lib/codec/proto/rope.h"

/* What one layer of packing held: the bytes of a gzip, or the files of an archive. */
typedef struct qp_unpacked {
    qp_str bytes; /* its `data` is NULL for an archive */
    qp_files files;
} qp_unpacked;

bool qp_is_packed(qp_str bytes);

/* Adds what it unpacks to `*total`, and fails before that passes the job's limit. A file that is
 * stored uncompressed is not copied. */
qp_unpacked qp_unpack(qp_ctx *ctx, qp_str bytes, uint64_t *total);

/* A path that ends with a slash is a folder. */
typedef struct qp_member {
    qp_str path;
    qp_rope content;
} qp_member;

typedef QP_VEC(qp_member) qp_members;

/* A .tar.gz with no times or owners in it. */
qp_rope qp_pack(qp_ctx *ctx, qp_members members);

#endif
