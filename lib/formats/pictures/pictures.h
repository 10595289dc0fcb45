/* Finds the pictures among a folder's or an archive's files, and reads their headers. */
#ifndef QP_FORMATS_PICTURES_PICTURES_H
#define QP_FORMATS_PICTURES_PICTURES_H

#include "lib/formats/archive/unpack.h"
#include "lib/formats/pictures/decoding.h"

typedef struct qp_picture {
    qp_file file;
    qp_decoder *decode;
    qp_picture_header header;
    qp_deflated deflated; /* if it has a size, the file's bytes only stand for these */
} qp_picture;

typedef QP_VEC(qp_picture) qp_pictures;

/* For an upload's `stand_in`, with a qp_map as its user: leaves pictures compressed. */
qp_stand_in qp_leave_picture_packed;

/* The PNG and JPEG files of an open upload, told by their content, in the order of their paths.
 * Hidden files and those that are no pictures are left out. It fails with invalid_samples for a
 * picture of another format or with a broken header, and with limit_exceeded for a huge one. */
qp_pictures qp_pictures_find(qp_ctx *ctx, const qp_upload *upload);

/* For messages: the picture "cats/1.png". */
qp_str qp_picture_name(qp_ctx *ctx, const qp_file *file);

/* Fails for a decoding that has. */
_Noreturn void qp_refuse_picture(qp_ctx *ctx, const qp_file *file, const qp_decoding *decoding);

#endif
