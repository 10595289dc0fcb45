/* The frozen modes: observe, convert and weights. */
#include "lib/run/modes.h"

#include "lib/measure/non_finite.h"
#include "lib/tensorflow/front_end/freeze_model.h"
#include "lib/tensorflow/import/shapes.h"
#include "lib/tensorflow/prepare/freeze/freeze.h"
#include "lib/tensorflow/rewrite/analyze/converter/open_sizes.h"
#include "lib/tensorflow/rewrite/analyze/converter/substitutions.h"
#include "lib/tensorflow/rewrite/analyze/converter/weight_schemes.h"
#include "lib/tensorflow/rewrite/analyze/flow/lineage.h"
#include "lib/tensorflow/rewrite/analyze/frozen/measured_ranges.h"
#include "lib/tensorflow/rewrite/analyze/frozen/weight_storage.h"
#include "lib/tensorflow/rewrite/analyze/layers/fake_quant.h"
#include "lib/tensorflow/rewrite/analyze/place/full_rules.h"
#include "lib/tensorflow/rewrite/emit/folds.h"
#include "lib/tensorflow/rewrite/emit/frozen/constant_quantizers.h"
#include "lib/tensorflow/rewrite/emit/frozen/observers.h"
#include "lib/tensorflow/rewrite/emit/substitute.h"
#include "lib/tensorflow/rewrite/plan/plan.h"

/* Returns what qp_freeze_model does. The placement of contrib looks for variables, and a frozen
 * graph has none. */
static bool freeze(qp_ctx *ctx, qp_graph *graph, qp_plan *plan)
{
    if (plan->options->rules != QP_RULES_FULL)
        qp_warn(ctx, "option_ignored",
                QP_STR("the frozen modes place quantizers by rules=full; rules=contrib only turns "
                       "per_channel off"));
    plan->options->rules = QP_RULES_FULL;
    return qp_freeze_model(ctx, graph, plan, NULL);
}

/* Replaces the ops that the converter gets wrong. Returns the index of the new graph. */
static qp_index *substitute(qp_ctx *ctx, qp_graph *graph, qp_plan *plan)
{
    qp_index *index = qp_index_build(ctx, graph);
    qp_analyze_substitutions(ctx, graph, index, plan);
    if (plan->substitutions.count == 0)
        return index;
    qp_index_release(ctx, index);
    qp_emit_substitutions(ctx, graph, plan);
    qp_prepare_bypass_identities(ctx, graph, qp_terminal_tensors(ctx, plan->inputs));
    qp_drop_unread_nodes(ctx, graph, plan);
    return qp_index_build(ctx, graph);
}

/* Finds the layers and their batch norms, and places the quantizers. Releases the index. */
static void place(qp_ctx *ctx, const qp_graph *graph, qp_index *index, qp_plan *plan)
{
    qp_analyze_full(ctx, graph, index, plan);
    qp_analyze_lineage(ctx, index, plan);
    qp_index_release(ctx, index);
    qp_refuse_broken_parameters(ctx, plan);
}

/* Computes the weights that the folds and substitutions ask for. Returns the index of the new
 * graph.
 *
 * A fold's result takes over the name of the tensor whose range it has. So the key of a range
 * names the same value in the model, in the observed graph and in the converted one. */
static qp_index *fold_weights(qp_ctx *ctx, qp_graph *graph, qp_plan *plan)
{
    qp_emit_folds(ctx, graph, plan);
    if (plan->folds.count || plan->substitutions.count)
        qp_fold_model_constants(ctx, graph, plan);
    QP_EACH (each, plan->quantizers) {
        qp_tensor tensor = (*each)->tensor;
        qp_str key = (*each)->tensor_name;
        if ((*each)->range == QP_RANGE_AVERAGE && !tensor.node->removed &&
            !qp_graph_find_tensor(graph, key).node && tensor.port == 0)
            qp_graph_rename(ctx, graph, tensor.node, key);
    }
    return qp_index_build(ctx, graph);
}

static qp_binding bind(qp_ctx *ctx, qp_str key, const qp_terminal *terminal)
{
    qp_tensor tensor = terminal->tensor;
    return (qp_binding){ key, qp_full_tensor_name(ctx, tensor), qp_tensor_type(tensor),
                         qp_declared_shape(tensor) };
}

