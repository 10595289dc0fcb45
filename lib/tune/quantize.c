#include "lib/tune/quantize.h"

#include "lib/tune/search.h"

/* A file that has to be raised is raised well clear of the floor. */
static const double AIMED_R2 = 0.99;

/* The plain candidate is kept only if neither of its figures is worse on held-out samples. So if
 * the tuned one reaches a goal, so does the one that is kept; and the choice depends on no goal, or
 * the report's `precision` would not give the same file. On the very samples that plain extremes
 * were taken from they clip nothing, so those cannot decide. `tuned` is NULL with no tuning. */
static qp_candidate make_best(const qp_calibrated_model *plain, const qp_calibrated_model *tuned,
                              qp_str precision)
{
    qp_candidate first = qp_make_candidate(tuned ? tuned : plain, precision, QP_NO_GOAL, 0.6);
    if (!tuned || !plain->reference->split.held_out)
        return first;
    qp_goal to_beat = first.accuracy.reached;
    qp_candidate second = qp_make_candidate(plain, precision, to_beat, 0.3);
    bool is_better = qp_reaches(&second, to_beat) && !qp_reaches(&first, second.accuracy.reached);
    qp_candidate_release(is_better ? &first : &second);
    return is_better ? second : first;
}

qp_candidate qp_quantize(const qp_ir *ir, const qp_device *device, const qp_reference *reference,
                         const qp_options *options)
{
    qp_calibrated_model plain = qp_calibrate_model(ir, device, reference, options), tuned = { 0 };
    bool tunes = plain.calibration && options->tune;
    if (tunes)
        tuned = qp_tune_model(&plain);
    qp_candidate best = make_best(&plain, tunes ? &tuned : NULL, options->precision);
    qp_goal least = { options->min_snr, options->min_r2 }, aim = least;
    if (!qp_reaches(&best, least)) {
        qp_accuracy under_floor = { 0 };
        if (best.accuracy.reached.r2 < least.r2) {
            under_floor = best.accuracy;
            aim.r2 = fmax(least.r2, AIMED_R2);
        }
        qp_str precision = qp_search_precision(tunes ? &tuned : &plain, &best, aim, least);
        qp_candidate_release(&best);
        best = make_best(&plain, tunes ? &tuned : NULL, precision);
        best.under_floor = under_floor;
    }
    if (best.accuracy.outputs)
        qp_explain_errors(&best);
    return best;
}
