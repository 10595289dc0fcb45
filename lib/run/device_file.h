/* The .tflite file of a candidate as its device wants it, and whether it fits there. */
#ifndef QP_RUN_DEVICE_FILE_H
#define QP_RUN_DEVICE_FILE_H

#include "lib/tflite/read/model.h"
#include "lib/tune/fit.h"

typedef struct qp_device_file {
    qp_buffer bytes;
    const qp_lite_model *model; /* those, read back; NULL unless the file is for Micro */
    size_t arena_bytes;         /* and then 0 */
    qp_footprint footprint;     /* without an arena, its RAM is that of the activations */
} qp_device_file;

qp_device_file qp_write_device_file(const qp_candidate *candidate);

/* A qp_footprint_of. */
qp_footprint qp_measure_device_file(const qp_candidate *candidate);

/* Fails with does_not_fit if it passes max_flash or max_ram. */
void qp_require_fit(qp_ctx *ctx, const qp_options *options, const qp_device_file *file);

#endif
