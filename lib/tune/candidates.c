#include "lib/tune/candidates.h"

#include "lib/tflite/quantize/precisions.h"
#include "lib/tflite/quantize/ranges.h"
#include "lib/tune/fit_layers.h"
#include "lib/tune/methods/clipping.h"
#include "lib/tune/methods/equalize.h"
#include "lib/tune/methods/logits.h"
#include "lib/tune/methods/saturation.h"

qp_source_model qp_plain_model(const qp_ir *ir, const qp_samples *samples,
                               const qp_options *options)
{
    /* Budgets are in multiply-adds. */
    const uint64_t channel_budget = 1000000000;
    qp_refuse_broken_weights(ir);
    qp_source_model model = { qp_recipe_new(ir, options, samples->runs > 0), samples, NULL, NULL };
    if (!samples->runs)
        return model;
    qp_program *program = qp_program_new(ir, samples);
    qp_calibration *calibration = qp_new(ir->ctx, qp_calibration);
    *calibration =
        options->tune
            ? qp_calibrate(program, model.recipe, samples->runs, 0.35)
            : qp_calibrate(program, model.recipe,
                           qp_runs_within(samples, program->work, channel_budget, 2), 0.7);
    if (calibration->first_broken)
        qp_refuse_broken_value(program, calibration);
    qp_program_release(program);
    model.calibration = calibration;
    return model;
}

static qp_interval *tune_ranges(const qp_recipe *recipe, const qp_samples *samples,
                                const qp_interval *extremes)
{
    const qp_ir *ir = recipe->ir;
    qp_program *program = qp_program_new(ir, samples);
    qp_distributions spread = qp_measure_distributions(program, recipe, extremes, 0.2);
    qp_program_release(program);
    qp_interval *ranges = qp_new_array(ir->ctx, qp_interval, ir->values.count);
    QP_EACH (each, ir->values) {
        const qp_ir_value *value = *each;
        const qp_distribution *d = &spread.of[value->id];
        qp_interval *range = &ranges[value->id];
        *range =
            d->bins ? qp_range_of_least_error(ir->ctx, value, d, spread.runs) : extremes[value->id];
        if (d->rows_per_run)
            *range = qp_narrow_logits(ir->ctx, value, d, spread.runs, *range);
    }
    qp_trim_flat_ends(recipe, ranges);
    return ranges;
}

qp_source_model qp_tuned_model(const qp_source_model *plain)
{
    const qp_ir *ir = qp_ir_copy(plain->recipe->ir);
    qp_recipe *recipe = qp_recipe_new(ir, plain->recipe->options, true);
    qp_calibration *calibration = qp_new(ir->ctx, qp_calibration);
    *calibration = qp_equalize_channels(recipe, plain->calibration);
    qp_recipe_set_ranges(recipe, calibration->ranges);
    return (qp_source_model){ recipe, plain->samples, calibration,
                              tune_ranges(recipe, plain->samples, calibration->ranges) };
}

static qp_recipe copy_recipe(const qp_recipe *original)
{
    const qp_ir *ir = original->ir;
    qp_recipe recipe = *original;
    recipe.values = memcpy(qp_new_array(ir->ctx, qp_value_recipe, ir->values.count),
                           original->values, ir->values.count * sizeof *recipe.values);
    recipe.ops = qp_new_array(ir->ctx, qp_op_recipe, ir->ops.count);
    return recipe;
}

/* The tuned ranges trade clipping against the rounding of 8 bits. Wider values need no such trade.
 */
static void take_tuned_ranges(qp_recipe *recipe, const qp_source_model *model)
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

qp_quantized qp_make_file(const qp_source_model *model, qp_str precision, double share)
{
    qp_quantized q = { copy_recipe(model->recipe), model->calibration, precision,
                       model->tuned_ranges != NULL, .accuracy.snr_db = NAN };
    const qp_ir *ir = q.recipe.ir;
    qp_recipe_set_ranges(&q.recipe, q.calibration ? q.calibration->ranges : NULL);
    qp_recipe_set_precisions(&q.recipe, precision);
    if (model->calibration && model->tuned_ranges) {
        take_tuned_ranges(&q.recipe, model);
        qp_recipe_set_precisions(&q.recipe, precision);
    }
    q.lowered = qp_lower(&q.recipe);
    if (q.is_tuned) {
        qp_program *program = qp_program_new(ir, model->samples);
        qp_fit_layers(program, &q.lowered, share * 0.7);
        qp_program_release(program);
    }
    if (q.calibration)
        q.accuracy = qp_measure_accuracy(ir, &q.lowered, model->samples, &q.calibration->reference,
                                         q.is_tuned ? share * 0.3 : share);
    return q;
}

void qp_explain_file(qp_quantized *file, const qp_samples *samples, uint64_t budget, double share)
{
    qp_program *program = qp_program_new(file->recipe.ir, samples);
    file->harms = qp_measure_harm(program, &file->lowered, file->calibration, budget, share);
    qp_program_release(program);
}
