/* Finds the nodes that the converter fuses: a layer with its bias, batch norm and Relu; arithmetic
 * with its Relu; an activation that is written as several ops. A quantizer inside such a group
 * would split it, and cost precision and time. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_PLACE_GROUPS_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_PLACE_GROUPS_H

#include "lib/tensorflow/rewrite/analyze/place/placement.h"

/* Finds the layers, batch norm folds and other groups on the path. */
void qp_find_groups(qp_placement *p);

#endif
