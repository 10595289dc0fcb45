/* Replaces a cond or a loop by Switch and Merge nodes around its functions. */
#ifndef QP_TENSORFLOW_PREPARE_INLINE_LOWER_H
#define QP_TENSORFLOW_PREPARE_INLINE_LOWER_H

#include "lib/tensorflow/prepare/inline/instance.h"

void qp_lower_cond(qp_inliner *inliner, const qp_site *site, qp_bodies branches);
void qp_lower_while(qp_inliner *inliner, const qp_site *site, qp_bodies functions);

#endif
