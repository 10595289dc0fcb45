/* Puts a checkpoint's values in the place of variables. */
#ifndef QP_TENSORFLOW_PREPARE_FREEZE_FREEZE_VARIABLES_H
#define QP_TENSORFLOW_PREPARE_FREEZE_FREEZE_VARIABLES_H

#include "lib/tensorflow/prepare/freeze/restores.h"

/* Makes every variable a constant, and rewrites its readers. */
void qp_freeze_variables(qp_restores *restores, qp_graph *graph);

#endif
