/* A result's records as JSON, and a failure as JSON. api/openapi.json describes the fields. */
#ifndef QP_REPORT_REPORT_H
#define QP_REPORT_REPORT_H

#include "lib/report/members.h"
#include "lib/report/records.h"

/* Completes the summary's counts of layers, quantizers and float ops, once the skips are recorded.
 * `is_integer` says that nothing but those skips leaves a float tensor. */
void qp_summarize(qp_report *report, size_t matches, size_t quantizers, bool is_integer);

/* All end their text with a NUL. */
qp_str qp_report_write(qp_ctx *ctx, const qp_report *report);
qp_str qp_summary_write(qp_ctx *ctx, const qp_summary *summary);
qp_str qp_warnings_write(qp_ctx *ctx);

/* `report` may be empty. */
qp_str qp_problem_write(qp_ctx *ctx, const qp_error *error, qp_str report);

#endif
