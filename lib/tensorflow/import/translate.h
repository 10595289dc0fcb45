/* Translates one TensorFlow node into ops of the IR. The families in ops/ say how. */
#ifndef QP_TENSORFLOW_IMPORT_TRANSLATE_H
#define QP_TENSORFLOW_IMPORT_TRANSLATE_H

#include "lib/tensorflow/import/operands.h"

/* Where only shapes are wanted, a constant with more elements than this is neither read nor
 * computed, since it is no list of sizes or axes. */
enum { QP_LARGEST_SHAPE_OPERAND = 1024 };

qp_translator *qp_translator_new(qp_ir *ir);

/* It also knows the ops of pre- and post-processing. Constant folding and questions about shapes do
 * not, so the modes that return a graph leave those nodes as they are. */
qp_translator *qp_translator_for_import(qp_ir *ir);

bool qp_can_translate(const qp_translator *t, const qp_node *node);

/* Makes this node the provenance of the ops that are added next. */
void qp_translator_enter(qp_translator *t, const qp_node *node);

/* From t->operands to t->results. Returns NULL, or else why the node cannot be translated. */
const qp_import_error *qp_translate(qp_translator *t, const qp_node *node);

/* Copies the message. */
const qp_import_error *qp_import_error_at(qp_ctx *ctx, const qp_node *node, const char *message);

/* A constant of the IR, which borrows the data where it can. */
qp_ir_value *qp_import_constant(qp_ir *ir, const qp_value *value);

#endif
