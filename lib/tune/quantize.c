#include "lib/tune/quantize.h"

#include "lib/tune/search.h"

/* The tuned candidate is dropped if it measures worse than the plain one. But plain extremes are
 * measured on the very samples that they were taken from, where they clip nothing, while tuned
 * ranges leave room for new samples. So the tuned one may lose half a dB, unless it misses min_snr.
 */
static bool is_worth_keeping(const qp_candidate *tuned, const qp_candidate *plain)
{
    const double cost_of_room = 0.5;
    const qp_accuracy *a = &tuned->accuracy, *b = &plain->accuracy;
    double asked = tuned->recipe.options->min_snr;
    if (isnan(b->snr_db))
        return !(a->agreement < b->agreement);
    return a->snr_db >= b->snr_db - (a->snr_db < asked ? 0 : cost_of_room);
}

/* `tuned` is NULL if there is no tuning. */
static qp_candidate make_best(const qp_calibrated_model *plain, const qp_calibrated_model *tuned,
                              qp_str precision)
{
    qp_candidate first = qp_make_candidate(plain, precision, tuned ? 0.1 : 0.5);
    if (!tuned)
        return first;
    qp_candidate second = qp_make_candidate(tuned, precision, 0.7);
    bool is_gain = is_worth_keeping(&second, &first);
    qp_lowered_release(is_gain ? &first.lowered : &second.lowered);
    return is_gain ? second : first;
}

qp_candidate qp_quantize(const qp_ir *ir, const qp_samples *samples, const qp_options *options)
{
    const uint64_t ranking_multiply_adds = 1000000000;
    qp_calibrated_model plain = qp_calibrate_model(ir, samples, options), tuned = { 0 };
    bool tunes = samples->runs && options->tune;
    if (tunes)
        tuned = qp_tune_model(&plain);
    qp_candidate best = make_best(&plain, tunes ? &tuned : NULL, options->precision);
    if (best.accuracy.snr_db < options->min_snr) {
        qp_str precision =
            qp_search_precision(best.is_tuned ? &tuned : &plain, &best, options->min_snr);
        qp_lowered_release(&best.lowered);
        best = make_best(&plain, tunes ? &tuned : NULL, precision);
    }
    if (samples->runs)
        qp_rank_tensors(&best, samples, ranking_multiply_adds, 0.9);
    return best;
}
