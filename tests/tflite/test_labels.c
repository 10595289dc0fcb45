/* Labels beside the samples give the task's accuracy, whose right value each test knows. */
#include "lib/measure/split.h"
#include "tests/support/c/tflite.h"

#include <math.h>

enum { COUNT = 8 };

#define SCORES                                                                                     \
    SHAPED_INPUT("x", DIM(3))                                                                      \
    NUMBERS("w", DIM(3) DIM(3), "1, 0, 0, 0, 1, 0, 0, 0, 1") OP("scores", "MatMul", "'x', 'w'")
#define CLASSIFIER QP_STR(SCORES OP("p", "Softmax", "'scores'"))
#define FIRST                                                                                      \
    SHAPED_INPUT("x", DIM(3))                                                                      \
    NUMBERS("w", DIM(3) DIM(1), "1, 0, 0") OP("first", "MatMul", "'x', 'w'")

/* The largest values are at 0, 1, 2, 0, 1, 2, 0, 1, and the first is positive where it is that. */
static const float rows[COUNT * 3] = { 2,  0, 1, -1, 2, 0, -2, 0, 1, 1,  -1, 0,
                                       -1, 1, 0, -1, 0, 2, 2,  1, 0, -2, 2,  1 };
/* The last two are wrong. */
static const float classes[COUNT] = { 0, 1, 2, 0, 1, 2, 1, 2 };

#define ROWS floats_of("8, 3", rows, QP_LENGTH(rows))
#define CLASSES floats_of("8,", classes, COUNT)

static qp_str labelled(const char *name, qp_str labels)
{
    return archive_of("zip", FILES(FILE_OF("data.npy", ROWS), FILE_OF(name, labels)));
}

static conversion validate(qp_str model, qp_str labels, const char *options)
{
    return try_conversion(
        (job_setup){ model, ROWS, .options = options, .validation = labelled("y.npy", labels) });
}

static void assert_task(conversion result, const char *metric, double figure, double tolerance)
{
    assert_string_equal(result.error.message, "");
    assert_string_equal(text_at(result, "accuracy/task/metric"), metric);
    assert_float_equal(number_at(result, "accuracy/task/float"), figure, 1e-6);
    assert_float_equal(number_at(result, "accuracy/task/file"), figure, tolerance);
    assert_true(json_equal(member(result, "accuracy/task"), member(result, "summary/task")));
}

static void class_indices_and_one_hot_rows_give_the_accuracy(void **state)
{
    (void)state;
    float one_hot[COUNT * 3] = { 0 };
    for (size_t i = 0; i < COUNT; i++)
        one_hot[i * 3 + (size_t)classes[i]] = 1;
    const qp_str forms[] = { CLASSES, floats_of("8, 1", classes, COUNT),
                             npy_of("|u1", false, "8,", "\0\1\2\0\1\2\1\2", COUNT),
                             floats_of("8, 3", one_hot, QP_LENGTH(one_hot)) };
    const qp_str models[] = {
        CLASSIFIER, QP_STR(SCORES),
        QP_STR(SCORES NODE("axis", "Const", "",
                           ATTR("dtype", "type: DT_INT32") ATTR(
                               "value", "tensor { dtype: DT_INT32 tensor_shape {} int_val: 1 }"))
                   OP("class", "ArgMax", "'scores', 'axis'"))
    };
    for (size_t m = 0; m < QP_LENGTH(models); m++)
        for (size_t i = 0; i < QP_LENGTH(forms); i++)
            assert_task(validate(models[m], forms[i], ""), "accuracy", 0.75, 1e-6);
}

static void a_last_batch_that_is_not_full_counts_each_sample_once(void **state)
{
    (void)state;
    assert_task(validate(CLASSIFIER, CLASSES, "inputs=x@3x3"), "accuracy", 0.75, 1e-6);
}

static void one_sigmoid_or_one_logit_is_a_choice_between_two(void **state)
{
    (void)state;
    qp_str truth = floats_of("8,", (float[]){ 1, 0, 0, 1, 0, 0, 1, 1 }, COUNT);
    qp_str sigmoid = QP_STR(FIRST OP("p", "Sigmoid", "'first'"));
    assert_task(validate(sigmoid, truth, ""), "accuracy", 0.875, 1e-6);
    assert_task(validate(QP_STR(FIRST), truth, ""), "accuracy", 0.875, 1e-6);
    assert_error(validate(sigmoid, CLASSES, "").error, QP_ERR_INVALID_SAMPLES, "sample 2 is 2");
}

