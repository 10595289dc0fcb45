/* The caller's ranges, by the names that the model has for its tensors. */
#ifndef QP_SOURCE_RANGES_H
#define QP_SOURCE_RANGES_H

#include "lib/ir/ir.h"

typedef struct qp_range {
    qp_str name;
    qp_interval bounds;
    bool in_graph; /* mode=convert: the model has such a tensor, before or after inlining */
    bool used;
} qp_range;

typedef struct qp_ranges {
    bool given;
    QP_VEC(qp_range *) all;
    qp_map by_name;
} qp_ranges;

/* Fails with invalid_ranges if the tensor has a range already. */
qp_range *qp_ranges_add(qp_ctx *ctx, qp_ranges *ranges, qp_str name, qp_interval bounds);

/* Puts a tensor's range, if it has one, on a value of that tensor. */
void qp_ranges_give(const qp_ranges *ranges, qp_str name, qp_ir_value *value);

/* Warns of the ranges that were not used, in words that their names follow. If `must_be_known`, it
 * fails with invalid_ranges for those that are not `in_graph` either. */
void qp_ranges_check_unused(qp_ctx *ctx, const qp_ranges *ranges, bool must_be_known,
                            const char *warning);

#endif
