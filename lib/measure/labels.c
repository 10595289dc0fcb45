#include "lib/measure/labels.h"

#include "lib/kernels/elements.h"

#include <float.h>

/* The axes from `first` on, less those of size 1. */
static qp_shape squeezed(const qp_shape *shape, int first)
{
    qp_shape result = QP_SCALAR_SHAPE;
    for (int axis = first; axis < shape->rank; axis++)
        if (shape->dims[axis] != 1)
            result.dims[result.rank++] = shape->dims[axis];
    return result;
}

static size_t size_of(const qp_shape *shape)
{
    return qp_shape_product(shape, 0, shape->rank);
}

/* Returns the shape of one sample's labels. A model with no batch axis has one sample a run. */
static qp_shape count_labels(qp_ctx *ctx, const qp_sample_input *input, qp_labelling *l)
{
    const qp_shape *shape = &l->labels->shape;
    for (int leading = 0; leading <= 2 && leading <= shape->rank; leading++) {
        l->count = qp_shape_product(shape, 0, leading);
        l->per_run = input->batch;
        if (l->count == input->length)
            return squeezed(shape, leading);
    }
    l->count = input->length / input->batch;
    l->per_run = 1;
    if (input->may_lack_batch && input->array && shape->rank &&
        shape->dims[0] == input->array->shape.dims[0] && shape->dims[0] == (int64_t)l->count)
        return squeezed(shape, 1);
    qp_fail_with_remedy(ctx, QP_ERR_INVALID_SAMPLES,
                        QP_ADVICE("Save one label for each sample, along the first axis"),
                        "there are %zu %ssamples, and the array \"%.*s\" has %zu labels",
                        input->length, input->is_validation ? "validation " : "",
                        QP_SHOW(l->labels->name), shape->rank ? (size_t)shape->dims[0] : 1);
}

/* Whether `whole` is `rest` with an axis of classes last, or else first. */
static bool find_classes(const qp_shape *whole, const qp_shape *rest, qp_class_axis *axis)
{
    for (int first = 0; first < 2 && whole->rank == rest->rank + 1; first++)
        if (memcmp(whole->dims + first, rest->dims, (size_t)rest->rank * sizeof *rest->dims) == 0) {
            *axis = (qp_class_axis){ (size_t)whole->dims[first ? 0 : rest->rank],
                                     first ? size_of(rest) : 1 };
            return true;
        }
    return false;
}

static size_t place_of(qp_class_axis axis, size_t answer, size_t index)
{
    return (answer / axis.stride * axis.classes + index) * axis.stride + answer % axis.stride;
}

/* Whether the labels have a value for each of the output's. They are in the source's layout, and
 * the option channels_last may have moved the output's channels. */
static bool pair_values(const qp_shape *output, const qp_shape *labels, qp_labelling *l)
{
    qp_shape rest = *output;
    rest.rank -= rest.rank > 0;
    l->in_output = l->in_labels = (qp_class_axis){ size_of(output) / size_of(&rest), 1 };
    return size_of(output) == size_of(labels) &&
           (output->rank < 2 || labels->rank < 2 || find_classes(labels, &rest, &l->in_labels));
}

static size_t label_total(const qp_labelling *l)
{
    return size_of(&l->labels->shape);
}

/* The first label outside the bounds, or with a fraction if `is_whole`; the total for none. */
static size_t first_outside(qp_ctx *ctx, const qp_labelling *l, double low, double high,
                            bool is_whole)
{
    size_t i = 0;
    for (size_t total = label_total(l); i < total; i++, qp_spend(ctx, 1)) {
        double x = qp_array_element(l->labels, i);
        if (!(x >= low && x <= high) || (is_whole && x != floor(x)))
            break;
    }
    return i;
}

static void require(qp_ctx *ctx, qp_labelling *l, double low, double high, bool is_whole,
                    qp_str wanted)
{
    size_t i = first_outside(ctx, l, low, high, is_whole);
    if (i < label_total(l) && !l->problem.size)
        l->problem = qp_format(ctx, "%s, and the label of sample %zu is %g", wanted.data,
                               i / (label_total(l) / l->count), qp_array_element(l->labels, i));
}

/* For labels that are all 0 or 1. */
static bool are_one_hot(qp_ctx *ctx, const qp_labelling *l, qp_class_axis axis)
{
    bool holds = axis.classes > 1;
    for (size_t row = 0; holds && row < label_total(l) / axis.classes; row++) {
        double sum = 0;
        for (size_t index = 0; index < axis.classes; index++)
            sum += qp_array_element(l->labels, place_of(axis, row, index));
        holds = sum == 1;
        qp_spend(ctx, axis.classes);
    }
    return holds;
}

static bool are_probabilities(const qp_expected *e, size_t runs)
{
    const float *x = e->data;
    for (size_t i = 0; i < runs * e->type.count; i++)
        if (x[i] < 0 || x[i] > 1)
            return false;
    return true;
}

