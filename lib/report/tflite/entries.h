/* Lists what a .tflite file holds as the matches, quantizers and skips that every report has. */
#ifndef QP_REPORT_TFLITE_ENTRIES_H
#define QP_REPORT_TFLITE_ENTRIES_H

#include "lib/tensorflow/rewrite/plan/plan.h"
#include "lib/tune/quantize.h"

/* A node of an unrolled loop is listed once. */
void qp_list_tflite_entries(qp_plan *plan, const qp_graph *graph, const qp_candidate *result);

#endif
