/* Lookups in a constant table with integer keys, all in integers. Keys that lie close together
 * index an array. Others are found by a binary search, whose ops grow with the logarithm of their
 * number. */
#ifndef QP_IR_COMPOSE_INDEXING_TABLES_H
#define QP_IR_COMPOSE_INDEXING_TABLES_H

#include "lib/ir/build.h"

/* For each element of x, the value of its key, or else `fallback`, which is one constant. Of equal
 * keys, the last counts. */
qp_ir_value *qp_ir_look_up_keys(qp_ir *ir, qp_ir_value *x, qp_ir_value *keys, qp_ir_value *values,
                                qp_ir_value *fallback);

#endif
