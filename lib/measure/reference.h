/* What the model gave as it was imported, kept to compare quantized models with. It is recorded
 * before any simplification, so that a mistake there shows as an error too. */
#ifndef QP_MEASURE_REFERENCE_H
#define QP_MEASURE_REFERENCE_H

#include "lib/measure/split.h"

/* One output on all the runs. */
typedef struct qp_expected {
    qp_ir_value type; /* its type and shape alone */
    void *data;
    double *energies;     /* by run: the sum of its squares */
    const uint8_t *parts; /* by element: see parts.h; NULL for indices and truth values */
    size_t part_count;
    /* By part: the energy of an average run about the means over the samples. It is 0 for a part
     * that does not vary. */
    double *variations;
    /* If the output holds masks such as -1e9, the least of its other values; else -infinity. What
     * lies below it only has to stay there. */
    float least;
    double chance; /* of indices and truth values: how often two samples differ in an element */
} qp_expected;

typedef struct qp_reference {
    qp_split split;
    const qp_expected *floats;    /* with the model's own quantizers off */
    const qp_expected *simulated; /* with them on; the same array if it has none */
} qp_reference;

/* Runs a pruned model, and returns its outputs. Fails if one of them is NaN or infinite. */
const qp_expected *qp_record_outputs(const qp_ir *ir, const qp_samples *samples,
                                     double progress_share);

static inline const void *qp_expected_at(const qp_expected *expected, size_t run)
{
    return (const char *)expected->data + run * qp_ir_size(&expected->type);
}

/* The value that this one is a mere reshaping of, or else itself. */
const qp_ir_value *qp_behind_aliases(const qp_ir_value *value);

/* An output that is fed back has no task of its own, unless the model has no other kind. */
static inline bool qp_has_task(const qp_ir *ir, size_t output)
{
    return !qp_ir_is_variable_output(ir, output) &&
           (ir->states.count == ir->outputs.count ||
            !QP_ANY(state, ir->states, state->output == output));
}

/* The position of the first of the largest values. */
size_t qp_largest_at(const float *row, size_t count);

#endif
