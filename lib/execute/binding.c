#include "lib/execute/binding.h"

#include "lib/execute/picture_input.h"
#include "lib/formats/sample_advice.h"

/* Shapes */

/* One way to read an array: how many axes count the samples, and how many axes of size 1 it has
 * at its end beyond the input's. With -1, it lacks the input's last axis of size 1. */
typedef struct reading {
    int leading, extra;
    bool is_whole; /* it lists whole inputs, so its second axis may settle their first */
} reading;

/* In order of preference. The last two take an array for a single sample, and are used only if no
 * array fits otherwise. */
static const reading readings[] = { { 1, 0, false }, { 2, 0, false },  { 1, -1, false },
                                    { 1, 1, false }, { 2, -1, false }, { 2, 1, false },
                                    { 2, 0, true },  { 0, 0, false },  { 0, -1, false } };

/* If the array fits when it is read in this way, binds the input to it and settles its sizes. */
static bool read_as(qp_sample_input *input, const qp_array *array, reading how)
{
    const qp_shape *have = &array->shape;
    qp_shape shape = input->shape;
    if (shape.rank < 0) {
        shape = *have;
        shape.dims[0] = 1;
    }
    int64_t open =
        how.is_whole && input->may_lack_batch && shape.rank && have->rank > 1 ? have->dims[1] : 1;
    int64_t batch = shape.rank && shape.dims[0] >= 0 ? shape.dims[0] : open;
    int rank = shape.rank ? shape.rank - 1 : 0;
    if (have->rank != how.leading + rank + how.extra || rank + how.extra < 0 || batch == 0 ||
        (how.extra > 0 && have->dims[have->rank - 1] != 1) ||
        (how.leading == 2 && have->dims[1] != 1 && have->dims[1] != batch))
        return false;
    for (int axis = 0; axis < rank; axis++) {
        int64_t size = how.leading + axis < have->rank ? have->dims[how.leading + axis] : 1;
        bool is_guess = how.leading + axis >= have->rank && shape.dims[axis + 1] < 0;
        if (size == 0 || is_guess || (shape.dims[axis + 1] >= 0 && shape.dims[axis + 1] != size))
            return false;
        shape.dims[axis + 1] = size;
    }
    shape.dims[0] = batch;
    input->shape = shape;
    input->array = array;
    input->length = qp_shape_product(have, 0, how.leading);
    input->batch = (size_t)batch;
    return true;
}

static bool fit(qp_sample_input *input, const qp_array *array, bool takes_single)
{
    for (size_t i = 0; array->dtype && i < QP_LENGTH(readings); i++)
        if ((readings[i].leading || takes_single) && read_as(input, array, readings[i]))
            return true;
    return false;
}

static _Noreturn void refuse_shapes(qp_ctx *ctx, const qp_sample_input *input, qp_arrays arrays,
                                    const char *problem, qp_str advice)
{
    enum { MOST_LISTED = 6 };
    qp_str found = QP_STR("no array");
    for (size_t i = 0; i < arrays.count && i < MOST_LISTED; i++) {
        const qp_array *array = &arrays.items[i];
        qp_str one =
            qp_format(ctx, "%s%.*s%s%s", array->name.size ? "\"" : "", QP_SHOW(array->name),
                      array->name.size ? "\" with " : "",
                      array->dtype ? qp_shape_text(ctx, &array->shape).data : array->content);
        found = i ? qp_concat(ctx, found, QP_STR(", "), one) : one;
    }
    qp_shape wanted = input->shape;
    wanted.dims[0] = -1;
    wanted.rank += wanted.rank == 0;
    qp_fail_with_remedy(ctx, QP_ERR_INVALID_SAMPLES, (qp_remedy){ .text = advice },
                        "%s the input \"%.*s\", which wants %s with the samples along the first "
                        "axis; the file holds %s%s",
                        problem, QP_SHOW(input->key), qp_shape_text(ctx, &wanted).data, found.data,
                        arrays.count > MOST_LISTED ? " and more" : "");
}

static qp_str bare_name(qp_str name)
{
    const qp_str prefix = QP_STR("serving_default_");
    name.size -= qp_str_ends(name, QP_STR(":0")) ? 2 : 0;
    return qp_str_starts(name, prefix) ? qp_str_from(name, prefix.size) : name;
}

static void bind_by_name(qp_ctx *ctx, qp_sample_input *input, qp_arrays arrays, bool *is_taken)
{
    QP_EACH (array, arrays) {
        qp_str name = bare_name(array->name);
        if (!qp_str_equal(name, bare_name(input->key)) &&
            !qp_str_equal(name, bare_name(input->tensor_name)))
            continue;
        if (!fit(input, array, true))
            refuse_shapes(ctx, input, (qp_arrays){ array, 1, 1 }, "the samples do not fit",
                          QP_STR("Prepare the samples as the model's inputs are prepared"));
        is_taken[array - arrays.items] = true;
        return;
    }
}

