/* What the caller asked for. lib/run parses it; analyses and emitters read it. */
#ifndef QP_PLAN_OPTIONS_H
#define QP_PLAN_OPTIONS_H

#include "lib/base/context.h"
#include "lib/graph/container.h"

typedef enum qp_mode {
    QP_MODE_TRAINING,
    QP_MODE_EVAL,
    QP_MODE_QDQ_TRAINING,
    QP_MODE_OBSERVE,
    QP_MODE_CONVERT,
    QP_MODE_WEIGHTS,
} qp_mode;

typedef enum qp_rules { QP_RULES_FULL, QP_RULES_CONTRIB } qp_rules;

enum { QP_NEVER = -1 };

struct qp_options {
    qp_mode mode;
    qp_rules rules;
    int64_t weight_bits, activation_bits, bits;
    bool symmetric, per_channel, strict;
    int64_t quant_delay;
    int64_t freeze_bn_delay; /* or QP_NEVER */
    double ema_decay;
    qp_str scope, exclude, inputs, outputs, signature, tags;
    qp_container container;
    qp_encoding encoding;

    uint32_t given; /* a bit for each option that was set, by its index */
};

static inline bool qp_mode_is_frozen(qp_mode mode)
{
    return mode == QP_MODE_OBSERVE || mode == QP_MODE_CONVERT || mode == QP_MODE_WEIGHTS;
}

/* Whether `scope` and `exclude` leave a node to be rewritten. */
bool qp_options_select(const qp_options *options, qp_str node_name);

#endif
