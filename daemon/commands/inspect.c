/* quantd inspect. The long table of layers comes first, so that what needs the user's attention is
 * what stays on the screen. */
#include <string.h>

#include "daemon/base/text.h"
#include "daemon/commands/local.h"
#include "daemon/commands/table.h"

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

static const qd_column layer_columns[] = {
    { "LAYER", "layer", format_text },
    { "OP", "op", format_text },
    { "PATTERN", "pattern", format_text },
    { "WEIGHTS", "weights", format_kind },
    { "QUANTIZERS", "quantizers", format_length },
    { "SNR", "snr_db", format_decibels },
};

static const qd_column skipped_columns[] = {
    { "NODE", "node", format_text },
    { "OP", "op", format_text },
};

static void print_layers(const json_t *matches)
{
    if (json_array_size(matches) == 0)
        return;
    puts("Quantized layers");
    qd_print_table(matches, layer_columns, QD_COUNT(layer_columns));
    putchar('\n');
}

/* Nodes that were skipped for the same cause share one piece of advice. */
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
    json_object_foreach (groups, cause, member) {
        qd_print_wrapped(cause, 0);
        qd_print_table(member, skipped_columns, QD_COUNT(skipped_columns));
        putchar('\n');
    }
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
        putchar('\n');
    }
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
        print_fact("Lowest SNR", "%.1f dB, in %s: the first to --exclude if accuracy drops", lowest,
                   qd_json_text(noisiest, "layer"));
}

static const char *verdict_of(const json_t *report)
{
    if (strcmp(qd_json_text(report, "mode"), "weights") == 0)
        return "the weights are stored as integers; the model still computes in float";
    return json_is_true(json_object_get(json_object_get(report, "summary"), "fully_quantized"))
               ? "fully quantized: the converter will leave no float tensor"
               : "not fully quantized";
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
    print_fact("Nodes", "%lld before, %lld after", qd_json_integer(summary, "nodes_before"),
               qd_json_integer(summary, "nodes_after"));
    print_fact("Bytes", "%lld before, %lld after", qd_json_integer(summary, "bytes_before"),
               qd_json_integer(summary, "bytes_after"));
    print_noisiest(json_object_get(report, "matches"));
    print_fact("Result", "%s", verdict_of(report));
}

static bool print_report(qp_bytes text, qd_error *error)
{
    json_t *report = json_loadb((const char *)text.data, text.size, JSON_ALLOW_NUL, NULL);
    if (!report)
        return qd_fail_memory(error);
    print_layers(json_object_get(report, "matches"));
    print_skipped(json_object_get(report, "skipped"));
    print_warnings(json_object_get(report, "warnings"));
    print_summary(report);
    json_decref(report);
    return fflush(stdout) == 0 || qd_fail_system(error, "cannot write standard output");
}

static bool show(const qd_config *config, qd_rewrite *rewrite, qd_error *error)
{
    qp_bytes report;
    return qd_rewrite_report(rewrite, &report, error) &&
           (!report.data ||
            (config->json ? qd_local_write_json("-", report, error) : print_report(report, error)));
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
