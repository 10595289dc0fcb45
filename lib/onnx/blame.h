/* Refuses the nodes of an ONNX model that cannot run. */
#ifndef QP_ONNX_BLAME_H
#define QP_ONNX_BLAME_H

#include "lib/onnx/ends.h"
#include "lib/onnx/translate.h"

/* Fails with unsupported_graph for these nodes of the model's graph, of which the reason names the
 * first, and for all others whose op is unknown, so that one remedy serves. */
_Noreturn void qp_onnx_refuse(const qp_onnx_translator *t, const qp_onnx_part *part,
                              qp_onnx_nodes culprits, qp_str reason);

/* The same for the ops that are unknown, if there are any. */
void qp_onnx_refuse_unknown_ops(const qp_onnx_translator *t, const qp_onnx_part *part);

#endif
