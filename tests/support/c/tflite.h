/* Small models with seeded weights, NumPy files, and whole jobs of mode=tflite on them. */
#ifndef TESTS_SUPPORT_C_TFLITE_H
#define TESTS_SUPPORT_C_TFLITE_H

#include "tests/support/c/frozen.h"

#include <jansson.h>

#define TYPED_INPUT(name, dtype, dims)                                                             \
    NODE(name, "Placeholder", "",                                                                  \
         ATTR("dtype", "type: " dtype) ATTR("shape", "shape { dim { size: -1 }" dims " }"))
#define SHAPED_INPUT(name, dims) TYPED_INPUT(name, "DT_FLOAT", dims)
#define WINDOW FLOATS ATTR("strides", "list { i: [1, 1, 1, 1] }") ATTR("padding", "s: 'SAME'")

/* From -1 to 1, and the same for the same seed. */
float *noise(size_t count, unsigned seed);

/* A Const node. `dims` is spelled with DIM. */
qp_str constant_of(const char *name, const char *dims, const float *values, size_t count);

/* A .npy file. `shape` is what stands between the brackets, such as "8, 3". */
qp_str npy_of(const char *type, bool is_column_major, const char *shape, const void *data,
              size_t size);
qp_str floats_of(const char *shape, const float *values, size_t count);

/* Images of 6x6x3 go through a convolution, a pointwise one, a depthwise one and another pointwise
 * one. Two channels of the first pointwise one are `excess` times the others, which the depthwise
 * one takes back. */
qp_str small_network(float excess);
qp_str images(size_t count, unsigned seed);

typedef struct job_setup {
    qp_str model, samples, ranges;
    const char *options; /* such as "tune=false min_snr=30"; the mode is tflite by default */
    void (*adjust)(qp_job *job); /* may be NULL */
    qp_str validation;
} job_setup;

typedef struct conversion {
    qp_error error;
    qp_str file, text;
    json_t *json; /* the report, or else the problem; it lasts as long as the test */
} conversion;

conversion try_conversion(job_setup setup);

/* It must succeed. */
conversion convert_model(qp_str model, qp_str samples, const char *options);

/* Follows a path such as "accuracy/outputs/0/snr_db"; NULL if there is no such member. */
json_t *member(conversion result, const char *path);
const char *text_at(conversion result, const char *path);
double number_at(conversion result, const char *path);
double snr_of(conversion result);

/* Whether there is a warning with this code, whose detail holds these words. */
bool has_warning(conversion result, const char *code, const char *words);

/* Of the quantizer with this name: its width, and the lower (0) or upper (1) end of its range. */
int64_t bits_of(conversion result, const char *name);
double bound_of(conversion result, const char *name, size_t end);

#endif
