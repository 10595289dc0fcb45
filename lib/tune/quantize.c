#include "lib/tune/quantize.h"

#include "lib/tune/search.h"

/* In dB. Plain extremes are measured on the very samples that they were taken from, where they clip
 * nothing. Tuned ranges of 8 bits leave room for new samples, and the fewer the runs, the more that
 * room costs on these and gains on the new ones: this allows 7.5 dB for 16 runs. */
static double cost_of_room(const qp_candidate *tuned, size_t runs)
{
    const double least = 0.5, many_runs = 128;
    QP_EACH (op, tuned->recipe.ir->ops)
        if (tuned->recipe.ops[(*op)->id].bits == 8)
            return fmax(least, many_runs / (double)runs - least);
    return least;
}

/* This must not depend on min_snr, or the report's `precision` would not give the same file. */
static bool is_worth_keeping(const qp_candidate *tuned, const qp_candidate *plain, size_t runs)
{
    const qp_accuracy *a = &tuned->accuracy, *b = &plain->accuracy;
    if (isnan(b->snr_db))
        return !(a->agreement < b->agreement);
    return a->snr_db >= b->snr_db - cost_of_room(tuned, runs);
}

/* `tuned` is NULL if there is no tuning. */
static qp_candidate make_best(const qp_calibrated_model *plain, const qp_calibrated_model *tuned,
                              qp_str precision)
{
    qp_candidate first = qp_make_candidate(plain, precision, tuned ? 0.1 : 0.5);
    if (!tuned)
        return first;
    qp_candidate second = qp_make_candidate(tuned, precision, 0.7);
    bool is_gain = is_worth_keeping(&second, &first, plain->samples->runs);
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
        /* The plain candidate is kept only if it beats the tuned one. So if the tuned one reaches
         * the ratio, so does the one that is kept. */
        qp_str precision = qp_search_precision(tunes ? &tuned : &plain, &best, options->min_snr);
        qp_lowered_release(&best.lowered);
        best = make_best(&plain, tunes ? &tuned : NULL, precision);
    }
    if (samples->runs)
        qp_rank_tensors(&best, samples, ranking_multiply_adds, 0.9);
    return best;
}
