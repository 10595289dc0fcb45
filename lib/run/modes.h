/* The modes whose result is a TensorFlow graph. */
#ifndef QP_RUN_MODES_H
#define QP_RUN_MODES_H

#include "lib/tensorflow/front_end/front_end.h"

typedef struct qp_run {
    qp_source *source;
    qp_model model;
    qp_plan plan;
    qp_container container; /* of the result; never "same" */
} qp_run;

/* Reads the model, runs the mode's pipeline, records its summary, and writes the result. */
qp_written qp_run_graph_mode(qp_ctx *ctx, qp_run *run, qp_report *report);

/* Each takes the model as it was read, rewrites its graph, and leaves it swept. */
typedef void qp_mode_pipeline(qp_ctx *ctx, qp_run *run);

qp_mode_pipeline qp_run_training; /* and eval */
qp_mode_pipeline qp_run_qdq;
qp_mode_pipeline qp_run_observe, qp_run_convert, qp_run_weights;

#endif
