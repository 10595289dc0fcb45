/* Records what a .tflite file holds as the matches, quantizers, skips and joins of any report. */
#ifndef QP_REPORT_TFLITE_ENTRIES_H
#define QP_REPORT_TFLITE_ENTRIES_H

#include "lib/report/records.h"
#include "lib/tune/quantize.h"

/* A node of an unrolled loop is listed once. */
void qp_record_tflite(const qp_candidate *result, qp_report *report);

#endif
