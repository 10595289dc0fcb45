/* Learning phases: the placeholders that switch a model between training and inference. */
#ifndef QP_TENSORFLOW_PREPARE_INLINE_PHASES_H
#define QP_TENSORFLOW_PREPARE_INLINE_PHASES_H

#include "lib/tensorflow/prepare/inline/bodies.h"

/* Makes each a constant, and returns whether there was one. */
bool qp_fix_phases(qp_library *library, bool training);

#endif
