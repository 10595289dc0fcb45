/* Carries out a recipe: from the float model to the IR of the file. */
#ifndef QP_TFLITE_QUANTIZE_LOWER_H
#define QP_TFLITE_QUANTIZE_LOWER_H

#include "lib/tflite/quantize/recipe.h"

typedef struct qp_lowered {
    qp_ir *file;
    qp_ir_value **values; /* by the id of a float value: the file's value for it */
    qp_ir_op **layers;    /* by the id of a float op: the file's op, if it is a quantized layer */
} qp_lowered;

qp_lowered qp_lower(const qp_recipe *recipe);

/* Frees the weights of a file that is not kept. */
void qp_lowered_release(const qp_lowered *lowered);

#endif
