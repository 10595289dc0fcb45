/* Measures the model's own task, where the samples have labels: how often the float model and the
 * file are right, or their root mean squared error. Labels change nothing in the file. */
#ifndef QP_MEASURE_TASK_H
#define QP_MEASURE_TASK_H

#include "lib/device/device.h"
#include "lib/measure/labels.h"

typedef struct qp_labelled_task {
    const char *metric; /* "accuracy" or "rmse"; NULL if there is no task */
    size_t output;
    qp_labelling labelling;
    double of_float;
} qp_labelled_task;

/* Scores the float model on the held-out samples. Of the outputs that the labels suit, it takes the
 * one that does best. If they suit none, it fails with invalid_samples; but subfolders need not be
 * meant as labels, so those get a warning. */
qp_labelled_task qp_find_task(const qp_ir *ir, const qp_reference *reference);

/* The quantized model's figure on the same samples, under the worst of the device's kernel sets. */
double qp_measure_task(const qp_labelled_task *task, const qp_ir *quantized,
                       const qp_device *device, const qp_reference *reference);

#endif
