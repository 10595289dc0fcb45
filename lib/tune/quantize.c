#include "lib/tune/quantize.h"

#include "lib/tune/search.h"

/* Tuning is a bet, and what measures worse than plain extremes is not kept. But those are measured
 * on the very samples that they were taken from, where they clip nothing. Tuned ranges leave room
 * for new samples, and that may cost half a dB on these. */
static bool is_worth_keeping(const qp_quantized *tuned, const qp_quantized *plain)
{
    const double cost_of_room = 0.5;
    const qp_accuracy *a = &tuned->accuracy, *b = &plain->accuracy;
    double asked = tuned->recipe.options->min_snr;
    if (isnan(b->snr_db))
        return !(a->agreement < b->agreement);
    return a->snr_db >= b->snr_db - (a->snr_db < asked ? 0 : cost_of_room);
}

static qp_quantized make_best(const qp_source_model *plain, const qp_source_model *tuned,
                              qp_str precision)
{
    qp_quantized first = qp_make_file(plain, precision, tuned->recipe ? 0.1 : 0.5);
    if (!tuned->recipe)
        return first;
    qp_quantized second = qp_make_file(tuned, precision, 0.7);
    bool is_gain = is_worth_keeping(&second, &first);
    qp_lowered_release(is_gain ? &first.lowered : &second.lowered);
    return is_gain ? second : first;
}

qp_quantized qp_quantize(const qp_ir *ir, const qp_samples *samples, const qp_options *options)
{
    /* Budgets are in multiply-adds. */
    const uint64_t harm_budget = 1000000000;
    qp_source_model plain = qp_plain_model(ir, samples, options), tuned = { 0 };
    if (samples->runs && options->tune)
        tuned = qp_tuned_model(&plain);
    qp_quantized best = make_best(&plain, &tuned, options->precision);
    if (best.accuracy.snr_db < options->min_snr) {
        qp_str precision =
            qp_search_precision(best.is_tuned ? &tuned : &plain, &best, options->min_snr);
        qp_lowered_release(&best.lowered);
        best = make_best(&plain, &tuned, precision);
    }
    if (samples->runs)
        qp_explain_file(&best, samples, harm_budget, 0.9);
    return best;
}
