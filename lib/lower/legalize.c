#include "lib/lower/legalize.h"

#include "lib/ir/region.h"
#include "lib/ir/rewrite.h"
#include "lib/ir/window.h"
#include "lib/lower/rules/missing_kernels.h"
#include "lib/lower/rules/narrow_inputs.h"
#include "lib/lower/rules/npu.h"
#include "lib/lower/rules/pieces.h"
#include "lib/lower/rules/ranks.h"

/* The reference kernel of SUM ignores the scales, and that of MEAN does not. */
static qp_ir_value *sum_by_mean(qp_ir *ir, qp_ir_op *op)
{
    if (op->out->is_exact)
        return NULL;
    float terms = (float)op->in[0]->count / (float)op->out->count;
    qp_ir_value *mean = qp_ir_reduce(ir, QP_IR_MEAN, op->in[0], op->params.axes);
    mean->given_range =
        (qp_interval){ op->out->given_range.low / terms, op->out->given_range.high / terms };
    return qp_ir_with_number(ir, QP_IR_MUL, mean, terms);
}

/* MUL has integer kernels, and REDUCE_PROD is written only in float. */
static qp_ir_value *product_by_halves(qp_ir *ir, qp_ir_op *op)
{
    return op->in[0]->count ? qp_reduce_by_halves(ir, op) : NULL;
}

/* Each step adds what lies twice as far back as in the step before. */
static qp_ir_value *cumsum_by_shifts(qp_ir *ir, qp_ir_op *op)
{
    qp_ir_value *x = op->in[0];
    int axis = op->params.axis;
    int32_t before[QP_MAX_RANK] = { 0 }, after[QP_MAX_RANK] = { 0 };
    for (int64_t size = x->shape.dims[axis], shift = 1; shift < size; shift *= 2) {
        before[axis] = (int32_t)shift;
        qp_ir_value *earlier = qp_ir_slice_axis(ir, x, axis, 0, size - shift, 1);
        x = qp_ir_binary(ir, QP_IR_ADD, x, qp_ir_pad(ir, earlier, before, after, NULL));
    }
    return x;
}

/* floor(factor * x + offset) */
static qp_ir_value *floor_of(qp_ir *ir, double factor, qp_ir_value *x, double offset)
{
    x = qp_ir_with_number(ir, QP_IR_MUL, x, factor);
    return qp_ir_unary(ir, QP_IR_FLOOR,
                       offset == 0 ? x : qp_ir_with_number(ir, QP_IR_ADD, x, offset));
}

static qp_ir_value *ceiling_by_floor(qp_ir *ir, qp_ir_op *op)
{
    return qp_ir_with_number(ir, QP_IR_MUL, floor_of(ir, -1, op->in[0], 0), -1);
}

/* With ties to even. */
static qp_ir_value *round_by_floors(qp_ir *ir, qp_ir_op *op)
{
    return qp_ir_binary(ir, QP_IR_SUB, floor_of(ir, 0.5, op->in[0], 0.25),
                        floor_of(ir, -0.5, op->in[0], 0.25));
}

static qp_ir_value *keep_operand(qp_ir *ir, qp_ir_op *op)
{
    (void)ir;
    return op->in[0];
}

static qp_ir_value *clamp_integers(qp_ir *ir, qp_ir_op *op)
{
    qp_ir_value *x = qp_ir_with_number(ir, QP_IR_MAXIMUM, op->in[0], op->clamp.low);
    return isfinite(op->clamp.high) ? qp_ir_with_number(ir, QP_IR_MINIMUM, x, op->clamp.high) : x;
}

static qp_ir_value *sign_by_bounds(qp_ir *ir, qp_ir_op *op)
{
    return clamp_integers(ir, &(qp_ir_op){ .in = op->in, .clamp = { -1, 1 } });
}

static qp_ir_value *abs_by_maximum(qp_ir *ir, qp_ir_op *op)
{
    return qp_ir_binary(ir, QP_IR_MAXIMUM, op->in[0],
                        qp_ir_with_number(ir, QP_IR_MUL, op->in[0], -1));
}

/* Quantizing integers clamps them first, and MAXIMUM takes no uint32. */
static qp_ir_value *cast_through_int64(qp_ir *ir, qp_ir_op *op)
{
    return op->in[0]->dtype == QP_UINT32 && qp_ir_is_real(op->out)
               ? qp_ir_cast(ir, qp_ir_cast(ir, op->in[0], QP_INT64), QP_FLOAT32)
               : NULL;
}

