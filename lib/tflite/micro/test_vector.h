/* One run of a quantized model, with which firmware can check that it runs the model rightly. */
#ifndef QP_TFLITE_MICRO_TEST_VECTOR_H
#define QP_TFLITE_MICRO_TEST_VECTOR_H

#include "lib/execute/samples.h"

typedef struct qp_test_tensor {
    double *elements; /* as the file stores them, so codes have their zero point */
    double tolerance; /* of an output: how far a right run's elements may lie from those */
} qp_test_tensor;

typedef struct qp_test_vector {
    qp_test_tensor *inputs, *outputs; /* in the order of the model's */
    bool is_sample;
} qp_test_vector;

/* The inputs are the first run of the samples or, if there are none, seeded noise. */
qp_test_vector qp_make_test_vector(const qp_ir *file, const qp_samples *samples);

#endif
