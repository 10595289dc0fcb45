/* What the user should know about a .tflite file before shipping it. */
#ifndef QP_REPORT_TFLITE_WARNINGS_H
#define QP_REPORT_TFLITE_WARNINGS_H

#include "lib/tune/quantize.h"

void qp_warn_of_tflite(const qp_candidate *result);

#endif