/* log(1 + x), plus what that sum has lost of a small x. */
static qp_ir_value *log1p_by_log(qp_ir *ir, qp_ir_op *op)
{
    qp_ir_value *x = op->in[0], *small = qp_ir_with_number(ir, QP_IR_MINIMUM, x, 1);
    qp_ir_value *kept =
        qp_ir_with_number(ir, QP_IR_ADD, qp_ir_with_number(ir, QP_IR_ADD, small, 1), -1);
    qp_ir_value *lost = qp_ir_binary(ir, QP_IR_SUB, small, kept);
    qp_ir_value *rough = qp_ir_unary(ir, QP_IR_LOG, qp_ir_with_number(ir, QP_IR_ADD, x, 1));
    return qp_ir_binary(ir, QP_IR_ADD, rough, lost);
}

/* tanh(x / 2) * (exp(x) + 1), in which nothing cancels. */
static qp_ir_value *expm1_by_tanh(qp_ir *ir, qp_ir_op *op)
{
    qp_ir_value *x = op->in[0];
    qp_ir_value *sum = qp_ir_with_number(ir, QP_IR_ADD, qp_ir_unary(ir, QP_IR_EXP, x), 1);
    qp_ir_value *ratio = qp_ir_unary(ir, QP_IR_TANH, qp_ir_with_number(ir, QP_IR_MUL, x, 0.5));
    return qp_ir_binary(ir, QP_IR_MUL, ratio, sum);
}

/* Where the divisor is zero it computes 0 / 1, so that no tensor holds an infinity. */
static qp_ir_value *divide_or_zero(qp_ir *ir, qp_ir_op *op)
{
    qp_ir_value *is_zero = qp_ir_with_number(ir, QP_IR_EQUAL, op->in[1], 0);
    qp_ir_value *a = qp_ir_select(ir, is_zero, qp_ir_scalar(ir, op->out->dtype, 0), op->in[0]);
    qp_ir_value *b = qp_ir_select(ir, is_zero, qp_ir_scalar(ir, op->out->dtype, 1), op->in[1]);
    return qp_ir_binary(ir, QP_IR_DIV, a, b);
}

/* The runtime's FLOOR_DIV divides in double, and so 1 // 0.1 is 9 and not 10. */
static qp_ir_value *floor_of_quotient(qp_ir *ir, qp_ir_op *op)
{
    return qp_ir_unary(ir, QP_IR_FLOOR, qp_ir_binary(ir, QP_IR_DIV, op->in[0], op->in[1]));
}

/* XNNPACK's MEAN multiplies by the inverse of the count. */
static qp_ir_value *exact_mean(qp_ir *ir, qp_ir_op *op)
{
    if (!op->out->is_exact)
        return NULL;
    return qp_ir_with_number(ir, QP_IR_DIV, qp_ir_reduce(ir, QP_IR_SUM, op->in[0], op->params.axes),
                             (double)op->in[0]->count / (double)op->out->count);
}

/* In int16, CMSIS-NN gives -1 for the softmax of one number. */
static qp_ir_value *softmax_of_one(qp_ir *ir, qp_ir_op *op)
{
    if (qp_ir_channels(op->out) > 1)
        return NULL;
    return qp_ir_broadcast(ir, qp_ir_scalar(ir, QP_FLOAT32, 1), &op->out->shape);
}

/* Writes an op that one of the runtime's kernel sets lacks in terms of others. */
static qp_ir_value *substitute(qp_ir *ir, qp_ir_op *op)
{
    /* For reals, and for integers. */
    static qp_ir_rule *const rules[QP_IR_COUNT][2] = {
        [QP_IR_DIV_OR_ZERO] = { divide_or_zero, NULL },
        [QP_IR_FLOOR_DIV] = { floor_of_quotient, NULL },
        [QP_IR_CLAMP] = { NULL, clamp_integers },
        [QP_IR_ABS] = { NULL, abs_by_maximum },
        [QP_IR_SIGN] = { NULL, sign_by_bounds },
        [QP_IR_EXPM1] = { expm1_by_tanh, NULL },
        [QP_IR_LOG1P] = { log1p_by_log, NULL },
        [QP_IR_CEIL] = { ceiling_by_floor, keep_operand },
        [QP_IR_ROUND] = { round_by_floors, keep_operand },
        [QP_IR_CAST] = { NULL, cast_through_int64 },
        [QP_IR_SUM] = { sum_by_mean, NULL },
        [QP_IR_MEAN] = { exact_mean, NULL },
        [QP_IR_REDUCE_PROD] = { product_by_halves, NULL },
        [QP_IR_SOFTMAX] = { softmax_of_one, NULL },
        [QP_IR_CUMSUM] = { cumsum_by_shifts, cumsum_by_shifts },
    };
    qp_ir_rule *rule = rules[op->code][!qp_ir_is_real(op->in[0])];
    return rule ? rule(ir, op) : NULL;
}