static qp_bindings rebind(qp_ctx *ctx, qp_bindings old, qp_terminals terminals)
{
    qp_bindings bindings = { 0 };
    qp_map by_name = { 0 };
    bool *bound = qp_new_array(ctx, bool, terminals.count);
    QP_EACH (terminal, terminals)
        *qp_map_slot(ctx, &by_name, terminal->name) = terminal;

    QP_EACH (binding, old) {
        qp_str name = binding->tensor;
        name.size -= qp_str_ends(name, QP_STR(":0")) ? 2 : 0;
        const qp_terminal *terminal = qp_map_get(&by_name, name);
        if (!terminal)
            continue;
        qp_binding fresh = bind(ctx, binding->key, terminal);
        fresh.dtype = binding->dtype ? binding->dtype : fresh.dtype;
        fresh.shape = terminal->shape.rank < 0 ? binding->shape : terminal->shape;
        qp_push(ctx, &bindings, fresh);
        bound[terminal - terminals.items] = true;
    }
    QP_EACH (terminal, terminals)
        if (!bound[terminal - terminals.items])
            qp_push(ctx, &bindings, bind(ctx, terminal->name, terminal));
    return bindings;
}

/* Makes the graph's signature that of the plan's inputs and outputs. One that the model's own
 * signature has keeps its keys; any other is bound under its name. */
static void bind_terminals(qp_ctx *ctx, qp_graph *graph, const qp_plan *plan)
{
    qp_signature *signature = &graph->signature;
    if (signature->name.size == 0)
        signature->name = QP_STR("serving_default");
    signature->inputs = rebind(ctx, signature->inputs, plan->inputs);
    signature->outputs = rebind(ctx, signature->outputs, plan->outputs);
}

void qp_run_observe(qp_ctx *ctx, qp_run *run)
{
    qp_graph *graph = run->model.graph;
    qp_plan *plan = &run->plan;
    freeze(ctx, graph, plan);
    place(ctx, graph, substitute(ctx, graph, plan), plan);
    qp_index *index = fold_weights(ctx, graph, plan);
    qp_analyze_existing_quantizers(ctx, index, plan);
    qp_analyze_schemes(ctx, index, plan);

    bind_terminals(ctx, graph, plan);
    qp_emit_observers(ctx, graph, index, plan);
    plan->converts = false; /* The result computes in float. */
}

/* Measures the ranges of mode=convert on samples, as running the result of mode=observe would. */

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

/* Adds a range for each of the plan's quantizers that needs one and has none. The graph is folded.
 */
static void measure_ranges(qp_ctx *ctx, const qp_run *run, qp_ranges *ranges)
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

/* A key may name a tensor of the model as it came, or one from inside a function. */
static void note_known_keys(const qp_graph *graph, const qp_ranges *ranges)
{
    QP_EACH (range, ranges->all)
        (*range)->in_graph |= qp_graph_find_tensor(graph, (*range)->name).node != NULL;
}

void qp_run_convert(qp_ctx *ctx, qp_run *run)
{
    qp_graph *graph = run->model.graph;
    qp_plan *plan = &run->plan;
    qp_ranges *ranges = &run->source->ranges;
    qp_tensorflow_read_ranges(run->source, graph);
    note_known_keys(graph, ranges);
    bool has_training_layers = freeze(ctx, graph, plan);
    place(ctx, graph, substitute(ctx, graph, plan), plan);
    note_known_keys(graph, ranges);
    qp_index *index = fold_weights(ctx, graph, plan);
    qp_analyze_existing_quantizers(ctx, index, plan);
    if (run->source->samples_file.data)
        measure_ranges(ctx, run, ranges);
    qp_analyze_ranges(ctx, index, plan, ranges, has_training_layers);
    qp_analyze_product_ranges(ctx, index, plan);
    qp_analyze_schemes(ctx, index, plan);

    qp_emit_quantizers(ctx, graph, plan, qp_build_constant_quantizer, NULL);
    qp_drop_unread_nodes(ctx, graph, plan);
    bind_terminals(ctx, graph, plan);
}

void qp_run_weights(qp_ctx *ctx, qp_run *run)
{
    qp_graph *graph = run->model.graph;
    qp_plan *plan = &run->plan;
    freeze(ctx, graph, plan);
    place(ctx, graph, qp_index_build(ctx, graph), plan);
    /* A fold scales each channel apart, which one range for all of them cannot follow. */
    if (!plan->options->per_channel) {
        plan->folds.count = 0;
        QP_EACH (match, plan->matches)
            (*match)->fold = NULL;
    }
    plan->quantizers.count = 0;
    qp_index *index = fold_weights(ctx, graph, plan);
    qp_analyze_storage(ctx, index, plan);

    qp_emit_quantizers(ctx, graph, plan, qp_build_stored_weights, NULL);
    bind_terminals(ctx, graph, plan);
}
