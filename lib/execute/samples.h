/* The caller's samples, as the inputs of each run of the model. */
#ifndef QP_EXECUTE_SAMPLES_H
#define QP_EXECUTE_SAMPLES_H

#include "lib/execute/arrays.h"
#include "lib/formats/pictures/classes.h"
#include "lib/formats/sample_file.h"
#include "lib/ir/ir.h"

typedef struct qp_picture_input qp_picture_input;

typedef struct qp_sample_input {
    qp_str key, tensor_name;
    qp_dtype dtype;
    qp_shape shape;      /* with open sizes, until it is bound */
    bool may_lack_batch; /* so an array of whole inputs settles an open first size, as any other */

    const qp_array *array;
    size_t length; /* the samples in the array */
    size_t batch;  /* the samples of one run */
    bool is_validation;
    bool moves_channels;              /* the IR takes axis 1 of `shape` last */
    const qp_array *labels;           /* of its file; NULL if that has none */
    const qp_picture_input *pictures; /* in place of the array; may be NULL */
    qp_classes classes;               /* of the file's pictures, in its first input */
    bool is_state;                    /* an output feeds it, so it has no array */
} qp_sample_input;

typedef struct qp_sequence qp_sequence;

/* One batch of one file. */
typedef struct qp_pick {
    const qp_sample_input *inputs;
    size_t batch;
    const qp_sequence *sequence; /* NULL if the model has no state */
} qp_pick;

typedef struct qp_samples {
    QP_VEC(qp_sample_input) inputs; /* in the order of the IR's, less its variables */
    size_t runs;                    /* 0 if there are no samples */
    qp_pick *picks;                 /* for each run */
} qp_samples;

/* Writes one input's data for one run, as the IR holds values of that input's type, or else as
 * floats. A last batch that is not full repeats its samples. */
void qp_samples_fill(const qp_samples *samples, size_t index, size_t run, bool as_floats,
                     void *out);

/* The number of samples in the first runs. */
size_t qp_samples_count(const qp_samples *samples, size_t runs);

/* For messages: "sample 5", a picture's path, or "the batch that starts with sample 4". */
qp_str qp_samples_of_run(qp_ctx *ctx, const qp_samples *samples, size_t run);

#endif
