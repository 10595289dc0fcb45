/* The count of training steps, on which delays end. */
#ifndef QP_TENSORFLOW_REWRITE_EMIT_TRAINING_STEP_COUNTER_H
#define QP_TENSORFLOW_REWRITE_EMIT_TRAINING_STEP_COUNTER_H

#include "lib/tensorflow/rewrite/emit/builder.h"

/* A scalar that is true from this step on. The count goes up before it is read, in each run that
 * reads it; a graph has only one. */
qp_tensor qp_build_step_reached(qp_builder *b, const char *name, int64_t step);

#endif
