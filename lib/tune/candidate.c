#include "lib/tune/candidate.h"

#include "lib/measure/layer_errors.h"
#include "lib/measure/leave_one_out.h"
#include "lib/quantize/precisions.h"
#include "lib/quantize/ranges.h"
#include "lib/quantize/scales.h"
#include "lib/tune/fit_layers.h"

/* The tuned ranges trade clipping against the rounding of 8 bits. Values of 16 bits need no such
 * trade, and keep their calibrated ranges. */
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
    recipe.values = qp_duplicate(ir->ctx, recipe.values, ir->values.count * sizeof *recipe.values);
    recipe.ops = qp_new_array(ir->ctx, qp_op_recipe, ir->ops.count);
    qp_recipe_set_ranges(&recipe, model->calibration ? model->calibration->ranges : NULL);
    qp_recipe_set_precisions(&recipe, precision);
    if (model->calibration && model->tuned_ranges) {
        take_tuned_ranges(&recipe, model);
        qp_recipe_set_precisions(&recipe, precision);
    }
    qp_recipe_set_scales(&recipe);
    return recipe;
}

/* The section of memory stays open. */
static qp_candidate begin(const qp_calibrated_model *model, qp_str precision)
{
    qp_section memory = qp_section_begin(model->recipe->ir->ctx);
    return (qp_candidate){
        make_recipe(model, precision),  model->reference, model->calibration, precision,
        .accuracy.reached = QP_NO_GOAL, .memory = memory
    };
}

qp_candidate qp_sketch_candidate(const qp_calibrated_model *model, qp_str precision)
{
    qp_candidate c = begin(model, precision);
    c.lowered = qp_lower(&c.recipe);
    qp_section_end(c.recipe.ir->ctx, &c.memory);
    return c;
}

qp_candidate qp_make_candidate(const qp_calibrated_model *model, qp_str precision, qp_goal goal,
                               double progress_share)
{
    const qp_split *split = &model->reference->split;
    qp_candidate c = begin(model, precision);
    c.is_tuned = model->plain != NULL;
    if (c.is_tuned)
        qp_fit_layers(&c.recipe, &split->fitted, model->refits, progress_share * 0.7);
    c.lowered = qp_lower(&c.recipe);
    if (split->measured.runs) {
        qp_interval *bounds = c.calibration && !split->is_validated
                                  ? qp_bounds_leaving_one_out(&c.recipe, &c.lowered, c.calibration)
                                  : NULL;
        c.accuracy = qp_measure_accuracy(c.lowered.ir, c.recipe.device, c.reference, bounds, goal,
                                         progress_share * (c.is_tuned ? 0.3 : 1));
    }
    qp_section_end(c.recipe.ir->ctx, &c.memory);
    return c;
}

/* Frees the other. */
static qp_candidate better_of(qp_candidate first, qp_candidate second)
{
    bool is_better =
        qp_reaches(&second, first.accuracy.reached) && !qp_reaches(&first, second.accuracy.reached);
    qp_candidate_release(is_better ? &first : &second);
    return is_better ? second : first;
}

qp_candidate qp_keep_better(const qp_calibrated_model *model, qp_candidate first)
{
    const double usual_gain_db = 3;
    if (!model->plain || !model->reference->split.held_out)
        return first;
    qp_goal tuned = first.accuracy.reached;
    qp_candidate plain = qp_make_candidate(model->plain, first.precision, tuned, 0.05);
    qp_candidate best = better_of(first, plain);

    /* A refit takes noise out of each layer, and some signal with it. Some deep networks miss that
     * signal more, and tuning then gains little or nothing. */
    if (!(tuned.r2 < QP_AIMED_R2) || qp_goal_margin(tuned, plain.accuracy.reached) < -usual_gain_db)
        return best;
    qp_calibrated_model without_refit = *model;
    without_refit.refits = false;
    return better_of(best,
                     qp_make_candidate(&without_refit, best.precision, best.accuracy.reached, 0.1));
}

qp_candidate qp_make_best_candidate(const qp_calibrated_model *model, qp_str precision)
{
    /* With this share, a job is half done by its progress when a search would begin. */
    return qp_keep_better(model, qp_make_candidate(model, precision, QP_NO_GOAL, 0.25));
}

void qp_candidate_release(const qp_candidate *c)
{
    qp_section_release(c->recipe.ir->ctx, &c->memory);
}

qp_shortfall qp_shortfall_of(const qp_candidate *c)
{
    double r2 = c->accuracy.reached.r2;
    return r2 < c->recipe.options->min_r2
               ? (qp_shortfall){ true, qp_weakest_output(&c->accuracy), r2 }
               : (qp_shortfall){ 0 };
}

qp_harms qp_rank_tensors(const qp_candidate *c, qp_ranking how)
{
    qp_program *program = qp_program_new(c->recipe.ir, &c->reference->split.measured);
    qp_harms harms = qp_measure_harm(program, &c->lowered, c->calibration, c->reference, how);
    qp_program_release(program);
    return harms;
}

void qp_explain_errors(qp_candidate *c)
{
    const qp_ranking by_ratio = { { 0, NAN }, 500000000, 16, 0.9 };
    qp_program *program = qp_program_new(c->recipe.ir, &c->reference->split.measured);
    c->layer_snr_db = qp_measure_layers(program, &c->lowered);
    if (!isnan(c->accuracy.reached.snr_db))
        c->harms = qp_measure_harm(program, &c->lowered, c->calibration, c->reference, by_ratio);
    qp_program_release(program);
}
