/* Which nodes the options select, and how many bits their quantizers get. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_PLACE_SELECTION_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_PLACE_SELECTION_H

#include "lib/tensorflow/rewrite/analyze/place/placement.h"

/* The widths of a layer's quantizers or, if `match` is NULL, of the node's. */
qp_precision qp_precision_of(const qp_placement *p, const qp_match *match, const qp_node *node);

/* Whether `scope`, `exclude` and `precision` leave a node to be quantized. */
bool qp_is_selected(const qp_placement *p, const qp_node *node);

#endif
