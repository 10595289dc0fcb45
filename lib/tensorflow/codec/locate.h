/* Finds the model among the tidy files of an archive or a folder, at any depth. */
#ifndef QP_TENSORFLOW_CODEC_LOCATE_H
#define QP_TENSORFLOW_CODEC_LOCATE_H

#include "lib/formats/archive/files.h"

typedef struct qp_location {
    qp_files files;       /* tidy */
    const qp_file *graph; /* a document, or a further archive */
    const qp_file *index; /* of the checkpoint that goes with it; NULL if there is none */
} qp_location;

/* A SavedModel comes first, then a checkpoint, then a lone graph. Where TensorFlow has a rule for
 * choosing among several, that is followed with a warning; otherwise it fails. */
qp_location qp_locate_model(qp_ctx *ctx, qp_files files);

#endif
