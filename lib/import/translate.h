/* Translates one TensorFlow node into ops of the IR. The families in ops/ say how. */
#ifndef QP_IMPORT_TRANSLATE_H
#define QP_IMPORT_TRANSLATE_H

#include "lib/import/operands.h"

qp_translator *qp_translator_new(qp_ir *ir);

bool qp_can_translate(const qp_translator *t, const qp_node *node);

/* Has the ops that are added next stand for this node. */
void qp_translator_enter(qp_translator *t, const qp_node *node);

/* From t->operands to t->results. Returns NULL, or else what keeps the node out of the IR. */
const qp_obstacle *qp_translate(qp_translator *t, const qp_node *node);

const qp_obstacle *qp_obstacle_at(qp_ctx *ctx, const qp_node *node, const char *reason);

/* A constant of the IR, which borrows the data where it can. */
qp_ir_value *qp_import_constant(qp_ir *ir, const qp_value *value);

#endif
