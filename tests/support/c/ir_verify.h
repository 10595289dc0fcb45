/* Checks what every pass may assume of an IR, and must leave true. */
#ifndef TESTS_SUPPORT_C_IR_VERIFY_H
#define TESTS_SUPPORT_C_IR_VERIFY_H

#include "lib/ir/ir.h"

/* Fails the job with a message that names the node and the broken rule. */
void qp_ir_verify(qp_ir *ir);

#endif
