#include "lib/run/sample_ranges.h"

#include "lib/measure/statistics/non_finite.h"
#include "lib/tensorflow/rewrite/analyze/frozen/measured_ranges.h"

typedef struct watch {
    qp_ctx *ctx;
    qp_map values; /* by the name of a tensor, which in a loop has a value for each turn */
} watch;

static void see(void *user, qp_tensor tensor, qp_ir_value *value)
{
    watch *w = user;
    qp_ir_values *found = qp_map_get(&w->values, qp_tensor_name(w->ctx, tensor));
    if (found)
        qp_push(w->ctx, found, value);
}

void qp_measure_ranges(qp_ctx *ctx, const qp_run *run, qp_ranges *ranges)
{
    watch w = { .ctx = ctx };
    QP_EACH (each, run->plan.quantizers)
        *qp_map_slot(ctx, &w.values, qp_tensor_name(ctx, (*each)->tensor)) =
            qp_new(ctx, qp_ir_values);
    qp_import_request *request = qp_tensorflow_describe(run->source, run->model.graph, &run->plan);
    request->hooks = (qp_dataflow_hooks){ .see = see, .user = &w };
    request->remedy = (qp_remedy){
        QP_STR("Get a graph that measures itself with mode=observe, run that on the samples in "
               "TensorFlow, and send its ranges in place of the samples"),
        { { "mode", QP_STR("observe") } }
    };
    const qp_ir *ir = qp_source_import(run->source);
    qp_program *program = qp_program_new(ir, &run->source->samples);
    qp_calibration calibration = qp_calibrate(program, NULL, 0, 0.9);

    ranges->given = true;
    QP_EACH (each, run->plan.quantizers) {
        if (!qp_lacks_range(*each, ranges))
            continue;
        const qp_ir_values *values = qp_map_get(&w.values, qp_tensor_name(ctx, (*each)->tensor));
        /* A tensor in a branch that is never taken stays at zero. */
        qp_interval all = values->count ? QP_EMPTY_INTERVAL : (qp_interval){ 0, 0 };
        QP_EACH (value, *values)
            all = qp_interval_union(all, (*value)->data
                                             ? ir->simd->extremes((*value)->data, (*value)->count)
                                             : calibration.ranges[(*value)->id]);
        if (!isfinite(all.high - all.low) && calibration.first_non_finite.op)
            qp_refuse_non_finite_value(program, &calibration);
        all = (qp_interval){ isfinite(all.low) ? all.low : 0, isfinite(all.high) ? all.high : 0 };
        qp_ranges_add(ctx, ranges, (*each)->tensor_name, all)->in_graph = true;
    }
    qp_program_release(program);
}
