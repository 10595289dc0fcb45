/* The inverse trigonometric functions, and the hyperbolic ones with their inverses. Each is made of
 * functions of one value, which become tables. */
#ifndef QP_IR_COMPOSE_SIGNALS_ANGLES_H
#define QP_IR_COMPOSE_SIGNALS_ANGLES_H

#include "lib/ir/build.h"

typedef enum qp_angle_function {
    QP_ASIN,
    QP_ACOS,
    QP_SINH,
    QP_COSH,
    QP_ASINH,
    QP_ACOSH,
    QP_ATANH,
} qp_angle_function;

qp_ir_value *qp_ir_angle_function(qp_ir *ir, qp_angle_function function, qp_ir_value *x);

/* It takes -0 for 0, and is accurate for points that are farther than 1e-7 from the origin. */
qp_ir_value *qp_ir_atan2(qp_ir *ir, qp_ir_value *y, qp_ir_value *x);

/* The arctangent from arithmetic and square roots, to the precision of a float. */
qp_ir_value *qp_ir_atan_by_series(qp_ir *ir, qp_ir_value *x);

#endif
