/* Finds groups of elementwise ops that together are a function of one value, such as the five ops
 * in which a graph writes GELU. */
#ifndef QP_IR_REGION_H
#define QP_IR_REGION_H

#include "lib/ir/ir.h"

enum { QP_REGION_OPS = 24 };

/* Only the result of a region's last op is read outside it. */
typedef struct qp_region {
    qp_ir_value *input;                 /* the one value that it is a function of */
    const qp_ir_op *ops[QP_REGION_OPS]; /* the last comes first */
    size_t count;
    /* A constant that is not a scalar, or NULL. All such constants of a region have one shape. */
    const qp_ir_value *varying;
} qp_region;

/* Grows a region backwards from its last op to the next value that it is a function of. Start with
 * all zeroes. If there is none, it returns false and leaves the region as it is. */
bool qp_region_grow(qp_region *region, const qp_ir_op *last);

/* Writes the region as at most QP_IR_MOST_STEPS steps, with element `index` of the constants that
 * vary. Returns their number, or 0 if they are too many. */
size_t qp_region_steps(const qp_region *region, size_t index, qp_ir_step *steps);

/* Gives the ops that are added next the provenance of all the region's ops. */
void qp_region_take_provenance(qp_ir *ir, const qp_region *region);

#endif
