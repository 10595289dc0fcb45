#include "lib/tune/quantize.h"

#include "lib/tune/search.h"

/* A file that has to be raised is raised well clear of the floor. */
static const double AIMED_R2 = 0.99;

qp_candidate qp_quantize(const qp_ir *ir, const qp_device *device, const qp_reference *reference,
                         const qp_options *options, qp_footprint_of *footprint_of)
{
    qp_calibrated_model plain = qp_calibrate_model(ir, device, reference, options), tuned = { 0 };
    bool tunes = plain.calibration && options->tune;
    if (tunes)
        tuned = qp_tune_model(&plain);
    qp_candidate best = qp_make_best_candidate(&plain, tunes ? &tuned : NULL, options->precision);
    qp_goal least = { options->min_snr, options->min_r2 }, aim = least;
    if (!qp_reaches(&best, least)) {
        qp_accuracy under_floor = { 0 };
        if (best.accuracy.reached.r2 < least.r2) {
            under_floor = best.accuracy;
            aim.r2 = fmax(least.r2, AIMED_R2);
        }
        qp_str precision = qp_search_precision(tunes ? &tuned : &plain, &best, aim, least);
        qp_candidate_release(&best);
        best = qp_make_best_candidate(&plain, tunes ? &tuned : NULL, precision);
        best.under_floor = under_floor;
    }
    best = qp_fit_limits(&plain, tunes ? &tuned : NULL, best, footprint_of);
    if (best.accuracy.outputs)
        qp_explain_errors(&best);
    return best;
}