/* For labels with a value for each of a real output's. */
static void choose_kind(qp_ctx *ctx, qp_labelling *l, const qp_ir_value *output,
                        bool gives_probabilities)
{
    const qp_ir_value *x = qp_behind_aliases(output);
    bool are_bits = first_outside(ctx, l, 0, 1, true) == label_total(l);
    bool is_softmax = qp_ir_made_by(x, QP_IR_SOFTMAX) && l->in_output.classes > 1;
    if (is_softmax || qp_ir_made_by(x, QP_IR_LOGISTIC))
        require(ctx, l, 0, 1, false, QP_STR("gives probabilities from 0 to 1"));
    l->threshold = gives_probabilities ? 0.5 : 0;
    l->kind = is_softmax || (are_bits && are_one_hot(ctx, l, l->in_labels)) ? QP_CLASS_ROWS
              : are_bits                                                    ? QP_TRUTH_VALUES
                                                                            : QP_TARGETS;
    if (l->kind == QP_CLASS_ROWS)
        l->answers /= l->in_output.classes;
}

qp_labelling qp_label_output(qp_ctx *ctx, const qp_sample_input *input, const qp_ir_port *output,
                             const qp_expected *expected, size_t runs)
{
    const qp_class_axis none = { 1, 1 };
    const qp_ir_value *value = output->value;
    qp_labelling l = { input->labels, .in_output = none, .in_labels = none };
    qp_shape labels = count_labels(ctx, input, &l), given = squeezed(&value->shape, l.per_run > 1);
    bool is_real = qp_ir_is_real(value);
    bool is_by_sample = value->count && size_of(&given) * l.per_run == value->count;
    l.answers = size_of(&labels);
    if (is_by_sample && is_real && find_classes(&given, &labels, &l.in_output)) {
        size_t last = l.in_output.classes - 1;
        l.kind = QP_CLASS_INDICES;
        require(ctx, &l, 0, (double)last, true, qp_format(ctx, "has the classes 0 to %zu", last));
    } else if (is_by_sample && !is_real && l.answers &&
               find_classes(&labels, &given, &l.in_labels)) {
        l.kind = QP_CLASS_ROWS;
        l.answers = size_of(&given);
        require(ctx, &l, 0, 1, false, QP_STR("is an index, for which rows must be one-hot"));
    } else if (!is_by_sample || !pair_values(&given, &labels, &l)) {
        l.problem = qp_format(ctx, "is %s for each run, and the labels are %s",
                              qp_shape_text(ctx, &value->shape).data,
                              qp_shape_text(ctx, &l.labels->shape).data);
    } else if (is_real) {
        require(ctx, &l, -FLT_MAX, FLT_MAX, false, QP_STR("gives finite numbers"));
        choose_kind(ctx, &l, value, are_probabilities(expected, runs));
    } else {
        l.kind = QP_WHOLE_NUMBERS;
        require(ctx, &l, qp_dtype_least(value->dtype), qp_dtype_greatest(value->dtype), true,
                qp_format(ctx, "gives %s values", qp_dtype_name(value->dtype)));
    }
    return l;
}

typedef struct scoring {
    const qp_labelling *labelling;
    const qp_ir_value *output;
    const void *data;
    size_t first_label;
} scoring;

static double output_at(const scoring *s, size_t answer, size_t index)
{
    double x = qp_ir_get(s->output, s->data, place_of(s->labelling->in_output, answer, index));
    return qp_ir_is_quantized(s->output) ? x * s->output->quantization.scale : x;
}

static double label_at(const scoring *s, size_t answer, size_t index)
{
    const qp_labelling *l = s->labelling;
    return qp_array_element(l->labels, s->first_label + place_of(l->in_labels, answer, index));
}

/* The first of the largest, as argmax gives. A single value is the class itself. */
static double class_of(const scoring *s, size_t answer, size_t classes,
                       double (*at)(const scoring *, size_t, size_t))
{
    size_t best = 0;
    for (size_t index = 1; index < classes; index++)
        best = at(s, answer, index) > at(s, answer, best) ? index : best;
    return classes > 1 ? (double)best : at(s, answer, 0);
}

static double score_answer(const scoring *s, size_t answer)
{
    const qp_labelling *l = s->labelling;
    size_t classes = l->in_output.classes;
    if (l->kind == QP_CLASS_INDICES || l->kind == QP_CLASS_ROWS)
        return class_of(s, answer, classes, output_at) ==
               class_of(s, answer, l->in_labels.classes, label_at);
    double got = output_at(s, answer / classes, answer % classes);
    double wanted = label_at(s, answer / classes, answer % classes);
    if (l->kind == QP_TARGETS)
        return (got - wanted) * (got - wanted);
    return (l->kind == QP_TRUTH_VALUES ? got > l->threshold : got) == wanted;
}

qp_score qp_score_run(const qp_labelling *l, size_t batch, const qp_ir_value *output,
                      const void *data)
{
    size_t first = batch * l->per_run, left = l->count - first;
    const scoring s = { l, output, data, first * (label_total(l) / l->count) };
    qp_score score = { 0, (left < l->per_run ? left : l->per_run) * l->answers };
    for (size_t answer = 0; answer < score.count; answer++)
        score.sum += score_answer(&s, answer);
    return score;
}
