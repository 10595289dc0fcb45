/* Reads gzip, tar and zip from memory. Nothing here touches a file system. */
#ifndef QP_FORMATS_ARCHIVE_UNPACK_H
#define QP_FORMATS_ARCHIVE_UNPACK_H

#include "lib/formats/archive/files.h"

/* What one layer of packing held: the bytes of a gzip, or the files of an archive. */
typedef struct qp_unpacked {
    qp_str bytes; /* its `data` is NULL for an archive */
    qp_files files;
} qp_unpacked;

bool qp_is_packed(qp_str bytes);

/* Adds what it unpacks to `*total`, and fails before that passes the job's limit. A file that is
 * stored uncompressed is borrowed from `bytes`. */
qp_unpacked qp_unpack(qp_ctx *ctx, qp_str bytes, uint64_t *total);

#endif
