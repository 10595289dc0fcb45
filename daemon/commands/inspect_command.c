/* quantd inspect. The long table of layers comes first, so that what needs the user's attention is
 * what stays on the screen. */
#include <string.h>

#include "daemon/base/array.h"
#include "daemon/base/json.h"
#include "daemon/base/text.h"
#include "daemon/commands/local.h"
#include "daemon/commands/output.h"
#include "daemon/commands/remedy.h"
#include "daemon/commands/terminal.h"

enum { LABEL_WIDTH = 13, LINE_SIZE = 2048 };

static void format_text(char cell[QD_CELL_SIZE], const json_t *value)
{
    qd_text_copy(cell, QD_CELL_SIZE, json_string_value(value));
}

static void format_kind(char cell[QD_CELL_SIZE], const json_t *weights)
{
    format_text(cell, json_object_get(weights, "kind"));
}

static void format_length(char cell[QD_CELL_SIZE], const json_t *array)
{
    if (json_array_size(array) > 0)
        snprintf(cell, QD_CELL_SIZE, "%zu", json_array_size(array));
}

static void format_decibels(char cell[QD_CELL_SIZE], const json_t *value)
{
    if (json_is_number(value))
        snprintf(cell, QD_CELL_SIZE, "%.1f dB", json_number_value(value));
}

static void format_percent(char cell[QD_CELL_SIZE], const json_t *value)
{
    if (json_is_number(value))
        snprintf(cell, QD_CELL_SIZE, "%.1f%%", 100 * json_number_value(value));
}

static void format_r2(char cell[QD_CELL_SIZE], const json_t *value)
{
    if (json_is_number(value))
        snprintf(cell, QD_CELL_SIZE, "%.4f", json_number_value(value));
}

static void format_number(char cell[QD_CELL_SIZE], const json_t *value)
{
    if (json_is_number(value))
        snprintf(cell, QD_CELL_SIZE, "%.9g", json_number_value(value));
}

static void format_shape(char cell[QD_CELL_SIZE], const json_t *sizes)
{
    for (size_t i = 0; i < json_array_size(sizes); i++)
        qd_text_append(cell, QD_CELL_SIZE, "%s%lld", i ? "x" : "",
                       (long long)json_integer_value(json_array_get(sizes, i)));
}

static const qd_column layer_columns[] = {
    { "LAYER", "layer", format_text },
    { "OP", "op", format_text },
    { "PATTERN", "pattern", format_text },
    { "WEIGHTS", "weights", format_kind },
    { "QUANTIZERS", "quantizers", format_length },
    { "SNR", "snr_db", format_decibels },
    { "RESULT SNR", "result_snr_db", format_decibels },
};

static const qd_column skipped_columns[] = {
    { "NODE", "node", format_text },
    { "OP", "op", format_text },
};

static const qd_column tensor_columns[] = {
    { "NAME", "name", format_text },
    { "SHAPE", "shape", format_shape },
    { "TYPE", "dtype", format_text },
    { "SCALE", "scale", format_number },
    { "ZERO POINT", "zero_point", format_number },
};

static const qd_column worst_columns[] = {
    { "NODE", "node", format_text },
    { "SNR", "snr_db", format_decibels },
};

static const qd_column accuracy_columns[] = {
    { "OUTPUT", "name", format_text },
    { "SNR", "snr_db", format_decibels },
    { "R2", "r2", format_r2 },
    { "AGREEMENT", "agreement", format_percent },
    { "SNR TO SIMULATION", "simulation_snr_db", format_decibels },
    { "R2 TO SIMULATION", "simulation_r2", format_r2 },
};

static json_t *remedy_at(const json_t *rows, size_t index)
{
    return json_object_get(json_array_get(rows, index), "remedy");
}

/* One for all rows if they agree, and else each under its row's node. */
static void print_remedies(const json_t *rows)
{
    size_t agreeing = 1;
    while (json_equal(remedy_at(rows, agreeing), remedy_at(rows, 0)))
        agreeing++;
    if (agreeing == json_array_size(rows)) {
        qd_print_remedy(stdout, "  ", NULL, remedy_at(rows, 0));
        return;
    }
    for (size_t i = 0; i < json_array_size(rows); i++)
        qd_print_remedy(stdout, "  ", qd_json_text(json_array_get(rows, i), "node"),
                        remedy_at(rows, i));
}

static void print_section(const char *heading, const json_t *rows, const qd_column *columns,
                          size_t count)
{
    if (json_array_size(rows) == 0)
        return;
    qd_print_wrapped(heading, 0);
    qd_print_table(rows, columns, count);
    print_remedies(rows);
    putchar('\n');
}

#define PRINT_SECTION(heading, rows, columns)                                                      \
    print_section(heading, rows, columns, QD_COUNT(columns))

