/* Reads gzip, tar and zip from memory. Nothing here touches a file system. */
#ifndef QP_FORMATS_ARCHIVE_UNPACK_H
#define QP_FORMATS_ARCHIVE_UNPACK_H

#include "lib/formats/archive/files.h"
#include "lib/formats/archive/gzip.h"

/* Is offered a file that can be inflated again. To have it stay compressed, it returns other bytes,
 * which stand for it among the upload's files; else it returns `content`. */
typedef qp_str qp_stand_in(qp_ctx *ctx, void *user, qp_str content, const qp_deflated *deflated);

/* What was sent, in any format: one file or several, packed or not. */
typedef struct qp_upload {
    qp_str bytes; /* unless there are files */
    qp_files files;
    qp_str path;            /* of `bytes`, if they came out of an archive or a folder */
    uint64_t unpacked;      /* bytes so far, which count towards the job's limit */
    int layers;             /* of packing taken off so far */
    qp_file_reader *reader; /* of the files beside it; may be NULL */
    void *reader_user;
    bool holds_samples; /* and no model */
    /* Is offered the large files, once unpacked ones fill their share of memory; may be NULL. */
    qp_stand_in *stand_in;
    void *stand_in_user;
} qp_upload;

bool qp_is_packed(qp_str bytes);

/* Takes off packing until one plain file is left in `bytes`, or else tidy `files` and a NULL
 * `bytes.data`. A file that is stored uncompressed is borrowed. Opening again changes nothing. */
void qp_upload_open(qp_ctx *ctx, qp_upload *upload);

/* Goes on with one of its files alone, which is then to be opened. */
void qp_upload_choose(qp_ctx *ctx, qp_upload *upload, const qp_file *file);

#endif
