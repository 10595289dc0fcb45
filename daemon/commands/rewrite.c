/* quantd rewrite */
#include <string.h>
#include <unistd.h>

#include "daemon/base/text.h"
#include "daemon/commands/local.h"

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
    if (!qd_local_write(path, pieces, count, error))
        return false;
    if (!to_stdout && strcmp(suffix, ".tar.gz") == 0 && !qd_text_ends(path, "gz"))
        qd_complain("%s is a .tar.gz of a SavedModel: unpack it with tar -xzf", path);
    return true;
}

static bool write_report(const char *path, qd_rewrite *rewrite, qd_error *error)
{
    qp_bytes report;
    return qd_rewrite_report(rewrite, &report, error) &&
           (!report.data || qd_local_write_json(path, report, error));
}

/* The report goes first: the model may replace its own input, and then nothing more may fail. */
static bool save(const qd_config *config, qd_rewrite *rewrite, qd_error *error)
{
    if (config->report && !write_report(config->report, rewrite, error))
        return false;
    if (rewrite->failed)
        return true;
    if (!write_model(config->output, rewrite, error))
        return false;
    char line[QD_SUMMARY_SIZE];
    json_t *summary = qd_rewrite_summary(rewrite);
    qd_summary_format(line, summary);
    json_decref(summary);
    fprintf(stderr, "%s\n", line);
    return true;
}

/* Either path may be NULL. */
static bool is_same_file(const char *first, const char *second)
{
    return first && second && strcmp(first, "-") != 0 && strcmp(first, second) == 0;
}

static qd_exit run(qd_arguments *arguments)
{
    const char *output = arguments->config.output;
    const char *report = arguments->config.report;
    const char *samples = arguments->config.samples;
    if (!output)
        qd_complain("name the result with -o FILE, or -o - for standard output");
    else if (report && strcmp(report, output) == 0)
        qd_complain("-o and --report are both %s", output);
    else if (is_same_file(report, arguments->input))
        qd_complain("--report %s would replace the model", report);
    else if (is_same_file(samples, output) || is_same_file(samples, report))
        qd_complain("the result would replace the samples in %s", samples);
    else
        return qd_local_run(arguments, save);
    return QD_EXIT_USAGE;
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
