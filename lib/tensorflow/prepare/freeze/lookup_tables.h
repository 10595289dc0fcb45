/* Lookup tables in a frozen graph. */
#ifndef QP_TENSORFLOW_PREPARE_FREEZE_LOOKUP_TABLES_H
#define QP_TENSORFLOW_PREPARE_FREEZE_LOOKUP_TABLES_H

#include "lib/tensorflow/prepare/freeze/restores.h"

/* Makes the readers of each lookup table wait for the op that fills it, so that the
 * graph needs no init op. The check, after pruning, refuses those for which that cannot work. */
void qp_attach_tables(qp_restores *restores, qp_graph *graph);
void qp_check_tables(qp_ctx *ctx, const qp_graph *graph);

#endif
