/* A file for TensorFlow Lite Micro as one header for C and C++, with all that a program needs to
 * run it. The header includes none of Micro's own, so it compiles anywhere.
 *
 * The model's names are the caller's text. They appear only in strings, where every byte that could
 * mean something is escaped, and in identifiers, as letters and digits after a prefix of ours. */
#ifndef QP_TFLITE_MICRO_HEADER_H
#define QP_TFLITE_MICRO_HEADER_H

#include "lib/tflite/micro/test_vector.h"
#include "lib/tflite/read/model.h"

/* `model` is what was written from `file`. */
qp_str qp_write_header(const qp_ir *file, const qp_lite_model *model, size_t arena_bytes,
                       const qp_test_vector *test);

#endif
