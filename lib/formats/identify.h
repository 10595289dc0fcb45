/* Tells formats apart, before any reader runs. A TensorFlow graph has no mark of its own, so it is
 * whatever nothing else claims. */
#ifndef QP_FORMATS_IDENTIFY_H
#define QP_FORMATS_IDENTIFY_H

#include "lib/formats/archive/unpack.h"

/* The files that hold a TensorFlow graph, for qp_file_is_named. */
#define QP_GRAPH_NAMES "*.pb *.pbtxt *.meta *.pb.gz *.pbtxt.gz *.meta.gz"

typedef enum qp_file_kind { QP_FILE_OTHER, QP_FILE_ONNX, QP_FILE_TFLITE } qp_file_kind;

typedef struct qp_identity {
    qp_file_kind kind;
    const char *name;   /* such as "an ONNX model"; NULL if the format is unknown */
    const char *advice; /* on how to get a graph; NULL for what is no model, such as a picture */
    qp_file file;       /* that showed it; with no path, the upload as a whole */
} qp_identity;

/* For an open upload. Several files go by a layout of theirs, by an ONNX model among them, or else
 * by the largest. It fails if that file only stands for one that is elsewhere. */
qp_identity qp_identify(qp_ctx *ctx, const qp_upload *upload);

#endif
