/* Carries out a recipe: turns the float model into the quantized model, a second IR whose ops are
 * the operators of the .tflite file. It adds the conversions between ops, and builds the ops that
 * the device has no kernel for from others. It decides no scale, and its weights are the recipe's
 * own. */
#ifndef QP_LOWER_LOWER_H
#define QP_LOWER_LOWER_H

#include "lib/quantize/recipe.h"

typedef struct qp_lowered {
    qp_ir *ir; /* the quantized model */
    /* By the id of a float value: its counterpart in `ir`. One inside a fused LSTM has none, and
     * gets a float with no elements. */
    qp_ir_value **values;
    qp_ir_op **layers; /* by the id of a float op: its counterpart if that is a quantized layer */
    const qp_ir *file; /* `ir` as it is written: see nest.h and variables.h */
} qp_lowered;

qp_lowered qp_lower(const qp_recipe *recipe);

/* The same results, with one op for each layer even where the device needs several. In qp_lower's
 * `layers`, that one op stands for them, and is not in `ir`. */
qp_lowered qp_lower_for_tuning(const qp_recipe *recipe);

/* Gives a lowered layer the weights and the bias that the recipe now has for it. */
void qp_lower_constants(const qp_lowered *lowered, const qp_recipe *recipe, const qp_ir_op *layer);

/* Frees the constants that lowering made, of a quantized model that is not kept. */
void qp_lowered_release(const qp_lowered *lowered);

#endif
