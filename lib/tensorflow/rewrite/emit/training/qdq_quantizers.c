/* Each end of an averaged range is a variable, SCOPE/Min/Variable or SCOPE/Max/Variable. It starts
 * as the empty range, from +inf to -inf, so the first run gives it its value. That holds whether
 * an init op has run or not: a script that predates the rewrite does not know these variables. */
#include "lib/tensorflow/rewrite/emit/training/qdq_quantizers.h"

#include "lib/tensorflow/rewrite/emit/training/assignments.h"

#include <math.h>

typedef struct end {
    const char *name;
    qp_op reduce, widen;
    float empty;
} end;

static const end ends[] = {
    { "Min", QP_OP_MIN, QP_OP_MINIMUM, INFINITY },
    { "Max", QP_OP_MAX, QP_OP_MAXIMUM, -INFINITY },
};

/* A reference to a new variable that initializes itself if nothing else has. This runs outside
 * every cond and loop, and reads no data, so tf.gradients never meets its Switch. */
static qp_tensor build_ready_variable(qp_builder *b, float empty)
{
    qp_tensor initial = qp_build_scalar(b, "Variable/initial_value", empty);
    qp_tensor variable = qp_output(qp_build_variable(b, "Variable", initial).node);
    qp_node *known = qp_build_node(b, "IsInitialized", QP_OP_IS_INITIALIZED, &variable, 1);
    qp_attr_set_type(b->ctx, known, "dtype", QP_FLOAT32);

    qp_tensor unset = qp_build(b, "Switch", QP_OP_REF_SWITCH, variable, qp_output(known));
    qp_tensor set = { unset.node, 1 };
    qp_tensor started = qp_build(b, "Start", QP_OP_ASSIGN, unset, initial);
    qp_tensor ready = qp_build_variadic(b, "Merge", QP_OP_REF_MERGE, QP_INPUTS(started, set));
    return qp_build_entered(b, ready);
}

/* average = old - (old - now) * rate. That is not finite if either range is empty, and then the
 * other one stands: the batch's in the first run, the stored one for a batch of no values. */
static qp_tensor build_average(qp_builder *b, const end *side, qp_tensor old, qp_tensor now,
                               qp_tensor rate)
{
    qp_tensor step = qp_build(b, "Step", QP_OP_MUL, qp_build(b, "Gap", QP_OP_SUB, old, now), rate);
    qp_tensor moved = qp_build(b, "Moved", QP_OP_SUB, old, step);
    qp_tensor usable = qp_build(b, "IsFinite", QP_OP_IS_FINITE, moved);
    qp_tensor either = qp_build(b, "Either", side->widen, old, now);
    return qp_build(b, "Average", QP_OP_SELECT, usable, moved, either);
}

/* Gives both ends, then a control edge on the store of each. The quantizer reads the values and not
 * the variables, which parallel iterations and steps may be changing. */
static void build_averaged_range(qp_builder *b, qp_tensor input, qp_tensor range[4])
{
    qp_tensor values = qp_build_reshape(b, "Values", input, &QP_VECTOR_SHAPE(-1));
    qp_tensor axes = qp_build_ints(b, "ReductionAxes", &QP_VECTOR_SHAPE(0));
    qp_tensor rate = qp_build_scalar(b, "Rate", 1 - (float)b->plan->options->ema_decay);
    for (size_t i = 0; i < QP_LENGTH(ends); i++) {
        const end *side = &ends[i];
        qp_tensor now = qp_build(b, side->name, side->reduce, values, axes);
        qp_builder in =
            qp_builder_in(b, qp_name_in(b->ctx, b->scope, qp_str_of(side->name)), b->neighbor);
        qp_tensor variable = build_ready_variable(&in, side->empty);
        range[i] = build_average(&in, side, variable, now, rate);
        qp_tensor stored = qp_build(&in, "Store", QP_OP_ASSIGN, variable, range[i]);
        range[i + 2] = (qp_tensor){ stored.node, QP_CONTROL };
    }
}

qp_tensor qp_build_qdq(qp_builder *b, qp_quantizer *quantizer, qp_tensor input)
{
    qp_tensor inputs[5] = { input };
    bool fixed = quantizer->range == QP_RANGE_FIXED;
    if (fixed) {
        inputs[1] = qp_build_scalar(b, "InputMin", quantizer->low);
        inputs[2] = qp_build_scalar(b, "InputMax", quantizer->high);
    } else {
        build_averaged_range(b, input, inputs + 1);
    }
    qp_tensor result = qp_build_typed(b, "QuantizeAndDequantizeV2", QP_OP_QDQ_V2, QP_FLOAT32,
                                      inputs, fixed ? 3 : QP_LENGTH(inputs));
    /* Stated even at their defaults, as in the graphs of TensorFlow's own rewriter. */
    qp_attr_set_bool(b->ctx, result.node, "range_given", true);
    qp_attr_set_bool(b->ctx, result.node, "signed_input", quantizer->is_signed);
    qp_attr_set_int(b->ctx, result.node, "num_bits", quantizer->bits);
    quantizer->name = result.node->name;
    return result;
}
