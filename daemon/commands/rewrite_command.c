/* quantd rewrite: writes the new model, and the report if it is asked for. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "daemon/base/array.h"
#include "daemon/base/json.h"
#include "daemon/base/settings/query.h"
#include "daemon/base/text.h"
#include "daemon/commands/local.h"
#include "daemon/commands/output.h"
#include "daemon/commands/remedy.h"

static bool write_model(const char *path, const qd_rewrite *rewrite, qd_error *error)
{
    const char *suffix = qp_job_model_suffix(rewrite->job);
    bool to_stdout = strcmp(path, "-") == 0;
    if (to_stdout && isatty(STDOUT_FILENO) && !qd_text_ends(suffix, "txt") &&
        strcmp(suffix, ".h") != 0)
        return qd_fail(error, QD_ERR_INVALID_OPTION,
                       "the model is binary and standard output is a terminal: give -o FILE%s",
                       strcmp(suffix, ".tflite") == 0 ? "" : ", or --encoding text");
    size_t count;
    const qp_bytes *pieces = qp_job_model(rewrite->job, &count);
    if (!qd_output_write(path, pieces, count, error))
        return false;
    if (!to_stdout && strcmp(suffix, ".tar.gz") == 0 && !qd_text_ends(path, "gz"))
        qd_complain("%s is a .tar.gz of a SavedModel: unpack it with tar -xzf", path);
    return true;
}

static bool write_report(const char *path, qd_rewrite *rewrite, qd_error *error)
{
    qp_bytes report;
    return qd_rewrite_report(rewrite, &report, error) &&
           (!report.data || qd_output_write_json(path, report, error));
}

static void print_warnings(const json_t *warnings)
{
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        const json_t *warning = json_array_get(warnings, i);
        qd_complain("warning (%s): %s", qd_json_text(warning, "code"),
                    qd_json_text(warning, "detail"));
        qd_print_remedy(stderr, "quantd:   ", NULL, json_object_get(warning, "remedy"));
    }
}

/* The model is written last: it may replace its own input, and a command that has failed must leave
 * the input as it was. */
static bool save(const qd_config *config, qd_rewrite *rewrite, qd_error *error)
{
    if (config->report && !write_report(config->report, rewrite, error))
        return false;
    if (rewrite->failed)
        return true;
    json_auto_t *warnings = json_loads(qp_job_warnings(rewrite->job, NULL), JSON_ALLOW_NUL, NULL);
    if (!warnings)
        return qd_fail_memory(error);
    if (!write_model(config->output, rewrite, error))
        return false;
    print_warnings(warnings);
    char line[QD_SUMMARY_SIZE];
    json_t *counts = qd_rewrite_counts(rewrite);
    qd_summary_format(line, counts);
    json_decref(counts);
    fprintf(stderr, "%s\n", line);
    return true;
}

/* Either path may be NULL. */
static bool would_replace(const char *output, const char *input)
{
    return output && input && strcmp(input, "-") != 0 && qd_output_is_same(output, input);
}

/* The new model may replace the old one. No other file may be lost. */
static bool check_paths(const qd_config *config, qd_error *error)
{
    if (!config->output)
        return qd_fail(error, QD_ERR_INVALID_OPTION,
                       "name the result with -o FILE, or -o - for standard output");
    if (config->report && qd_output_is_same(config->report, config->output))
        return qd_fail(error, QD_ERR_INVALID_OPTION, "-o and --report are both %s", config->output);
    for (qd_input input = 0; input < QD_INPUT_COUNT; input++) {
        const char *path = config->inputs[input];
        if (would_replace(config->report, path))
            return qd_fail(error, QD_ERR_INVALID_OPTION, "--report %s would replace the %s",
                           config->report, qd_input_table[input].name);
        if (input != QD_INPUT_MODEL && would_replace(config->output, path))
            return qd_fail(error, QD_ERR_INVALID_OPTION, "the result would replace the %s in %s",
                           qd_input_table[input].name, path);
    }
    return true;
}

/* The endings of a result's name that choose options. */
static const struct {
    const char *ending, *kind, *option, *value;
} endings[] = {
    { ".tflite", "a TensorFlow Lite file", "mode", "tflite" },
    { ".h", "a C header", "mode", "tflite" },
    { ".h", "a C header", "container", "header" },
};

static bool has_ending(const char *path, const char *ending)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, ending) == 0;
}

/* A file that is named as one kind never gets another, not through a link either. */
static bool take_options_from_name(json_t *options, const char *output, qd_error *error)
{
    char target[PATH_MAX];
    if (!has_ending(output, ".tflite") && !has_ending(output, ".h"))
        output = realpath(output, target) ? target : "";
    for (size_t i = 0; i < QD_COUNT(endings); i++) {
        const char *option = endings[i].option;
        if (!has_ending(output, endings[i].ending))
            continue;
        if (!json_object_get(options, option) &&
            !qd_query_add(options, option, endings[i].value, error))
            return false;
        if (strcasecmp(qd_json_text(options, option), endings[i].value) != 0)
            return qd_fail(error, QD_ERR_INVALID_OPTION,
                           "%s is named as %s, which --%s %.100s does not write: "
                           "leave out --%s, or name another file with -o",
                           output, endings[i].kind, option, qd_json_text(options, option), option);
    }
    return !has_ending(output, ".tflite") ||
           strcasecmp(qd_json_text(options, "container"), "header") != 0 ||
           qd_fail(error, QD_ERR_INVALID_OPTION,
                   "%s is named as a TensorFlow Lite file, and --container header writes C: give "
                   "it the ending .h",
                   output);
}

static qd_exit run(qd_arguments *arguments)
{
    qd_error error;
    return check_paths(&arguments->config, &error) &&
                   take_options_from_name(arguments->options, arguments->config.output, &error)
               ? qd_local_run(arguments, save)
               : qd_exit_with(&error);
}

const qd_command qd_command_rewrite = {
    .name = "rewrite",
    .synopsis = "IN -o OUT [--report FILE] [--OPTION VALUE]...",
    .purpose = "Quantize a model. Needs no daemon.",
    .more_help = QD_INPUT_HELP,
    .flags = QD_FLAGS_REWRITE,
    .takes_model = true,
    .run = run,
};