/* Returns the number of free arrays that fit, and the last of them. */
static size_t count_fits(const qp_sample_input *input, qp_arrays arrays, const bool *is_taken,
                         size_t *last)
{
    size_t count = 0;
    for (int takes_single = 0; takes_single < 2 && count == 0; takes_single++)
        for (size_t i = 0; i < arrays.count; i++) {
            qp_sample_input trial = *input;
            if (!is_taken[i] && fit(&trial, &arrays.items[i], takes_single)) {
                count++;
                *last = i;
            }
        }
    return count;
}

/* Whether the arrays have one shape, and each would be a single run. */
static bool are_single_samples(const qp_sample_input *input, qp_arrays arrays)
{
    qp_sample_input trial = *input;
    return fit(&trial, arrays.items, true) && trial.length <= trial.batch &&
           !QP_ANY(array, arrays, !qp_shapes_equal(&array->shape, &arrays.items->shape));
}

/* An array that is taken may leave another input with one choice, so this repeats. */
static void bind_by_shape(qp_ctx *ctx, qp_samples *samples, qp_arrays arrays, bool *is_taken)
{
    size_t chosen = 0;
    for (bool changed = true; changed;) {
        changed = false;
        QP_EACH (input, samples->inputs) {
            qp_poll(ctx);
            if (!input->array && !input->is_state &&
                count_fits(input, arrays, is_taken, &chosen) == 1)
                changed = is_taken[chosen] = fit(input, &arrays.items[chosen], true);
        }
    }
    bool is_only = samples->inputs.count == 1;
    QP_EACH (input, samples->inputs) {
        if (input->array || input->is_state)
            continue;
        bool is_ambiguous = count_fits(input, arrays, is_taken, &chosen) > 0;
        if (is_only && is_ambiguous && are_single_samples(input, arrays))
            refuse_shapes(ctx, input, arrays, "several arrays fit", QP_STR(QP_STACKING_ADVICE));
        refuse_shapes(ctx, input, arrays, is_ambiguous ? "several arrays fit" : "no array fits",
                      is_only && !is_ambiguous
                          ? QP_STR("Prepare the samples as the model's inputs are prepared")
                          : QP_STR("Save one array for each input with numpy.savez, under the "
                                   "input's name"));
    }
}

/* The inputs that take samples and have no array yet. */
static size_t count_unbound(const qp_samples *samples)
{
    size_t count = 0;
    QP_EACH (input, samples->inputs)
        count += !input->array && !input->is_state;
    return count;
}

/* An array with a name for labels is no input, as long as enough others are left. */
static void bind_labels(qp_samples *samples, qp_arrays arrays, bool *is_taken)
{
    static const char *const names[] = { "labels", "y" };
    size_t spare = arrays.count;
    QP_EACH (input, samples->inputs)
        spare -= spare && (input->array || !input->is_state);
    for (size_t n = 0; n < QP_LENGTH(names); n++)
        for (size_t i = 0; spare > 0 && i < arrays.count; i++) {
            if (is_taken[i] || !qp_str_is(arrays.items[i].name, names[n]))
                continue;
            is_taken[i] = true;
            spare--;
            QP_EACH (input, samples->inputs)
                input->labels = input->labels ? input->labels : &arrays.items[i];
        }
}

/* Values */

static void check_values(qp_ctx *ctx, const qp_sample_input *input)
{
    size_t index = qp_array_find_misfit(ctx, input->array, input->dtype);
    if (index == SIZE_MAX)
        return;
    size_t size = (size_t)qp_shape_count(&input->array->shape) / input->length;
    qp_fail(ctx, QP_ERR_INVALID_SAMPLES,
            "sample %zu of the input \"%.*s\" holds %g, but that input takes %s%s values: correct "
            "or remove the sample",
            index / size, QP_SHOW(input->key), qp_array_element(input->array, index),
            qp_dtype_is_float(input->dtype) ? "finite " : "", qp_dtype_name(input->dtype));
}

static void settle_without_samples(qp_ctx *ctx, qp_sample_input *input)
{
    if (input->shape.rank > 0 && input->shape.dims[0] < 0)
        input->shape.dims[0] = 1;
    if (qp_shape_count(&input->shape) < 0)
        qp_fail_with_remedy(
            ctx, QP_ERR_INVALID_SAMPLES,
            QP_ADVICE(
                "Send samples, or give the sizes in the option \"inputs\", as NAME@1x224x224x3"),
            "the input \"%.*s\" has sizes that are open (%s), and there are no samples to settle "
            "them",
            QP_SHOW(input->key), qp_shape_text(ctx, &input->shape).data);
}

/* The one size that a state may leave open is its batch, which need not come first. An array under
 * its name has settled its sizes, and is of no further use. */
static void settle_state(qp_ctx *ctx, qp_sample_input *state, const qp_sample_input *first)
{
    qp_shape declared = state->shape;
    int open = 0;
    for (int axis = 0; axis < declared.rank; axis++)
        if (declared.dims[axis] < 0 && ++open)
            state->shape.dims[axis] = first->shape.rank > 0 ? first->shape.dims[0] : 1;
    if (declared.rank < 0 || open > 1)
        qp_fail_with_remedy(ctx, QP_ERR_INVALID_OPTION,
                            QP_ADVICE("Give its sizes in the option \"inputs\", as NAME@2x1x128"),
                            "the state \"%.*s\" has sizes that are open (%s)", QP_SHOW(state->key),
                            qp_shape_text(ctx, &declared).data);
    state->array = NULL;
    state->length = first->length;
    state->batch = first->batch;
}

