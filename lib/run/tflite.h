/* mode=tflite: a trained model of any format and samples in, a TensorFlow Lite file out. */
#ifndef QP_RUN_TFLITE_H
#define QP_RUN_TFLITE_H

#include "lib/report/records.h"
#include "lib/source/source.h"

qp_str qp_run_tflite(qp_ctx *ctx, qp_source *source, qp_report *report);

#endif