static void targets_give_the_root_mean_squared_error(void **state)
{
    (void)state;
    float targets[COUNT * 3];
    for (size_t i = 0; i < QP_LENGTH(targets); i++)
        targets[i] = rows[i] + (i % 2 ? 0.5F : -0.5F);
    assert_task(validate(QP_STR(SCORES), floats_of("8, 3", targets, QP_LENGTH(targets)), ""),
                "rmse", 0.5, 0.02);
}

/* One large value leaves the input's 8 bits no step between the others, so all tie for class 0. */
static void the_files_figure_is_the_files_own(void **state)
{
    (void)state;
    qp_str wide = floats_of("2, 3", (float[]){ 5000, 0, 0, -5000, 0, 0 }, 6);
    conversion result =
        try_conversion((job_setup){ QP_STR(SCORES), wide, .options = "tune=false",
                                    .validation = labelled("labels.npy", CLASSES) });
    assert_float_equal(number_at(result, "accuracy/task/float"), 0.75, 1e-6);
    assert_float_equal(number_at(result, "accuracy/task/file"), 0.25, 1e-6);
}

static void only_held_out_samples_count_and_the_file_stays_the_same(void **state)
{
    (void)state;
    conversion plain = convert_model(CLASSIFIER, ROWS, "");
    assert_null(member(plain, "accuracy/task"));
    size_t counted = 0;
    for (size_t wrong = 0; wrong < COUNT; wrong++) {
        float labels[COUNT];
        for (size_t i = 0; i < COUNT; i++)
            labels[i] = (float)((i + (i == wrong)) % 3);
        conversion result =
            convert_model(CLASSIFIER, labelled("labels.npy", floats_of("8,", labels, COUNT)), "");
        assert_bytes(result.file, plain.file);
        counted += number_at(result, "accuracy/task/float") < 1;
    }
    assert_int_equal(counted, 2);
    assert_int_equal(number_at(plain, "accuracy/held_out"), 2);
}

static void samples_sorted_by_class_give_each_class_its_share(void **state)
{
    (void)state;
    enum { KINDS = 4, EACH = 100, FIRST_FEW = 8 };
    qp_sample_input input = { .length = (size_t)KINDS * EACH, .batch = 1 };
    qp_samples all = { .runs = input.length, qp_new_array(ctx, qp_pick, input.length) };
    for (size_t run = 0; run < all.runs; run++)
        all.picks[run] = (qp_pick){ &input, .batch = run };
    qp_split split = qp_split_samples(qp_ir_new(ctx), &all, &(qp_samples){ 0 });
    size_t held_out[KINDS] = { 0 }, first[KINDS] = { 0 }, uses[KINDS * EACH] = { 0 };
    for (size_t run = 0; run < split.measured.runs; run++) {
        size_t sample = split.measured.picks[run].batch;
        held_out[sample / EACH] += run < split.held_out;
        first[sample / EACH] += run < FIRST_FEW;
        assert_int_equal(++uses[sample], 1);
    }
    for (size_t kind = 0; kind < KINDS; kind++) {
        assert_int_equal(held_out[kind], EACH / 4);
        assert_in_range(first[kind], 1, 3);
    }
}

static void of_several_outputs_the_one_that_the_labels_are_for_is_scored(void **state)
{
    (void)state;
    qp_str model = QP_STR(SCORES OP("a", "Neg", "'scores'") OP("p", "Softmax", "'scores'"));
    conversion result = validate(model, CLASSES, "outputs=a,p");
    assert_task(result, "accuracy", 0.75, 1e-6);
    assert_string_equal(text_at(result, "accuracy/task/output"), "p");
}

