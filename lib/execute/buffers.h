/* Plans where each value of an IR lies in one block of memory, from its first and last use. */
#ifndef QP_EXECUTE_BUFFERS_H
#define QP_EXECUTE_BUFFERS_H

#include "lib/ir/ir.h"

typedef struct qp_buffers {
    size_t *offsets; /* by id, for all but the constants */
    size_t size;
} qp_buffers;

/* An output is not kept to the end: it is looked at as soon as it is computed. */
qp_buffers qp_buffers_plan(const qp_ir *ir);

/* The most bytes of activations that a runtime holds at once, with each value in its own type. */
uint64_t qp_peak_activation_bytes(const qp_ir *ir);

#endif
