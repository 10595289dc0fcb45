/* Copies a finished plan into the records of its report. */
#ifndef QP_TENSORFLOW_REWRITE_PLAN_RECORD_H
#define QP_TENSORFLOW_REWRITE_PLAN_RECORD_H

#include "lib/tensorflow/rewrite/plan/plan.h"

/* The summary and the skips, by which every result is judged. */
void qp_record_summary(qp_ctx *ctx, const qp_plan *plan, qp_report *report);

/* All the rest. `signature` is NULL unless the result is a SavedModel, which has these tags. */
void qp_record_details(qp_ctx *ctx, const qp_plan *plan, const qp_signature *signature,
                       qp_strs tags, qp_report *report);

#endif
