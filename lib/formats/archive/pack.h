/* Writes a tar.gz archive to memory. */
#ifndef QP_FORMATS_ARCHIVE_PACK_H
#define QP_FORMATS_ARCHIVE_PACK_H

#include "lib/formats/protobuf/rope.h"

/* A path that ends with a slash is a folder. */
typedef struct qp_member {
    qp_str path;
    qp_rope content;
} qp_member;

typedef QP_VEC(qp_member) qp_members;

/* A .tar.gz with no times or owners in it. */
qp_rope qp_pack(qp_ctx *ctx, qp_members members);

#endif
