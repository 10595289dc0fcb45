/* Resizing by any filter. It is linear along each axis, and so a product with a constant matrix. */
#ifndef QP_IR_COMPOSE_FILTERS_H
#define QP_IR_COMPOSE_FILTERS_H

#include "lib/ir/build.h"

/* One pixel of the result along one axis, with a weight for each of the operand's. */
typedef struct qp_pixel {
    int axis;
    int64_t index, from, to; /* the operand's and the result's sizes */
    float *weights;          /* `to` apart, and zero at first */
} qp_pixel;

/* Sets the weights of a pixel. */
typedef void qp_filter(void *user, const qp_pixel *p);

/* The weights of a dense layer that resizes an axis. */
qp_ir_value *qp_filter_matrix(qp_ir *ir, int axis, int64_t from, int64_t to, qp_filter *filter,
                              void *user);

/* What lies outside the operand counts as its edge. */
void qp_pixel_add(const qp_pixel *p, int64_t source, double weight);

/* Scales the weights so that their sum is 1. */
void qp_pixel_normalize(const qp_pixel *p);

/* Mitchell and Netravali's family at a distance x, of which Keys' filter is the case b = 0. */
double qp_cubic(double x, double b, double c);

#endif