static void wrong_labels_are_refused(void **state)
{
    (void)state;
    const struct {
        qp_str labels;
        const char *words;
    } cases[] = {
        { floats_of("7,", classes, 7), "8 validation samples, and the array \"y\" has 7 labels" },
        { floats_of("8,", (float[COUNT]){ [5] = 3 }, COUNT),
          "0 to 2, and the label of sample 5 is 3" },
        { floats_of("8,", (float[COUNT]){ [1] = -1 }, COUNT), "sample 1 is -1" },
        { floats_of("8,", (float[COUNT]){ [1] = 0.5F }, COUNT), "sample 1 is 0.5" },
        { floats_of("8, 3", (float[COUNT * 3]){ [7] = NAN }, QP_LENGTH(rows)), "sample 2 is nan" },
        { floats_of("8, 2", rows, 16), "is 1x3 for each run, and the labels are 8x2" },
        { floats_of("8, 0", rows, 0), "the labels are 8x0" },
    };
    for (size_t i = 0; i < QP_LENGTH(cases); i++)
        assert_error(validate(CLASSIFIER, cases[i].labels, "").error, QP_ERR_INVALID_SAMPLES,
                     cases[i].words);
}

static void labels_in_another_order_get_a_warning(void **state)
{
    (void)state;
    float twice[2 * COUNT * 3], labels[2 * COUNT];
    for (size_t i = 0; i < QP_LENGTH(twice); i++)
        twice[i] = rows[i % QP_LENGTH(rows)];
    for (int shift = 0; shift < 2; shift++) {
        for (size_t i = 0; i < QP_LENGTH(labels); i++)
            labels[i] = fmodf(classes[i % COUNT] + (float)shift, 3);
        qp_str file =
            archive_of("zip", FILES(FILE_OF("x.npy", floats_of("16, 3", twice, QP_LENGTH(twice))),
                                    FILE_OF("y.npy", floats_of("16,", labels, QP_LENGTH(labels)))));
        conversion result =
            try_conversion((job_setup){ CLASSIFIER, ROWS, .options = "", .validation = file });
        assert_int_equal(has_warning(result, "task_at_chance", "only 0% of the labels"), shift);
    }
}

static void labels_that_cannot_be_used_are_told_of(void **state)
{
    (void)state;
    qp_str text = npy_of("|S1", false, "8,", "abcabcbc", COUNT);
    assert_true(has_warning(validate(CLASSIFIER, text, ""), "labels_unused", "holds text"));
    job_setup setup = { CLASSIFIER, labelled("y.npy", CLASSES), .options = "", .validation = ROWS };
    assert_true(has_warning(try_conversion(setup), "labels_unused", "validation samples do not"));
}

static void an_input_named_y_stays_an_input(void **state)
{
    (void)state;
    qp_str model =
        QP_STR(SHAPED_INPUT("x", DIM(3)) SHAPED_INPUT("y", DIM(3)) OP("sum", "Add", "'x', 'y'"));
    qp_str both = archive_of("zip", FILES(FILE_OF("x.npy", ROWS), FILE_OF("y.npy", ROWS)));
    assert_null(member(convert_model(model, both, ""), "accuracy/task"));
    qp_str all = archive_of("zip", FILES(FILE_OF("x.npy", ROWS), FILE_OF("y.npy", ROWS),
                                         FILE_OF("labels.npy", CLASSES)));
    assert_task(try_conversion((job_setup){ model, both, .options = "", .validation = all }),
                "accuracy", 0.75, 1e-6);
    qp_str alone = archive_of("zip", FILES(FILE_OF("y.npy", ROWS)));
    assert_null(member(convert_model(CLASSIFIER, alone, ""), "accuracy/task"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CODEC_TEST(class_indices_and_one_hot_rows_give_the_accuracy),
        CODEC_TEST(a_last_batch_that_is_not_full_counts_each_sample_once),
        CODEC_TEST(one_sigmoid_or_one_logit_is_a_choice_between_two),
        CODEC_TEST(targets_give_the_root_mean_squared_error),
        CODEC_TEST(the_files_figure_is_the_files_own),
        CODEC_TEST(only_held_out_samples_count_and_the_file_stays_the_same),
        CODEC_TEST(samples_sorted_by_class_give_each_class_its_share),
        CODEC_TEST(of_several_outputs_the_one_that_the_labels_are_for_is_scored),
        CODEC_TEST(wrong_labels_are_refused),
        CODEC_TEST(labels_in_another_order_get_a_warning),
        CODEC_TEST(labels_that_cannot_be_used_are_told_of),
        CODEC_TEST(an_input_named_y_stays_an_input),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
