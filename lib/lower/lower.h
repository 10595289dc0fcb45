/* Carries out a recipe: turns the float model into the quantized model, a second IR whose ops are
 * the operators of the .tflite file. It adds the conversions between ops of different precisions,
 * and raises a scale wherever the runtime's kernels would overflow with it. */
#ifndef QP_LOWER_LOWER_H
#define QP_LOWER_LOWER_H

#include "lib/quantize/recipe.h"

typedef struct qp_lowered {
    qp_ir *ir;            /* the quantized model */
    qp_ir_value **values; /* by the id of a float value: its counterpart in `ir` */
    qp_ir_op **layers; /* by the id of a float op: its counterpart if that is a quantized layer */
} qp_lowered;

qp_lowered qp_lower(const qp_recipe *recipe);

/* Frees the weights of a quantized model that is not kept. */
void qp_lowered_release(const qp_lowered *lowered);

#endif
