#include "lib/tune/candidate.h"

#include "lib/quantize/precisions.h"
#include "lib/quantize/ranges.h"
#include "lib/tune/fit_layers.h"

/* The tuned ranges trade clipping against the rounding of 8 bits. Values of 16 bits need no such
 * trade, and keep their extremes. */
static void take_tuned_ranges(qp_recipe *recipe, const qp_calibrated_model *model)
{
    const qp_ir *ir = recipe->ir;
    qp_interval *ranges = qp_new_array(ir->ctx, qp_interval, ir->values.count);
    QP_EACH (each, ir->values) {
        const qp_ir_value *value = *each;
        int bits = value->producer ? recipe->ops[value->producer->id].bits
                                   : recipe->values[value->id].input_bits;
        ranges[value->id] =
            (bits == 16 ? model->calibration->ranges : model->tuned_ranges)[value->id];
    }
    qp_recipe_set_ranges(recipe, ranges);
}

/* Precisions depend on ranges, and the choice of tuned ranges on precisions. So a tuned recipe is
 * filled in twice. */
static qp_recipe make_recipe(const qp_calibrated_model *model, qp_str precision)
{
    const qp_ir *ir = model->recipe->ir;
    qp_recipe recipe = *model->recipe;
    recipe.values = memcpy(qp_new_array(ir->ctx, qp_value_recipe, ir->values.count), recipe.values,
                           ir->values.count * sizeof *recipe.values);
    recipe.ops = qp_new_array(ir->ctx, qp_op_recipe, ir->ops.count);
    qp_recipe_set_ranges(&recipe, model->calibration ? model->calibration->ranges : NULL);
    qp_recipe_set_precisions(&recipe, precision);
    if (model->calibration && model->tuned_ranges) {
        take_tuned_ranges(&recipe, model);
        qp_recipe_set_precisions(&recipe, precision);
    }
    return recipe;
}

qp_candidate qp_make_candidate(const qp_calibrated_model *model, qp_str precision,
                               double progress_share)
{
    const qp_ir *ir = model->recipe->ir;
    qp_candidate c = { make_recipe(model, precision), model->calibration, precision,
                       model->tuned_ranges != NULL, .accuracy.snr_db = NAN };
    c.lowered = qp_lower(&c.recipe);
    if (c.is_tuned)
        qp_fit_layers(ir, &c.lowered, model->samples, progress_share * 0.7);
    if (c.calibration)
        c.accuracy = qp_measure_accuracy(ir, &c.lowered, model->samples, &c.calibration->reference,
                                         progress_share * (c.is_tuned ? 0.3 : 1));
    return c;
}

void qp_rank_tensors(qp_candidate *candidate, const qp_samples *samples,
                     uint64_t most_multiply_adds, double progress_share)
{
    qp_program *program = qp_program_new(candidate->recipe.ir, samples);
    candidate->harms = qp_measure_harm(program, &candidate->lowered, candidate->calibration,
                                       most_multiply_adds, progress_share);
    qp_program_release(program);
}
