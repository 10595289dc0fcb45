#include "lib/tune/quantize.h"

#include "lib/tune/search.h"

qp_candidate qp_quantize(const qp_ir *ir, const qp_device *device, const qp_reference *reference,
                         const qp_options *options, qp_footprint_of *footprint_of)
{
    qp_calibrated_model plain = qp_calibrate_model(ir, device, reference, options);
    qp_calibrated_model model = plain.calibration && options->tune ? qp_tune_model(&plain) : plain;
    qp_candidate best = qp_make_best_candidate(&model, options->precision);
    qp_goal least = { options->min_snr, options->min_r2 }, aim = least;
    if (!qp_reaches(&best, least)) {
        qp_shortfall under_floor = qp_shortfall_of(&best);
        aim.r2 = under_floor.exists ? fmax(least.r2, QP_AIMED_R2) : least.r2;
        qp_candidate raised = qp_search_precision(&model, &best, aim, least);
        qp_candidate_release(&best);
        best = qp_keep_better(&model, raised);
        best.under_floor = under_floor;
    }
    best = qp_fit_limits(&model, best, footprint_of);
    if (best.accuracy.outputs)
        qp_explain_errors(&best);
    return best;
}