static const qp_kernel *kernel_of(const qp_ir *ir, const qp_ir_op *op)
{
    return qp_kernel_of(ir->rule_data, op);
}

/* A selection counts too, since a table makes its comparison needless. */
static bool needs_table(const qp_ir *ir, const qp_ir_op *op)
{
    return op->code == QP_IR_SELECT ||
           (qp_ir_is_real(op->out) && !(kernel_of(ir, op)->types & QP_KERNEL_INT8));
}

/* Turns the elementwise ops that end in this one into a QP_IR_FUNCTION, if one of them needs a
 * table. It takes in as many as it can, since a table rounds only once. */
static qp_ir_value *make_function(qp_ir *ir, qp_ir_op *op)
{
    qp_ir_step steps[QP_IR_MOST_STEPS];
    qp_region region = { 0 }, largest = { 0 };
    while (qp_region_grow(&region, op) && !region.varying && qp_region_steps(&region, 0, steps))
        largest = region;
    bool is_needed = false;
    for (size_t i = 0; i < largest.count; i++)
        is_needed |= needs_table(ir, largest.ops[i]);
    if (!is_needed)
        return NULL;
    qp_ir_draft draft = { QP_IR_FUNCTION, QP_IR_IN(largest.input) };
    size_t count = draft.params.function.count = qp_region_steps(&largest, 0, steps);
    draft.params.function.steps = qp_duplicate(ir->ctx, steps, count * sizeof *steps);
    qp_region_take_provenance(ir, &largest);
    return qp_ir_reshape(ir, qp_ir_add(ir, &draft), &op->out->shape);
}

/* The operators know only SAME and VALID, so any other padding becomes an op of its own. */
static qp_ir_value *separate_padding(qp_ir *ir, qp_ir_op *op)
{
    qp_ir_window *w = &op->params.window;
    bool cannot_pad =
        kernel_of(ir, op)->rules & QP_PADS_WRONGLY ||
        (qp_ir_has(op, QP_IR_HAS_WINDOW) && !qp_ir_is_padded_same(w, &op->in[0]->shape)) ||
        (qp_ir_has(op, QP_IR_IS_LAYER) && qp_fits_npu_only_unpadded(ir->rule_data, op));
    if (!cannot_pad || qp_ir_is_unpadded(w))
        return NULL;
    qp_ir_set_operand(ir, op, 0,
                      qp_ir_pad(ir, op->in[0], (int32_t[]){ 0, w->before[0], w->before[1], 0 },
                                (int32_t[]){ 0, w->after[0], w->after[1], 0 }, NULL));
    w->before[0] = w->before[1] = w->after[0] = w->after[1] = 0;
    return NULL;
}

/* With SAME padding, XNNPACK misplaces the windows along a side whose end they do not reach. */
static qp_ir_value *drop_unread_edges(qp_ir *ir, qp_ir_op *op)
{
    const qp_ir_window *w = &op->params.window;
    if (!qp_ir_has(op, QP_IR_HAS_WINDOW) || qp_ir_is_unpadded(w))
        return NULL;
    qp_ir_value *x = op->in[0];
    for (int side = 0; side < 2; side++) {
        int64_t reached =
            (op->out->shape.dims[side + 1] - 1) * w->stride[side] + qp_ir_window_reach(w, side);
        if (reached < x->shape.dims[side + 1])
            x = qp_ir_slice_axis(ir, x, side + 1, 0, reached, 1);
    }
    qp_ir_set_operand(ir, op, 0, x);
    return NULL;
}

/* A transposed convolution of any other size is computed whole, and then cropped. */
static qp_ir_value *crop_separately(qp_ir *ir, qp_ir_op *op)
{
    if (!qp_has_rule(ir->rule_data, op, QP_CROPS_WRONGLY))
        return NULL;
    qp_ir_draft draft = qp_ir_draft_of(op);
    const qp_ir_window *w = &op->params.window;
    const int64_t *from = op->in[0]->shape.dims, *to = op->out->shape.dims;
    bool is_same = qp_ir_is_padded_same(w, &op->out->shape), is_valid = qp_ir_is_unpadded(w);
    int32_t none[4] = { 0 }, added[4] = { 0 };
    for (int side = 0, axis = 1; side < 2; side++, axis++) {
        int64_t stride = w->stride[side];
        int64_t whole = from[axis] * stride + (w->size[side] > stride ? w->size[side] - stride : 0);
        is_same &= to[axis] == from[axis] * stride;
        is_valid &= to[axis] == whole;
        added[axis] = w->before[side] + to[axis] > whole;
        draft.shape.dims[axis] = whole + added[axis] * stride;
        draft.params.window.before[side] = draft.params.window.after[side] = 0;
    }
    if (is_same || is_valid)
        return NULL;
    draft.in = (qp_ir_value *[]){ qp_ir_pad(ir, op->in[0], none, added, NULL), op->in[1],
                                  op->in[op->in_count - 1] };
    qp_ir_value *y = qp_ir_slice_axis(ir, qp_ir_add(ir, &draft), 1, w->before[0], to[1], 1);
    return qp_ir_slice_axis(ir, y, 2, w->before[1], to[2], 1);
}

