/* Finds the parts of the options `scope`, `exclude` and `precision` that match no node. They would
 * otherwise do nothing, in silence. */
#ifndef QP_OPTIONS_PATTERNS_H
#define QP_OPTIONS_PATTERNS_H

#include "lib/options/options.h"

/* Warns of each, with the nearest pattern that does match as the remedy. `names` are those of the
 * nodes on which the options can have an effect. */
void qp_warn_of_unmatched_patterns(qp_ctx *ctx, const qp_options *options, qp_strs names);

/* An option's value with `part`, which points into it, replaced. */
qp_str qp_replace_in_option(qp_ctx *ctx, qp_str value, qp_str part, qp_str replacement);

#endif
