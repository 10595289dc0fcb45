#include "lib/tune/quantize.h"

#include "lib/tflite/quantize/precisions.h"
#include "lib/tflite/quantize/ranges.h"

qp_quantized qp_quantize(const qp_ir *ir, const qp_samples *samples, const qp_options *options)
{
    qp_refuse_broken_weights(ir);
    qp_quantized q = { *qp_recipe_new(ir, options, samples->runs > 0),
                       .precision = options->precision, .accuracy.snr_db = NAN };
    qp_calibration *c = qp_new(ir->ctx, qp_calibration);
    qp_program *program = NULL;
    if (samples->runs) {
        program = qp_program_new(ir, samples);
        *c = qp_calibrate(program, &q.recipe, qp_runs_within(samples, program->work, 1000000000, 2),
                          0.7);
        if (c->first_broken)
            qp_refuse_broken_value(program, c);
        q.calibration = c;
    }
    qp_recipe_set_ranges(&q.recipe, c->ranges);
    qp_recipe_set_precisions(&q.recipe, q.precision);
    q.lowered = qp_lower(&q.recipe);
    if (samples->runs) {
        q.harms = qp_measure_harm(program, &q.lowered, c, 2000000000, 0.3);
        qp_program_release(program);
        q.accuracy = qp_measure_accuracy(ir, &q.lowered, samples, &c->reference, 0.9);
    }
    return q;
}
