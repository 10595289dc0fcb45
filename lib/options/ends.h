/* The options `inputs`, `outputs` and `states`, which name the tensors that a model ends at. */
#ifndef QP_OPTIONS_ENDS_H
#define QP_OPTIONS_ENDS_H

#include "lib/base/types.h"

typedef struct qp_named_end {
    qp_str name;    /* points into the option */
    qp_shape shape; /* QP_UNKNOWN_SHAPE if none was given */
} qp_named_end;

typedef QP_VEC(qp_named_end) qp_named_ends;

/* Fails with invalid_option for a malformed shape. */
qp_named_ends qp_parse_ends(qp_ctx *ctx, qp_str option, bool has_shapes);

typedef struct qp_named_pair {
    qp_str input, output; /* they point into the option */
} qp_named_pair;

typedef QP_VEC(qp_named_pair) qp_named_pairs;

/* The option `states`. Fails with invalid_option for an item that is not INPUT=OUTPUT. */
qp_named_pairs qp_parse_states(qp_ctx *ctx, qp_str option);

/* Fails with invalid_option unless a shape that was given has the rank that the model declares. */
void qp_require_given_rank(qp_ctx *ctx, qp_str name, int given, int declared);

/* Fails with unknown_tensor, and offers the nearest of the `known` names, which are each a `kind`.
 * An option with no name stands for the signature. */
_Noreturn void qp_refuse_unknown_end(qp_ctx *ctx, const qp_setting *option, qp_str name,
                                     qp_strs known, const char *kind);

/* For an option that names a part of the model: sets it to the first of those that the model has.
 */
qp_remedy qp_remedy_choose(qp_ctx *ctx, const char *option, qp_strs choices);

#endif
