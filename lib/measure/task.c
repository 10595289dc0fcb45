#include "lib/measure/task.h"

#include "lib/execute/program.h"

#include <sys/param.h>

static size_t scored_runs(const qp_split *split)
{
    return split->held_out ? split->held_out : split->measured.runs;
}

static bool is_regression(const qp_labelled_task *task)
{
    return task->labelling.kind == QP_TARGETS;
}

static double figure_of(const qp_labelled_task *task, const qp_score *scores, size_t runs)
{
    qp_score all = { 0 };
    for (size_t run = 0; run < runs; run++)
        all = (qp_score){ all.sum + scores[run].sum, all.count + scores[run].count };
    double mean = all.sum / (double)all.count;
    return is_regression(task) ? sqrt(mean) : mean;
}

static void score_float(qp_ctx *ctx, qp_labelled_task *task, const qp_reference *reference)
{
    const qp_expected *e = &reference->floats[task->output];
    size_t runs = scored_runs(&reference->split);
    qp_score *scores = qp_new_array(ctx, qp_score, runs);
    for (size_t run = 0; run < runs; run++, qp_spend(ctx, e->type.count))
        scores[run] = qp_score_run(&task->labelling, reference->split.measured.picks[run].batch,
                                   &e->type, qp_expected_at(e, run));
    task->metric = is_regression(task) ? "rmse" : "accuracy";
    task->of_float = figure_of(task, scores, runs);
    qp_release(ctx, scores, runs * sizeof *scores);
}

static bool is_better(const qp_labelled_task *task, const qp_labelled_task *best)
{
    if (!best->metric || is_regression(task) != is_regression(best))
        return !best->metric || is_regression(best);
    return is_regression(task) ? task->of_float < best->of_float : task->of_float > best->of_float;
}

static qp_labelled_task without_task(qp_ctx *ctx, qp_str why, const char *advice)
{
    qp_warn_with_remedy(ctx, "labels_unused",
                        qp_format(ctx, "the task's accuracy was not measured: %s", why.data),
                        (qp_remedy){ .text = qp_str_of(advice) });
    return (qp_labelled_task){ 0 };
}

/* With another number of classes, nothing says which of them a folder is. */
static qp_str match_folders(qp_ctx *ctx, const qp_labelling *l, size_t folders)
{
    size_t classes = l->kind == QP_CLASS_INDICES   ? l->in_output.classes
                     : l->kind == QP_WHOLE_NUMBERS ? folders
                     : l->in_output.classes == 1   ? 2
                                                   : 0;
    if (classes == folders && !l->problem.size)
        return l->problem;
    return l->kind == QP_CLASS_INDICES ? qp_format(ctx, "has %zu classes", classes)
                                       : QP_STR("does not give that many classes");
}

/* Labels in another order, or inputs on another scale, make a trained model seem to guess. */
static void warn_of_chance(qp_ctx *ctx, const qp_labelled_task *task, size_t samples)
{
    enum { LEAST_SAMPLES = 16 };
    const qp_labelling *l = &task->labelling;
    if ((l->kind != QP_CLASS_INDICES && l->kind != QP_CLASS_ROWS) || samples < LEAST_SAMPLES)
        return;
    double chance = 1 / (double)MAX(l->in_output.classes, 2);
    if (task->of_float < fmin(chance + (1 - chance) / 10, 3 * chance))
        qp_warn_with_remedy(
            ctx, "task_at_chance",
            qp_format(ctx,
                      "the float model gets only %.0f%% of the labels right, which is little "
                      "more than guessing would",
                      100 * task->of_float),
            QP_ADVICE("Check that the samples are scaled as in training, and that the labels, or "
                      "the subfolders in sorted order, follow the order of the model's classes"));
}

qp_labelled_task qp_find_task(const qp_ir *ir, const qp_reference *reference)
{
    qp_ctx *ctx = ir->ctx;
    const qp_split *split = &reference->split;
    qp_labelled_task best = { 0 };
    if (!split->measured.runs)
        return best;
    const qp_sample_input *input = split->measured.picks[0].inputs;
    if (!input->labels && split->fitted.runs && split->fitted.picks[0].inputs->labels)
        return without_task(ctx,
                            QP_STR("the samples have labels, but the validation samples do not"),
                            "Give the validation samples their labels too");
    if (!input->labels)
        return best;
    if (!input->labels->dtype)
        return without_task(ctx,
                            qp_format(ctx, "the array \"%.*s\" holds %s",
                                      QP_SHOW(input->labels->name), input->labels->content),
                            "Save each sample's class as its index among the model's scores");

    const char *one_folder_each =
        "Send a subfolder with pictures for each of the model's classes, or use no subfolders";
    size_t folders = input->classes.names.count;
    if (input->classes.problem.size)
        return without_task(ctx, input->classes.problem, one_folder_each);

    qp_str problem = { 0 };
    for (size_t i = 0; i < ir->outputs.count; i++) {
        if (!qp_has_task(ir, i))
            continue;
        const qp_ir_port *output = &ir->outputs.items[i];
        qp_labelled_task task = { .output = i,
                                  qp_label_output(ctx, input, output, &reference->floats[i],
                                                  split->measured.runs) };
        if (folders)
            task.labelling.problem = match_folders(ctx, &task.labelling, folders);
        if (!task.labelling.problem.size)
            score_float(ctx, &task, reference);
        else if (!problem.size)
            problem = qp_format(ctx, "the output \"%.*s\" %s", QP_SHOW(output->key),
                                task.labelling.problem.data);
        if (task.metric && is_better(&task, &best))
            best = task;
    }
    if (!best.metric && folders)
        return without_task(
            ctx,
            qp_format(ctx, "the pictures lie in %zu subfolders, and %s", folders, problem.data),
            one_folder_each);
    if (!best.metric)
        qp_fail_with_remedy(
            ctx, QP_ERR_INVALID_SAMPLES,
            QP_ADVICE("Save class indices from 0, one-hot rows or the output's own targets, or "
                      "leave the array out"),
            "the %slabels in the array \"%.*s\" suit no output: %s",
            input->is_validation ? "validation " : "", QP_SHOW(input->labels->name), problem.data);
    warn_of_chance(ctx, &best, qp_samples_count(&split->measured, scored_runs(split)));
    return best;
}

typedef struct scorer {
    const qp_labelled_task *task;
    const qp_ir_value *output;
    const qp_pick *picks;
    qp_score *scores;
} scorer;

static void observe(void *user, const qp_visit *visit, const qp_ir_value *value, void *data)
{
    const scorer *s = user;
    if (value == s->output)
        s->scores[visit->position] =
            qp_score_run(&s->task->labelling, s->picks[visit->position].batch, value, data);
}

double qp_measure_task(const qp_labelled_task *task, const qp_ir *quantized,
                       const qp_device *device, const qp_reference *reference)
{
    const qp_samples *samples = &reference->split.measured;
    size_t runs = scored_runs(&reference->split);
    scorer s = { task, quantized->outputs.items[task->output].value, samples->picks,
                 qp_new_array(quantized->ctx, qp_score, runs) };
    /* No run computes an output that is a constant. */
    if (s.output->data)
        return task->of_float;
    double worst = NAN;
    qp_program *program = qp_program_new(quantized, samples);
    for (size_t r = 0; r < device->rounding_count; r++) {
        qp_program_run(program, &(qp_pass){ runs, observe, &s, .takes_first = true,
                                            .rounding = device->roundings[r] });
        worst = (is_regression(task) ? fmax : fmin)(worst, figure_of(task, s.scores, runs));
    }
    qp_program_release(program);
    return worst;
}
