/* Builds the ops that the device lacks, or lacks for their type, from those that it has. Integers
 * and truth values stay exact. */
#ifndef QP_LOWER_RULES_MISSING_KERNELS_H
#define QP_LOWER_RULES_MISSING_KERNELS_H

#include "lib/ir/ir.h"

/* The device is the IR's `rule_data`. */
void qp_compose_missing_kernels(qp_ir *ir);

#endif