/* The first input that takes samples. There always is one. */
static qp_sample_input *first_sampled(const qp_samples *samples)
{
    qp_sample_input *input = samples->inputs.items;
    while (input->is_state)
        input++;
    return input;
}

static void settle_states(qp_ctx *ctx, qp_samples *samples)
{
    QP_EACH (input, samples->inputs)
        if (input->is_state)
            settle_state(ctx, input, first_sampled(samples));
}

static void bind_arrays(qp_ctx *ctx, qp_samples *samples, qp_arrays arrays)
{
    samples->inputs.items->classes = (qp_classes){ 0 };
    bool *is_taken = qp_new_array(ctx, bool, arrays.count);
    QP_EACH (input, samples->inputs) {
        qp_poll(ctx);
        bind_by_name(ctx, input, arrays, is_taken);
    }
    bind_labels(samples, arrays, is_taken);
    bind_by_shape(ctx, samples, arrays, is_taken);
}

static void bind_pictures(qp_ctx *ctx, qp_samples *samples, qp_pictures pictures, qp_pixels pixels)
{
    qp_sample_input *first = samples->inputs.items;
    if (count_unbound(samples) > 1)
        qp_fail_with_remedy(ctx, QP_ERR_INVALID_SAMPLES,
                            QP_ADVICE("Save one array for each input with numpy.savez, under the "
                                      "input's name"),
                            "pictures are the samples of one input, and the model has %zu",
                            count_unbound(samples));
    qp_bind_pictures(ctx, first_sampled(samples), pictures, pixels);
    first->classes = qp_classes_of(ctx, pictures, first->classes.names);
    first->labels = first->classes.names.count ? &first->classes.array : NULL;
}

void qp_samples_bind(qp_ctx *ctx, qp_samples *samples, qp_sample_file file)
{
    QP_EACH (input, samples->inputs) {
        if (!qp_dtype_size(input->dtype))
            qp_fail(ctx, QP_ERR_UNSUPPORTED_GRAPH,
                    "the input \"%.*s\" takes %s values, and quantd runs models on numbers only: "
                    "name a later tensor in the option \"inputs\"",
                    QP_SHOW(input->key), qp_dtype_name(input->dtype));
        if (!file.bytes.data && !input->is_state)
            settle_without_samples(ctx, input);
    }
    if (!file.bytes.data) {
        settle_states(ctx, samples);
        return;
    }
    const qp_sample_input *first = first_sampled(samples);
    qp_sample_content content =
        qp_sample_file_read(ctx, file, count_unbound(samples) == 1 ? &first->shape : NULL);
    if (content.pictures.count)
        bind_pictures(ctx, samples, content.pictures, file.pixels);
    else
        bind_arrays(ctx, samples, content.arrays);
    settle_states(ctx, samples);

    QP_EACH (input, samples->inputs) {
        if (input->is_state)
            continue;
        size_t runs = (input->length + input->batch - 1) / input->batch;
        if (runs == 0)
            qp_fail(ctx, QP_ERR_INVALID_SAMPLES,
                    "the array for the input \"%.*s\" holds no samples", QP_SHOW(input->key));
        if (input > first && runs != samples->runs)
            qp_fail(
                ctx, QP_ERR_INVALID_SAMPLES,
                "the input \"%.*s\" has %zu samples, and \"%.*s\" has %zu: send as many of each",
                QP_SHOW(first->key), first->length, QP_SHOW(input->key), input->length);
        samples->runs = runs;
        if (input->array)
            check_values(ctx, input);
    }
    samples->picks = qp_new_array(ctx, qp_pick, samples->runs);
    for (size_t run = 0; run < samples->runs; run++)
        samples->picks[run] = (qp_pick){ samples->inputs.items, run, NULL };
}

typedef struct binding {
    qp_samples samples;
    qp_sample_file file;
} binding;

static void bind_file(qp_ctx *ctx, void *argument)
{
    binding *b = argument;
    qp_samples_bind(ctx, &b->samples, b->file);
}

qp_samples qp_samples_bind_validation(qp_ctx *ctx, const qp_samples *bound, qp_sample_file file)
{
    binding b = { .file = file };
    QP_EACH (input, bound->inputs)
        qp_push(ctx, &b.samples.inputs,
                (qp_sample_input){ input->key, input->tensor_name, input->dtype, input->shape,
                                   .is_validation = true, .is_state = input->is_state,
                                   .classes.names = input->classes.names });
    if (!qp_try_unless(ctx, QP_ERR_INVALID_SAMPLES, bind_file, &b)) {
        qp_error error = ctx->error;
        qp_fail(ctx, QP_ERR_INVALID_SAMPLES, "in the validation file, %s", error.message);
    }
    return b.samples;
}
