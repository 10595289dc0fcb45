/* Several samples that go through a program together, some ops at a time, so that the caller can
 * look at all of them in between. */
#ifndef QP_EXECUTE_BATCH_H
#define QP_EXECUTE_BATCH_H

#include "lib/execute/program.h"

typedef struct qp_batch {
    qp_program *program;
    size_t count; /* of its samples, which are taken at even distances from all */
    size_t next_op;
    char *memory;
} qp_batch;

qp_batch qp_batch_new(qp_program *program, size_t count);
void qp_batch_release(const qp_batch *batch);

/* Runs the ops up to the one at position `end`, but not that one. */
void qp_batch_advance(qp_batch *batch, size_t end);

/* A value that the next op reads. */
const void *qp_batch_data(const qp_batch *batch, size_t sample, const qp_ir_value *value);

#endif
