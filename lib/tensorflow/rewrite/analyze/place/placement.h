/* The state that the steps of rules=full share. full_rules.h describes them. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_PLACE_PLACEMENT_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_PLACE_PLACEMENT_H

#include "lib/options/precision.h"
#include "lib/tensorflow/rewrite/analyze/flow/flow.h"

typedef enum qp_value_kind {
    QP_IS_QUANTIZED,
    QP_IS_RAW, /* an input of the model, whose range is a setting of the converter */
    QP_IS_FLOAT,
} qp_value_kind;

/* Nodes that the converter makes one int8 op of. Only their result gets a range. */
typedef struct qp_group {
    qp_node *first, *result;
    qp_tensor operand; /* of a composite, or of such a batch norm */
    qp_match *match;
    qp_fold *fold; /* a batch norm with no layer to fold into */
    const char *rule;
    float low, high; /* the range that the kernel of a composite dictates, if high > low */
} qp_group;

typedef struct qp_node_state {
    qp_group *group;
    qp_quantizer *range;  /* the quantizer whose range its values have, if that is known */
    const qp_skip *cause; /* the skipped op that its float values go back to */
    uint8_t kind;         /* qp_value_kind */
    bool has_quantizer;   /* the graph came with one after it */
    bool is_after_layer;
    bool was_reversal; /* it is now a slice, but checkpoints hold a range of its own for it */
    bool needs_range;  /* a quantized op reads its values */
    bool is_index;     /* its values are cast to integers, as tokens are before an embedding */
} qp_node_state;

/* The name that tf.contrib.quantize would give a quantizer, if any, and a name that is unique. */
typedef struct qp_name_proposal {
    qp_quantizer *quantizer;
    qp_str contrib, own;
} qp_name_proposal;

typedef struct qp_placement {
    qp_ctx *ctx;
    qp_flow flow;
    qp_plan *plan;
    qp_node_state *states; /* by id */
    qp_precision_rules precisions;
    QP_VEC(qp_name_proposal) proposals;
    qp_map noise;        /* for each name such as "mul", the N of dropout's nodes "mul_N" */
    bool has_quantizers; /* the graph came with some */
} qp_placement;

static inline qp_node_state *qp_state_of(const qp_placement *p, const qp_node *node)
{
    return &p->states[node->id];
}

static inline qp_role qp_placed_role(const qp_placement *p, const qp_node *node)
{
    return qp_state_of(p, node)->was_reversal ? QP_ROLE_OWN_RANGE : qp_role_of(node);
}

/* The state of the node that computes a tensor's values. */
static inline qp_node_state *qp_state_behind(const qp_placement *p, qp_tensor tensor)
{
    return qp_state_of(p, qp_source_of(&p->flow, tensor).node);
}

#endif
