/* Reads labels as the answers that one output of the model should give, and scores that output. */
#ifndef QP_MEASURE_LABELS_H
#define QP_MEASURE_LABELS_H

#include "lib/measure/reference.h"

typedef enum qp_label_kind {
    QP_CLASS_INDICES, /* the largest score should be at this index */
    QP_CLASS_ROWS,    /* the output's class should be that of the row's largest label */
    QP_WHOLE_NUMBERS, /* an output of integers should equal them */
    QP_TRUTH_VALUES,  /* the output should pass a threshold where they are 1 */
    QP_TARGETS,       /* of a regression */
} qp_label_kind;

/* An array of the output's or the labels' values for one sample, with an axis of classes. */
typedef struct qp_class_axis {
    size_t classes, stride; /* the second is from one class to the next */
} qp_class_axis;

typedef struct qp_labelling {
    const qp_array *labels;
    qp_label_kind kind;
    size_t count, per_run; /* of labelled samples */
    size_t answers;        /* that are scored in each sample */
    qp_class_axis in_output, in_labels;
    double threshold;
    qp_str problem; /* why the labels do not suit the output; empty if they do */
} qp_labelling;

/* For the labels of the file that `input` is bound to. `expected` holds `runs` of the output. Fails
 * with invalid_samples unless there is a label for each sample. */
qp_labelling qp_label_output(qp_ctx *ctx, const qp_sample_input *input, const qp_ir_port *output,
                             const qp_expected *expected, size_t runs);

typedef struct qp_score {
    double sum; /* of right answers, or of squared errors */
    size_t count;
} qp_score;

/* `data` is the output on this batch of the file, in float or quantized. Any thread may call it. */
qp_score qp_score_run(const qp_labelling *labelling, size_t batch, const qp_ir_value *output,
                      const void *data);

#endif
