/* The plan as JSON, and a failure as JSON. docs/api.md describes the fields. */
#ifndef QP_REPORT_REPORT_H
#define QP_REPORT_REPORT_H

#include "lib/report/members.h"
#include "lib/tensorflow/rewrite/plan/plan.h"

/* What the report says beside the plan. */
typedef struct qp_outcome {
    const char *mode;
    qp_str options; /* a JSON object */
    uint64_t nodes_before, nodes_after, bytes_before, bytes_after;
    const qp_signature *signature; /* of a result that is a SavedModel; else NULL */
    qp_strs tags;
    /* Writes the members that a mode has in place of "converter"; NULL if it has none. */
    void (*write_sections)(qp_json *out, const void *sections);
    const void *sections;
} qp_outcome;

/* All end their text with a NUL. */
qp_str qp_report_write(qp_ctx *ctx, const qp_plan *plan, const qp_outcome *outcome);
qp_str qp_summary_write(qp_ctx *ctx, const qp_plan *plan, const qp_outcome *outcome);
qp_str qp_warnings_write(qp_ctx *ctx);

/* `report` may be empty. */
qp_str qp_problem_write(qp_ctx *ctx, const qp_error *error, qp_str report);

#endif
