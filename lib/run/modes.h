/* The pipeline of each mode. */
#ifndef QP_RUN_MODES_H
#define QP_RUN_MODES_H

#include "lib/report/report.h"
#include "lib/tensorflow/codec/model.h"

typedef struct qp_run {
    qp_model model;
    qp_plan plan;
    qp_str ranges;              /* the caller's JSON; its `data` is NULL if there is none */
    qp_str samples, validation; /* the caller's NumPy files, likewise */
    size_t held_out;
    qp_container container; /* of the result; never "same" */
    double snr_db;          /* of the worst output; NaN unless the mode measures it */
    qp_str file;            /* the result, if that is not the graph */
    qp_outcome outcome;
} qp_run;

/* Each takes the model as it was read, rewrites its graph, and leaves it swept. */
typedef void qp_mode_pipeline(qp_ctx *ctx, qp_run *run);

qp_mode_pipeline qp_run_training; /* and eval */
qp_mode_pipeline qp_run_qdq;
qp_mode_pipeline qp_run_observe, qp_run_convert, qp_run_weights;
qp_mode_pipeline qp_run_tflite; /* writes the file itself */

#endif
