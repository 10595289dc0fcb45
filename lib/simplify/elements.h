/* Follows single elements back through the ops that only copy them. */
#ifndef QP_SIMPLIFY_ELEMENTS_H
#define QP_SIMPLIFY_ELEMENTS_H

#include "lib/ir/ir.h"

typedef struct qp_element {
    qp_ir_value *value;
    int64_t index;
} qp_element;

/* The element that this one is a copy of. Its producer is a reshape, a transpose, a slice or a
 * concat. */
qp_element qp_step_back(qp_element element);

static inline int64_t qp_stride_of(const qp_shape *shape, int axis)
{
    return (int64_t)qp_shape_product(shape, axis + 1, shape->rank);
}

#endif
