/* TensorFlow Lite Micro takes all its memory from one arena. One end holds the activations and the
 * kernels' scratch buffers, and before that the work of planning them; the other holds lasting
 * records of every tensor and operator. This reads a finished file as Micro does, to plan the first
 * and count the second. */
#ifndef QP_TFLITE_MICRO_ARENA_H
#define QP_TFLITE_MICRO_ARENA_H

#include "lib/tflite/read/model.h"

/* Returns the size of an arena in which the file starts, with the reference kernels and with
 * CMSIS-NN. If the file has room for an offline plan, that is filled in, in the model's own bytes.
 */
size_t qp_plan_arena(qp_ctx *ctx, const qp_lite_model *model);

/* The resource variables, which the program must make room for before it makes the interpreter. */
size_t qp_count_variables(qp_ctx *ctx, const qp_lite_model *model);

#endif
