/* What the steps of rules=full share. See full.c. */
#ifndef QP_ANALYZE_PLACEMENT_H
#define QP_ANALYZE_PLACEMENT_H

#include "lib/analyze/flow.h"
#include "lib/plan/precision.h"

typedef enum qp_state {
    QP_IS_QUANTIZED,
    QP_IS_RAW, /* an input of the model, whose range is a setting of the converter */
    QP_IS_FLOAT,
} qp_state;

/* Nodes that the converter makes one int8 op of. Only their result gets a range. */
typedef struct qp_group {
    qp_node *first, *result;
    qp_tensor operand; /* of a group that is no layer */
    qp_match *match;
    qp_fold *fold; /* one with no layer */
    const char *rule;
} qp_group;

typedef struct qp_place {
    qp_group *group;
    qp_quantizer *range;  /* the one that its values have, if that is known */
    const qp_skip *cause; /* of its being float */
    uint8_t state;
    bool is_followed; /* by a quantizer that the graph came with */
    bool is_after_layer;
    bool is_wanted; /* a layer reads its values */
    bool is_index;  /* its values are cast to integers, as tokens are before an embedding */
} qp_place;

/* The name that tf.contrib.quantize would give a quantizer, if any, and one that is its alone. */
typedef struct qp_claim {
    qp_quantizer *quantizer;
    qp_str familiar, own;
} qp_claim;

typedef struct qp_placement {
    qp_ctx *ctx;
    qp_flow flow;
    qp_plan *plan;
    qp_place *places; /* by id */
    qp_precision_rules precisions;
    QP_VEC(qp_claim) claims;
    qp_map noise;        /* by a name without its counter: the counters that dropout takes */
    bool has_quantizers; /* the graph came with some */
} qp_placement;

static inline qp_place *qp_place_of(const qp_placement *p, const qp_node *node)
{
    return &p->places[node->id];
}

/* The place of the node that computes a tensor's values. */
static inline qp_place *qp_place_behind(const qp_placement *p, qp_tensor tensor)
{
    return qp_place_of(p, qp_source_of(&p->flow, tensor).node);
}

/* precisions.c: the widths of a layer's quantizers or, if `match` is NULL, of the node's. */
qp_precision qp_precision_of(const qp_placement *p, const qp_match *match, const qp_node *node);

/* Whether `scope`, `exclude` and `precision` leave a node to be quantized. */
bool qp_is_selected(const qp_placement *p, const qp_node *node);

/* groups.c: finds the layers, folds and other groups on the path. */
void qp_find_groups(qp_placement *p);

/* treatments.c */
qp_quantizer *qp_add_activation(qp_placement *p, qp_tensor tensor, qp_match *match,
                                const char *rule);
void qp_place_layer(qp_placement *p, const qp_group *group);
void qp_place_op(qp_placement *p, qp_group group);

/* exceptions.c: why this use of an op that has an int8 kernel stays in float; NULL if it does not.
 */
typedef struct qp_exception {
    bool (*applies)(const qp_flow *flow, qp_node *node);
    const char *reason, *detail;
} qp_exception;

const qp_exception *qp_find_exception(const qp_flow *flow, qp_node *node);

/* naming.c; the noise is listed before any claim */
void qp_list_noise(qp_placement *p);
qp_str qp_fold_scope(const qp_node *layer);
void qp_claim_weights(qp_placement *p, qp_quantizer *quantizer, const qp_node *layer);
void qp_claim_result(qp_placement *p, qp_quantizer *quantizer, const qp_group *group);
void qp_claim_own(qp_placement *p, qp_quantizer *quantizer, qp_str scope, qp_str leaf);
void qp_settle_names(qp_placement *p);

/* converter.c: decides whether the stock converter takes the plan, and warns if not. */
void qp_check_converter(qp_placement *p);

#endif
