/* Computes one op on constant inputs. Arithmetic is done in float32 only; values of any fixed size
 * can be moved about. */
#ifndef QP_PREPARE_FREEZE_EVALUATE_H
#define QP_PREPARE_FREEZE_EVALUATE_H

#include "lib/graph/attr.h"

/* A result may have as many elements as the inputs together, or this many. */
enum { QP_FREE_ELEMENTS = 1 << 16 };

bool qp_can_evaluate(const qp_node *node);

/* `inputs` holds a value for each input of the node, none of them empty. The result's data is newly
 * allocated, unless the op only reshapes. False if the inputs do not fit the op, or if the result
 * would be empty or too large. */
bool qp_evaluate(qp_ctx *ctx, qp_tensor tensor, const qp_value *inputs, qp_value *result);

#endif