/* Nodes that were skipped for the same cause share one table. */
static void print_skipped(const json_t *skipped)
{
    json_t *groups = json_object();
    size_t index;
    json_t *member;
    json_array_foreach (skipped, index, member) {
        char cause[LINE_SIZE];
        snprintf(cause, sizeof cause, "Skipped (%s): %s", qd_json_text(member, "reason"),
                 qd_json_text(member, "detail"));
        if (!json_object_get(groups, cause))
            json_object_set_new_nocheck(groups, cause, json_array());
        json_array_append(json_object_get(groups, cause), member);
    }
    const char *cause;
    json_object_foreach (groups, cause, member)
        PRINT_SECTION(cause, member, skipped_columns);
    json_decref(groups);
}

static void print_warnings(const json_t *warnings)
{
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        const json_t *warning = json_array_get(warnings, i);
        char line[LINE_SIZE];
        snprintf(line, sizeof line, "Warning (%s): %s", qd_json_text(warning, "code"),
                 qd_json_text(warning, "detail"));
        qd_print_wrapped(line, 0);
        qd_print_remedy(stdout, "  ", NULL, json_object_get(warning, "remedy"));
        putchar('\n');
    }
}

static void print_accuracy(const json_t *accuracy)
{
    char heading[LINE_SIZE];
    PRINT_SECTION(
        "Worst tensors, each with the outputs' signal-to-noise ratio when it alone is quantized",
        json_object_get(accuracy, "worst"), worst_columns);
    long long held_out = qd_json_integer(accuracy, "held_out");
    snprintf(heading, sizeof heading, "Accuracy against float, on %lld %s",
             held_out ? held_out : qd_json_integer(accuracy, "samples"),
             held_out ? "held-out samples" : "samples that calibration saw; none is held out");
    PRINT_SECTION(heading, json_object_get(accuracy, "outputs"), accuracy_columns);
}

