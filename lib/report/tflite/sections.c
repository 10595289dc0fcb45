#include "lib/report/tflite/sections.h"

#include "lib/device/micro.h"
#include "lib/device/versions.h"
#include "lib/tune/raise.h"

enum { MOST_WORST = 8 };

/* Rounded down, so that it passes when it is sent as min_r2. */
static void write_fraction(qp_json *out, const char *key, double fraction)
{
    qp_json_number(out, key, floor(fraction * 1e4) / 1e4);
}

static void write_output(qp_json *out, const qp_candidate *result, const qp_ir_port *output)
{
    const qp_accuracy *a = &result->accuracy;
    ptrdiff_t i = output - result->recipe.ir->outputs.items;
    bool is_real = qp_ir_is_real(output->value);
    qp_json_text(out, "name", output->key);
    qp_write_decibels(out, "snr_db", a->outputs[i].snr_db);
    write_fraction(out, "r2", is_real ? a->outputs[i].r2 : NAN);
    write_fraction(out, "agreement", a->outputs[i].agreement);
    if (a->simulated == a->outputs)
        return;
    qp_write_decibels(out, "simulation_snr_db", a->simulated[i].snr_db);
    write_fraction(out, "simulation_r2", a->simulated[i].r2);
}

static void write_harm(qp_json *out, const qp_candidate *result, const qp_harm *harm)
{
    const qp_ir_value *value = harm->values.items[0];
    bool is_int16 = result->lowered.values[value->id]->dtype == QP_INT16;
    qp_json_text(out, "node", harm->node);
    qp_json_text(out, "tensor", value->name);
    qp_write_decibels(out, "snr_db", harm->snr_db);
    qp_str precision =
        qp_raise_precision(&result->recipe, result->precision, (qp_harms){ (qp_harm *)harm, 1, 1 },
                           is_int16 ? "float" : "w8a16");
    qp_write_remedy(
        out, &(qp_remedy){ is_int16 ? QP_STR("Keep this layer, and the ops that read it, in float")
                                    : QP_STR("Give this tensor 16 bits"),
                           { { "precision", precision } } });
}

static void write_accuracy(qp_json *out, const qp_candidate *result, const qp_task_record *task)
{
    qp_ir_ports outputs = result->recipe.ir->outputs;
    outputs.count -= result->recipe.ir->variable_count;
    const qp_split *split = &result->reference->split;
    qp_harms worst = result->harms;
    worst.count = worst.count < MOST_WORST ? worst.count : MOST_WORST;
    while (worst.count && worst.items[worst.count - 1].snr_db >= QP_BEST_SNR)
        worst.count--;
    qp_json_open(out, "accuracy", QP_TALL_OBJECT);
    qp_json_integer(out, "samples", (int64_t)split->count);
    qp_json_integer(out, "held_out", (int64_t)qp_samples_count(&split->measured, split->held_out));
    qp_json_bool(out, "tuned", result->is_tuned);
    QP_WRITE_LIST(out, "outputs", output, outputs, write_output(out, result, output));
    qp_write_task(out, task);
    QP_WRITE_LIST(out, "worst", harm, worst, write_harm(out, result, harm));
    qp_json_close(out);
}

static void write_tensor(qp_json *out, const qp_ir_port *port)
{
    const qp_ir_value *value = port->value;
    qp_json_text(out, "name", port->key);
    qp_write_shape(out, "shape", &value->shape);
    qp_json_word(out, "dtype", qp_dtype_name(value->dtype));
    qp_json_number(out, "scale", qp_ir_is_quantized(value) ? value->quantization.scale : NAN);
    if (qp_ir_is_quantized(value))
        qp_json_integer(out, "zero_point", value->quantization.zero_point);
    else
        qp_json_null(out, "zero_point");
}

static void write_port(qp_json *out, const qp_ir_port *port, qp_ir_ports all)
{
    write_tensor(out, port);
    qp_json_integer(out, "index", port - all.items);
}

static void write_state(qp_json *out, const qp_ir *quantized, const qp_ir_state *state)
{
    if (qp_ir_is_variable_input(quantized, state->input)) {
        write_tensor(out, &quantized->inputs.items[state->input]);
        qp_json_null(out, "output");
        return;
    }
    write_port(out, &quantized->inputs.items[state->input], quantized->inputs);
    qp_json_text(out, "output", quantized->outputs.items[state->output].key);
}

typedef struct tally {
    const char *name;
    int64_t count;
    bool is_in_micro, is_on_npu; /* all of them */
} tally;

static void write_operators(qp_json *out, const qp_ir *quantized, const qp_device *device)
{
    const qp_device *micro = device->is_for_micro ? device : qp_micro(out->ctx);
    QP_VEC(tally) tallies = { 0 };
    uint64_t multiply_adds = 0;
    qp_ir_graphs graphs = qp_ir_all_graphs(quantized);
    QP_EACH (graph, graphs)
        QP_EACH (op, (*graph)->ops) {
            const char *name = qp_operator_of(*op)->name;
            size_t i = 0;
            while (i < tallies.count && strcmp(tallies.items[i].name, name) != 0)
                i++;
            if (i == tallies.count)
                qp_push(out->ctx, &tallies, (tally){ name, 0, true, true });
            tallies.items[i].count++;
            tallies.items[i].is_in_micro &= qp_runs(micro, *op);
            tallies.items[i].is_on_npu &= qp_runs_on_npu(device, *op);
            multiply_adds += qp_ir_multiply_adds(*op);
        }
    qp_json_open(out, "operators", QP_OBJECT);
    QP_EACH (each, tallies)
        qp_json_integer(out, each->name, each->count);
    qp_json_close(out);
    qp_json_integer(out, "multiply_adds", (int64_t)multiply_adds);
    qp_json_integer(out, "peak_activation_bytes", (int64_t)qp_peak_activation_bytes(quantized));
    qp_json_open(out, "not_in_micro", QP_ARRAY);
    QP_EACH (each, tallies)
        if (!each->is_in_micro)
            qp_json_word(out, NULL, each->name);
    qp_json_close(out);
    if (!device->npu)
        return;
    qp_json_open(out, "cpu_operators", QP_ARRAY);
    QP_EACH (each, tallies)
        if (!each->is_on_npu)
            qp_json_word(out, NULL, each->name);
    qp_json_close(out);
}

void qp_write_tflite_sections(qp_json *out, const qp_report *report)
{
    const qp_candidate *result = report->file;
    const qp_ir *quantized = result->lowered.ir, *file = result->lowered.file;
    if (result->accuracy.outputs)
        write_accuracy(out, result, &report->summary.task);
    qp_json_open(out, "tflite", QP_TALL_OBJECT);
    QP_WRITE_LIST(out, "inputs", input, file->inputs, write_port(out, input, file->inputs));
    QP_WRITE_LIST(out, "outputs", output, file->outputs, write_port(out, output, file->outputs));
    QP_WRITE_LIST(out, "states", state, quantized->states, write_state(out, quantized, state));
    write_operators(out, file, result->recipe.device);
    if (report->arena_bytes)
        qp_json_integer(out, "arena_bytes", (int64_t)report->arena_bytes);
    qp_json_text(out, "min_runtime_version", qp_min_runtime_version(file));
    qp_json_close(out);
    qp_json_text(out, "precision", result->precision.size ? result->precision : QP_STR(""));
}
