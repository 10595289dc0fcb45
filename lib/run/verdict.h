/* Judges a finished result by its records, in every mode. */
#ifndef QP_RUN_VERDICT_H
#define QP_RUN_VERDICT_H

#include "lib/report/records.h"

/* Warns of a result with no layer, and under `strict` refuses one that keeps a float op. */
void qp_judge_result(qp_ctx *ctx, const qp_report *report);

#endif
