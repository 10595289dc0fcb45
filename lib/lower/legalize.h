/* Rewrites the float model until the device has an operator for each of its ops. It comes before
 * any range is measured, since it adds values. */
#ifndef QP_LOWER_LEGALIZE_H
#define QP_LOWER_LEGALIZE_H

#include "lib/device/device.h"

typedef QP_VEC(const qp_ir_op *) qp_illegal_ops;

/* Ops with no int8 kernel become a QP_IR_FUNCTION where they can, of which qp_lower makes a table.
 * Returns the ops that the device cannot run in any form. */
qp_illegal_ops qp_legalize(qp_ir *ir, const qp_device *device);

/* The ops of a file that the device does not run. */
qp_illegal_ops qp_find_unrunnable_ops(const qp_ir *file, const qp_device *device);

#endif
