#include "daemon/commands/local.h"

#include "daemon/base/json.h"
#include "daemon/base/text.h"
#include "daemon/commands/loader.h"
#include "daemon/commands/progress.h"
#include "daemon/commands/remedy.h"

enum { MOST_NODES_SHOWN = 10 };

static qd_exit explain_failure(const qd_rewrite *rewrite)
{
    const qp_error *error = qp_job_error(rewrite->job);
    qd_complain("%s: %s", qp_code_name(error->code), error->message);
    const json_t *nodes = json_object_get(rewrite->problem, "nodes");
    size_t count = json_array_size(nodes);
    for (size_t i = 0; i < count && i < MOST_NODES_SHOWN; i++)
        qd_complain("  %s (%s)", qd_json_text(json_array_get(nodes, i), "name"),
                    qd_json_text(json_array_get(nodes, i), "op"));
    if (count > MOST_NODES_SHOWN)
        qd_complain("  and %zu more", count - MOST_NODES_SHOWN);
    json_t *remedy = json_object_get(rewrite->problem, "remedy");
    if (json_object_get(remedy, "options") ||
        !qd_text_ends(error->message, qd_json_text(remedy, "text")))
        qd_print_remedy(stderr, "quantd: ", NULL, remedy);

    if (error->code == QP_ERR_INVALID_OPTION)
        return QD_EXIT_USAGE;
    return qd_problem_status(rewrite->problem) < 500 ? QD_EXIT_REFUSED : QD_EXIT_FAILED;
}

/* A second rewrite must not read a file again: it may be a pipe. */
static bool load_other_inputs(const qd_config *config, qd_loader *loader, qp_job *job,
                              qd_inputs *inputs, qd_error *error)
{
    for (qd_input input = QD_INPUT_MODEL + 1; input < QD_INPUT_COUNT; input++) {
        const char *path = config->inputs[input];
        if (path && !inputs->files[input].data &&
            !(qd_loader_takes_folder(input, path)
                  ? qd_loader_add_folder(loader, job, input, path, error)
                  : qd_loader_load(loader, path, &inputs->files[input], error)))
            return false;
    }
    return true;
}

static qd_rewrite *rewrite_path(const qd_arguments *arguments, const char *path, qd_loader *loader,
                                qd_inputs *inputs, qd_error *error)
{
    const qd_config *config = &arguments->config;
    qd_rewrite *rewrite = qd_rewrite_new(config, arguments->options, error);
    if (!rewrite || !qd_loader_add_model(loader, rewrite->job, path, error) ||
        !load_other_inputs(config, loader, rewrite->job, inputs, error)) {
        qd_rewrite_free(rewrite);
        return NULL;
    }
    qd_inputs_give(inputs, rewrite->job);
    atomic_int idle_workers = (int)config->workers - 1;
    qd_progress_bar bar;
    qd_progress_bar_start(&bar, rewrite->job);
    qd_rewrite_run(rewrite, &idle_workers);
    qd_progress_bar_stop(&bar);
    return rewrite;
}

qd_exit qd_local_run(const qd_arguments *arguments, qd_result_writer *write_results)
{
    qd_error error;
    qd_loader loader = { 0 };
    qd_inputs inputs = { 0 };
    const char *path = arguments->config.inputs[QD_INPUT_MODEL];
    char whole[PATH_MAX];
    qd_rewrite *rewrite = rewrite_path(arguments, path, &loader, &inputs, &error);
    if (rewrite && qp_job_error(rewrite->job)->code == QP_ERR_MISSING_VARIABLES &&
        qd_find_whole_model(path, whole)) {
        qd_complain("%s holds no values for its variables; reading %s", path, whole);
        qd_rewrite_free(rewrite);
        rewrite = rewrite_path(arguments, whole, &loader, &inputs, &error);
    }

    qd_exit status = QD_EXIT_DONE;
    if (!rewrite || !write_results(&arguments->config, rewrite, &error))
        status = qd_exit_with(&error);
    if (rewrite && rewrite->failed)
        status = explain_failure(rewrite);
    qd_rewrite_free(rewrite);
    qd_loader_release(&loader);
    return status;
}
