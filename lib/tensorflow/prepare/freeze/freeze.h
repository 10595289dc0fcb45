/* Freezes a trained model: all that stays is a stateless function from its feeds to its outputs. */
#ifndef QP_TENSORFLOW_PREPARE_FREEZE_FREEZE_H
#define QP_TENSORFLOW_PREPARE_FREEZE_FREEZE_H

#include "lib/tensorflow/import/import.h"
#include "lib/tensorflow/prepare/freeze/feeds.h"

/* Makes each feed a placeholder, drops all that the outputs do not need, and turns variables into
 * constants with the checkpoint's values. Updates the feeds and outputs, whose names still work.
 * Returns whether it removed augmentation, or left batch norms to their batch's statistics.
 * The variables that keep state go to `states`; if that is NULL, they are refused. */
bool qp_prepare_freeze(qp_ctx *ctx, qp_graph *graph, qp_feeds *feeds, qp_tensors *outputs,
                       qp_import_variables *states);

/* Has the readers of each identity read its operand, as freezing does. It removes no node.
 * An identity that is `fed` keeps its readers: freezing makes one of an iterator with several
 * results. */
void qp_prepare_bypass_identities(qp_ctx *ctx, qp_graph *graph, qp_tensors fed);

#endif
