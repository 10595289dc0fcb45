/* The remedy for nodes that cannot run: the `inputs` or `outputs` that leave them out of the model.
 */
#ifndef QP_TENSORFLOW_IMPORT_CUT_OFF_H
#define QP_TENSORFLOW_IMPORT_CUT_OFF_H

#include "lib/tensorflow/import/import.h"

/* By id: the nodes that the outputs are computed from. Control edges do not count. */
bool *qp_find_needed_nodes(qp_ctx *ctx, const qp_import_request *request);

/* Keeps the side of the culprits that has more layers. `is_culprit` is by id, and the loops around
 * the culprits are added to it. */
qp_remedy qp_cut_off(qp_ctx *ctx, const qp_import_request *request, bool *is_culprit);

#endif
