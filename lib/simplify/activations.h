/* Recognises activations by what they compute, however a graph writes them. */
#ifndef QP_SIMPLIFY_ACTIVATIONS_H
#define QP_SIMPLIFY_ACTIVATIONS_H

#include "lib/ir/rewrite.h"

/* Replaces a function of one value by the op that algebra shows it to be: a ReLU of any kind, hard
 * swish, GELU, a sigmoid or tanh. */
qp_ir_rule qp_recognize_activation;

/* Makes a ReLU part of the op before it. */
qp_ir_rule qp_fuse_clamp;

#endif