/* Integers and truth values of a type that the operator lacks are computed as int32 or int64. If
 * int32 must stand in for a wider type, a sample whose values do not fit is refused. */
static qp_ir_value *change_integer_type(qp_ir *ir, qp_ir_op *op)
{
    const qp_kernel *kernel = kernel_of(ir, op);
    if (kernel->rules & QP_TAKES_ALL_INTEGERS || qp_takes_type(ir->rule_data, op) ||
        !(kernel->types & QP_KERNEL_INT32))
        return NULL;
    qp_dtype from = qp_main_operand(op)->dtype;
    bool exceeds_int32 = qp_dtype_size(from) >= 4;
    qp_dtype to = exceeds_int32 && kernel->types & QP_KERNEL_INT64 ? QP_INT64 : QP_INT32;
    qp_ir_params check = { 0 };
    check.must_fit = exceeds_int32 && to == QP_INT32;

    qp_ir_draft draft = qp_ir_draft_of(op);
    qp_ir_value **in = qp_new_array(ir->ctx, qp_ir_value *, op->in_count);
    for (size_t slot = 0; slot < op->in_count; slot++) {
        qp_ir_draft cast = { QP_IR_CAST, QP_IR_IN(op->in[slot]), check, to };
        in[slot] = op->in[slot]->dtype == from ? qp_ir_add(ir, &cast) : op->in[slot];
    }
    draft.in = in;
    draft.dtype = draft.dtype == from ? to : draft.dtype;
    draft.params = qp_ir_has(op, QP_IR_IS_ELEMENTWISE) ? check : draft.params;
    return qp_ir_cast(ir, qp_ir_add_instead(ir, op, &draft), op->out->dtype);
}

static bool is_legal(const qp_device *device, const qp_ir_op *op)
{
    const qp_kernel *kernel = qp_kernel_of(device, op);
    return (kernel->types || kernel->rules & QP_COMPOSED) && qp_takes_type(device, op) &&
           qp_takes_shapes(device, op);
}

static qp_illegal_ops find_ops_without(const qp_ir *ir, const qp_device *device,
                                       bool (*holds)(const qp_device *, const qp_ir_op *))
{
    qp_illegal_ops found = { 0 };
    qp_ir_graphs graphs = qp_ir_all_graphs(ir);
    QP_EACH (graph, graphs)
        QP_EACH (op, (*graph)->ops)
            if (!holds(device, *op))
                qp_push(ir->ctx, &found, *op);
    return found;
}

qp_illegal_ops qp_legalize(qp_ir *ir, const qp_device *device)
{
    ir->rule_data = device;
    qp_ir_rewrite(ir, substitute);
    qp_compose_missing_kernels(ir);
    if (device->npu)
        qp_ir_rewrite(ir, qp_keep_on_npu);
    qp_ir_rewrite(ir, make_function);
    qp_ir_rewrite(ir, separate_padding);
    if (device->npu)
        qp_ir_rewrite(ir, qp_pad_by_joining);
    qp_ir_rewrite(ir, drop_unread_edges);
    qp_ir_rewrite(ir, crop_separately);
    qp_ir_rewrite(ir, change_integer_type);
    if (device->kernels[QP_IR_CAST].rules & QP_NO_WIDE_OR_UNSIGNED)
        qp_narrow_all_integers(ir);
    else
        qp_narrow_inputs(ir);
    qp_compose_missing_kernels(ir);
    qp_ir_rewrite(ir, qp_merge_axes);
    qp_ir_rewrite(ir, qp_ir_join_reshapes);
    qp_ir_rewrite(ir, qp_join_in_batches);
    qp_check_table_count(ir->ctx, qp_least_table_count(ir));
    return find_ops_without(ir, device, is_legal);
}

qp_illegal_ops qp_find_unrunnable_ops(const qp_ir *file, const qp_device *device)
{
    return find_ops_without(file, device, qp_runs);
}
