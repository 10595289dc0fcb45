/* Says why an op that a front end has no translation for cannot run. */
#ifndef QP_SOURCE_UNSUPPORTED_H
#define QP_SOURCE_UNSUPPORTED_H

#include "lib/base/str.h"

#define QP_DRAWS_NUMBERS "it draws random numbers, as dropout and augmentation do in training"
#define QP_WORKS_ON_STRINGS "it works on strings, and quantd runs models on numbers only"

/* By its name in TensorFlow or in ONNX. The reason speaks of the node as "it". */
const char *qp_why_unsupported(qp_str op_name);

#endif
