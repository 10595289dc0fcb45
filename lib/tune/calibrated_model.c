#include "lib/tune/calibrated_model.h"

#include "lib/measure/statistics/non_finite.h"
#include "lib/quantize/precisions.h"
#include "lib/quantize/ranges.h"
#include "lib/tune/methods/clipping.h"
#include "lib/tune/methods/equalize.h"
#include "lib/tune/methods/logits.h"
#include "lib/tune/methods/saturation.h"

/* Equalising needs each channel's extremes on all samples. Without tuning, the channels' statistics
 * only choose the tensors that are tried for blame, and a few runs do for that. */
static size_t choose_channel_runs(const qp_program *program, const qp_options *options)
{
    const uint64_t most_multiply_adds = 1000000000;
    return options->tune ? program->samples->runs
                         : qp_runs_within(program->samples, program->work, most_multiply_adds, 2);
}

qp_calibrated_model qp_calibrate_model(const qp_ir *ir, const qp_device *device,
                                       const qp_reference *reference, const qp_options *options)
{
    const qp_samples *samples = &reference->split.fitted;
    qp_refuse_non_finite_weights(ir);
    qp_calibrated_model model = { qp_recipe_new(ir, options, device, samples->runs > 0),
                                  .reference = reference };
    if (!samples->runs)
        return model;
    qp_program *program = qp_program_new(ir, samples);
    qp_calibration *calibration = qp_new(ir->ctx, qp_calibration);
    *calibration = qp_calibrate(program, model.recipe, choose_channel_runs(program, options),
                                options->tune ? 0.15 : 0.7);
    if (calibration->first_non_finite.op)
        qp_refuse_non_finite_value(program, calibration);
    qp_program_release(program);
    model.calibration = calibration;
    return model;
}

static qp_interval *tune_ranges(const qp_recipe *recipe, const qp_samples *samples,
                                const qp_interval *extremes)
{
    const qp_ir *ir = recipe->ir;
    qp_program *program = qp_program_new(ir, samples);
    qp_distributions all = qp_measure_distributions(program, recipe, extremes, 0.15);
    qp_program_release(program);
    qp_interval *ranges = qp_new_array(ir->ctx, qp_interval, ir->values.count);
    QP_EACH (each, ir->values) {
        const qp_ir_value *value = *each;
        const qp_distribution *d = &all.of[value->id];
        qp_interval *range = &ranges[value->id];
        *range =
            d->bins ? qp_range_of_least_error(ir->ctx, value, d, all.runs) : extremes[value->id];
        if (d->rows_per_run)
            *range = qp_narrow_logits(ir->ctx, value, d, all.runs, *range);
    }
    qp_trim_flat_ends(recipe, ranges);
    return ranges;
}

qp_calibrated_model qp_tune_model(const qp_calibrated_model *plain)
{
    const qp_ir *ir = qp_ir_copy(plain->recipe->ir);
    qp_recipe *recipe = qp_recipe_new(ir, plain->recipe->options, plain->recipe->device, true);
    qp_calibration *calibration = qp_calibration_copy(ir, plain->calibration);
    /* The option `precision` is left out: the rules that min_snr finds for this model must give the
     * same model again when they are sent as that option. */
    qp_recipe_set_ranges(recipe, plain->calibration->ranges);
    qp_recipe_set_precisions(recipe, QP_STR(""));
    qp_trim_summands(ir, calibration);
    qp_equalize_channels(recipe, calibration);
    qp_recipe_set_ranges(recipe, calibration->ranges);
    return (qp_calibrated_model){
        recipe,      plain->reference,
        calibration, tune_ranges(recipe, &plain->reference->split.fitted, calibration->ranges),
        plain,       true
    };
}
