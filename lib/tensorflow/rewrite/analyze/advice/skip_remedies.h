/* What the user can do about each op that the plan skips. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_ADVICE_SKIP_REMEDIES_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_ADVICE_SKIP_REMEDIES_H

#include "lib/tensorflow/rewrite/analyze/flow/flow.h"

#define QP_USE_FULL_RULES                                                                          \
    ((qp_remedy){                                                                                  \
        QP_STR("Use the full rules, which a checkpoint of tf.contrib.quantize does not fit"),      \
        { { "rules", QP_STR("full") } } })

/* Gives a remedy to each of the plan's skips, by its place on the path, which must be traced. */
void qp_suggest_remedies(qp_flow *flow, qp_plan *plan);

/* Gives each skip that has no remedy the one that goes with its reason, if there is one. */
void qp_complete_remedies(qp_plan *plan);

#endif