__attribute__((format(printf, 2, 3))) static void print_fact(const char *label, const char *format,
                                                             ...)
{
    char line[LINE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    printf("%-*s", LABEL_WIDTH, label);
    qd_print_wrapped(line, LABEL_WIDTH);
}

static void print_names(const char *label, const json_t *names)
{
    enum { MOST_NAMES = 8 };
    char line[LINE_SIZE] = "";
    size_t count = json_array_size(names);
    for (size_t i = 0; i < count && i < MOST_NAMES; i++) {
        const char *name = json_string_value(json_array_get(names, i));
        QD_APPEND(line, "%s%s", i ? ", " : "", name ? name : "?");
    }
    if (count > MOST_NAMES)
        QD_APPEND(line, " and %zu more", count - MOST_NAMES);
    print_fact(label, "%s", count ? line : "none");
}

static void print_noisiest(const json_t *matches)
{
    const json_t *noisiest = NULL;
    double lowest = 0;
    for (size_t i = 0; i < json_array_size(matches); i++) {
        const json_t *snr = json_object_get(json_array_get(matches, i), "snr_db");
        if (json_is_number(snr) && (!noisiest || json_number_value(snr) < lowest)) {
            noisiest = json_array_get(matches, i);
            lowest = json_number_value(snr);
        }
    }
    if (noisiest)
        print_fact("Lowest SNR", "%.1f dB, in the weights of %s", lowest,
                   qd_json_text(noisiest, "layer"));
}

static void print_graph_sizes(const json_t *report)
{
    const json_t *summary = json_object_get(report, "summary");
    print_fact("Nodes", "%lld before, %lld after", qd_json_integer(summary, "nodes_before"),
               qd_json_integer(summary, "nodes_after"));
    print_fact("Bytes", "%lld before, %lld after", qd_json_integer(summary, "bytes_before"),
               qd_json_integer(summary, "bytes_after"));
    print_noisiest(json_object_get(report, "matches"));
}

static void print_operators(json_t *counts)
{
    char line[LINE_SIZE] = "";
    const char *name;
    json_t *count;
    json_object_foreach (counts, name, count)
        QD_APPEND(line, "%s%lld %s", *line ? ", " : "", (long long)json_integer_value(count), name);
    print_fact("Operators", "%s", *line ? line : "none");
}

static void print_device_needs(const json_t *report)
{
    const json_t *summary = json_object_get(report, "summary");
    const json_t *file = json_object_get(report, "tflite");
    const json_t *not_in_micro = json_object_get(file, "not_in_micro");
    print_operators(json_object_get(file, "operators"));
    if (json_array_size(not_in_micro) > 0)
        print_names("Not in Micro", not_in_micro);
    if (json_array_size(json_object_get(file, "cpu_operators")) > 0)
        print_names("On the CPU", json_object_get(file, "cpu_operators"));
    if (*qd_json_text(file, "min_runtime_version"))
        print_fact("Runtime", "TensorFlow Lite %s or later",
                   qd_json_text(file, "min_runtime_version"));
    print_fact("Work", "%lld multiply-adds", qd_json_integer(file, "multiply_adds"));
    print_fact("Size", "%lld bytes, from %lld", qd_json_integer(summary, "bytes_after"),
               qd_json_integer(summary, "bytes_before"));
    print_fact("Peak memory", "%lld bytes of activations",
               qd_json_integer(file, "peak_activation_bytes"));
    if (*qd_json_text(report, "precision")) {
        printf("%-*s", LABEL_WIDTH - 1, "Precision");
        qd_print_flag(stdout, "precision", qd_json_text(report, "precision"));
        putchar('\n');
    }
}

static void print_task(const json_t *task)
{
    double of_float = json_number_value(json_object_get(task, "float"));
    double of_file = json_number_value(json_object_get(task, "file"));
    if (strcmp(qd_json_text(task, "metric"), "accuracy") == 0)
        print_fact("Accuracy", "%.1f%% in float, %.1f%% in the file", 100 * of_float,
                   100 * of_file);
    else if (task)
        print_fact("RMSE", "%.4g in float, %.4g in the file", of_float, of_file);
}

static const char *verdict_of(const json_t *report)
{
    const char *mode = qd_json_text(report, "mode");
    const json_t *summary = json_object_get(report, "summary");
    if (strcmp(mode, "weights") == 0)
        return qd_json_integer(summary, "layers_quantized") > 0
                   ? "the weights are stored as integers; the model still computes in float"
                   : "no weights were quantized";
    if (strcmp(mode, "observe") == 0)
        return "a float graph that measures ranges; --mode convert quantizes it with them";
    if (!json_is_true(json_object_get(summary, "fully_quantized")))
        return "not fully quantized";
    return strcmp(mode, "tflite") == 0
               ? "fully quantized: the file computes in integers"
               : "fully quantized: the converter will leave no float tensor";
}

static void print_summary(const json_t *report)
{
    const json_t *summary = json_object_get(report, "summary");
    const char *rules = qd_json_text(json_object_get(report, "options"), "rules");
    print_fact("Mode", "%s%s%s", qd_json_text(report, "mode"), *rules ? ", rules=" : "", rules);
    print_names("Inputs", json_object_get(report, "inputs"));
    print_names("Outputs", json_object_get(report, "outputs"));
    print_fact("Layers", "%lld of %lld quantized", qd_json_integer(summary, "layers_quantized"),
               qd_json_integer(summary, "layers"));
    print_fact("Batch norms", "%lld folded", qd_json_integer(summary, "batch_norms_folded"));
    print_fact("Quantizers", "%lld", qd_json_integer(summary, "quantizers"));
    print_fact("Float ops", "%lld", qd_json_integer(summary, "float_ops"));
    if (json_object_get(report, "tflite"))
        print_device_needs(report);
    else
        print_graph_sizes(report);
    print_task(json_object_get(summary, "task"));
    print_fact("Result", "%s", verdict_of(report));
}

static bool print_report(qp_bytes text, qd_error *error)
{
    json_t *report = json_loadb((const char *)text.data, text.size, JSON_ALLOW_NUL, NULL);
    if (!report)
        return qd_fail_memory(error);
    const json_t *file = json_object_get(report, "tflite");
    PRINT_SECTION("Quantized layers", json_object_get(report, "matches"), layer_columns);
    PRINT_SECTION("Inputs of the file", json_object_get(file, "inputs"), tensor_columns);
    PRINT_SECTION("Outputs of the file", json_object_get(file, "outputs"), tensor_columns);
    print_skipped(json_object_get(report, "skipped"));
    print_warnings(json_object_get(report, "warnings"));
    print_accuracy(json_object_get(report, "accuracy"));
    print_summary(report);
    json_decref(report);
    return fflush(stdout) == 0 || qd_fail_system(error, "cannot write standard output");
}

static bool show(const qd_config *config, qd_rewrite *rewrite, qd_error *error)
{
    qp_bytes report;
    return qd_rewrite_report(rewrite, &report, error) &&
           (!report.data || (config->json ? qd_output_write_json("-", report, error)
                                          : print_report(report, error)));
}

static qd_exit run(qd_arguments *arguments)
{
    return qd_local_run(arguments, show);
}

const qd_command qd_command_inspect = {
    .name = "inspect",
    .synopsis = "IN [--json] [--OPTION VALUE]...",
    .purpose = "Show what a rewrite would quantize, what it would leave in float, and why.",
    .more_help = QD_INPUT_HELP,
    .flags = QD_FLAGS_INSPECT,
    .takes_model = true,
    .run = run,
};
