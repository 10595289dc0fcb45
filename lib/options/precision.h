/* The option `precision`: comma-separated GLOB:FORMAT, which sets the widths of single layers.
 * A rule @KEY:float makes the input or output of a .tflite file with that key float. */
#ifndef QP_OPTIONS_PRECISION_H
#define QP_OPTIONS_PRECISION_H

#include "lib/base/context.h"

/* Both widths are 0 for a layer that stays in float. */
typedef struct qp_precision {
    int weight_bits, activation_bits;
} qp_precision;

typedef struct qp_precision_rule {
    qp_str glob;
    qp_precision precision;
} qp_precision_rule;

typedef QP_VEC(qp_precision_rule) qp_precision_rules;

#define QP_END_MARK QP_STR("@")

static inline bool qp_names_end(qp_str glob)
{
    return qp_str_starts(glob, QP_END_MARK);
}

qp_code qp_precision_check(qp_str option, qp_error *error);

/* The rules of an option that passed the check, in its order. */
qp_precision_rules qp_precision_parse(qp_ctx *ctx, qp_str option);

/* The last rule that matches one of the names of a layer's nodes; NULL if none does. */
const qp_precision_rule *qp_precision_find(qp_ctx *ctx, qp_precision_rules rules, qp_strs names);

/* Whether a rule makes the input or output with this key float. */
bool qp_precision_has_float_end(qp_ctx *ctx, qp_precision_rules rules, qp_str key);

/* A glob has no escapes, so `?` replaces each byte of the name that the option cannot hold. */
qp_str qp_glob_for_name(qp_ctx *ctx, qp_str name);

#endif
