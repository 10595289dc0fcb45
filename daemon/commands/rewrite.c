/* quantd rewrite: writes the new model, and the report if it is asked for. */
#include <string.h>
#include <unistd.h>

#include "daemon/base/array.h"
#include "daemon/base/text.h"
#include "daemon/commands/local.h"
#include "daemon/commands/output.h"

static bool write_model(const char *path, const qd_rewrite *rewrite, qd_error *error)
{
    const char *suffix = qp_job_model_suffix(rewrite->job);
    bool to_stdout = strcmp(path, "-") == 0;
    if (to_stdout && isatty(STDOUT_FILENO) && !qd_text_ends(suffix, "txt"))
        return qd_fail(error, QD_ERR_INVALID_OPTION,
                       "the model is binary and standard output is a terminal: give -o FILE%s",
                       strcmp(suffix, ".tflite") == 0 ? "" : ", or --encoding text");
    size_t count;
    const qp_bytes *pieces = qp_job_model(rewrite->job, &count);
    if (!qd_output_write(path, pieces, count, error))
        return false;
    if (qd_text_ends(path, ".tflite") && strcmp(suffix, ".tflite") != 0)
        qd_complain("%s is a TensorFlow graph: for a TensorFlow Lite file, give --mode tflite",
                    path);
    else if (!to_stdout && strcmp(suffix, ".tar.gz") == 0 && !qd_text_ends(path, "gz"))
        qd_complain("%s is a .tar.gz of a SavedModel: unpack it with tar -xzf", path);
    return true;
}

static bool write_report(const char *path, qd_rewrite *rewrite, qd_error *error)
{
    qp_bytes report;
    return qd_rewrite_report(rewrite, &report, error) &&
           (!report.data || qd_output_write_json(path, report, error));
}

/* The model is written last: it may replace its own input, and a command that has failed must leave
 * the input as it was. */
static bool save(const qd_config *config, qd_rewrite *rewrite, qd_error *error)
{
    if (config->report && !write_report(config->report, rewrite, error))
        return false;
    if (rewrite->failed)
        return true;
    if (!write_model(config->output, rewrite, error))
        return false;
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
static bool check_paths(const qd_arguments *arguments, qd_error *error)
{
    const qd_config *config = &arguments->config;
    if (!config->output)
        return qd_fail(error, QD_ERR_INVALID_OPTION,
                       "name the result with -o FILE, or -o - for standard output");
    if (config->report && qd_output_is_same(config->report, config->output))
        return qd_fail(error, QD_ERR_INVALID_OPTION, "-o and --report are both %s", config->output);
    if (would_replace(config->report, arguments->input))
        return qd_fail(error, QD_ERR_INVALID_OPTION, "--report %s would replace the model",
                       config->report);
    const struct {
        const char *name, *path;
    } inputs[] = { { "samples", config->samples }, { "ranges", config->ranges } };
    for (size_t i = 0; i < QD_COUNT(inputs); i++)
        if (would_replace(config->output, inputs[i].path) ||
            would_replace(config->report, inputs[i].path))
            return qd_fail(error, QD_ERR_INVALID_OPTION, "the result would replace the %s in %s",
                           inputs[i].name, inputs[i].path);
    return true;
}

static qd_exit run(qd_arguments *arguments)
{
    qd_error error;
    return check_paths(arguments, &error) ? qd_local_run(arguments, save) : qd_exit_with(&error);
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
