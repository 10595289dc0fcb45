/* The members that the report gains in mode=tflite: accuracy, tflite and precision. */
#ifndef QP_REPORT_TFLITE_SECTIONS_H
#define QP_REPORT_TFLITE_SECTIONS_H

#include "lib/report/members.h"
#include "lib/tune/candidate.h"

void qp_write_tflite_sections(qp_json *out, const qp_report *report);

#endif
