/* The names of quantizers under rules=full. They become checkpoint keys, so each depends only on
 * the nodes that it serves: never on a counter, or on what else the graph holds.
 *
 * tf.contrib.quantize names a quantizer after its layer's scope. That is safe where the layer has
 * the name that TensorFlow gives the first of its kind in a scope. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_PLACE_NAMING_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_PLACE_NAMING_H

#include "lib/tensorflow/rewrite/analyze/place/placement.h"

/* Notes which name counters belong to dropout. Call it before any name is proposed. */
void qp_list_noise(qp_placement *p);

/* The scope of the nodes that fold a batch norm into this layer. */
qp_str qp_fold_scope(const qp_node *layer);

/* Each proposes a name for a quantizer. */
void qp_name_weights(qp_placement *p, qp_quantizer *quantizer, const qp_node *layer);
void qp_name_result(qp_placement *p, qp_quantizer *quantizer, const qp_group *group);
void qp_name_uniquely(qp_placement *p, qp_quantizer *quantizer, qp_str scope, qp_str leaf);

/* Gives each quantizer contrib's name if no other asks for the same, and else its unique one. */
void qp_settle_names(qp_placement *p);

#endif
