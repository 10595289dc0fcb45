/* A frozen graph as an IR, with the samples to run it on. */
#ifndef QP_RUN_EXECUTABLE_H
#define QP_RUN_EXECUTABLE_H

#include "lib/execute/samples.h"
#include "lib/run/modes.h"
#include "lib/tensorflow/import/import.h"

typedef struct qp_executable {
    qp_import_request request; /* its graph has the loops and conds spelled out */
    qp_samples samples, validation;
    qp_ir *ir;
} qp_executable;

/* Leaves the run's graph as it is. The hooks may see the nodes of a copy, which have the same
 * names. `remedy` is for a node that cannot run, and may be empty. */
qp_executable qp_make_executable(qp_ctx *ctx, const qp_run *run, qp_dataflow_hooks hooks,
                                 qp_remedy remedy);

#endif
