/* Replaces calls, conds and loops by the bodies of their functions. */
#ifndef QP_TENSORFLOW_PREPARE_INLINE_INLINE_H
#define QP_TENSORFLOW_PREPARE_INLINE_INLINE_H

#include "lib/tensorflow/prepare/inline/bodies.h"

/* Inlines calls, and conds on constants. Lowers the other conds, and the loops, for which
 * `lowers`, which may be NULL, holds. */
typedef bool qp_lowers(qp_bodies callees);
bool qp_inline_calls(qp_library *library, qp_lowers *lowers);

/* Why a node's functions cannot be inlined; empty if they can. */
qp_str qp_inline_obstacle(qp_library *library, const qp_node *node);

#endif
