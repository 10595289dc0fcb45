#include "lib/device/device.h"

qp_device *qp_derive_device(qp_ctx *ctx, const qp_device *base,
                            const qp_kernel_change changes[QP_OPERATOR_COUNT])
{
    qp_kernel *kernels = qp_new_array(ctx, qp_kernel, QP_OPERATOR_COUNT);
    for (size_t i = 0; i < QP_OPERATOR_COUNT; i++) {
        kernels[i] = base->kernels[i];
        kernels[i].types = (kernels[i].types & ~changes[i].lacks) | changes[i].gains;
        kernels[i].rules |= changes[i].rules;
        if (changes[i].most_axes)
            kernels[i].most_axes = changes[i].most_axes;
    }
    qp_device *device = qp_new(ctx, qp_device);
    *device = *base;
    device->kernels = kernels;
    return device;
}

static bool has_wide_or_unsigned(const qp_ir_op *op)
{
    for (size_t slot = 0; slot < op->in_count; slot++)
        if (qp_is_wide_or_unsigned(op->in[slot]->dtype))
            return true;
    return qp_is_wide_or_unsigned(op->out->dtype);
}

bool qp_takes_type(const qp_device *device, const qp_ir_op *op)
{
    const qp_kernel *kernel = qp_kernel_of(device, op);
    const qp_ir_value *x = qp_main_operand(op);
    qp_kernel_type type = qp_kernel_type_of(x);
    if (kernel->rules & QP_GIVES_NO_TRUTH_VALUES && op->out->dtype == QP_BOOL)
        return false;
    if (kernel->rules & QP_TAKES_ALL_INTEGERS)
        return x->dtype != QP_UINT64 && op->out->dtype != QP_UINT64;
    if (type != QP_KERNEL_SMALL_INTEGER)
        return type == QP_KERNEL_FLOAT || kernel->types & type;
    bool is_small = qp_dtype_size(x->dtype) == 1 || x->dtype == QP_INT16;
    uint32_t same_size = x->dtype == QP_INT16 ? QP_KERNEL_INT16 : QP_KERNEL_INT8;
    return qp_ir_has(op, QP_IR_ALIASES) ||
           (is_small && kernel->rules & QP_TAKES_SMALL_INTEGERS && kernel->types & same_size);
}

bool qp_takes_shapes(const qp_device *device, const qp_ir_op *op)
{
    int most = qp_kernel_of(device, op)->most_axes, rank = op->out->shape.rank;
    if (most && rank > most)
        return false;
    for (size_t slot = 0; slot < op->in_count; slot++)
        rank = op->in[slot]->shape.rank > rank ? op->in[slot]->shape.rank : rank;
    return (rank <= device->most_axes || qp_ir_has(op, QP_IR_ALIASES)) &&
           (op->code != QP_IR_CONCAT || op->in_count <= device->most_joined);
}

bool qp_takes_groups(const qp_device *device, const qp_ir_op *layer, int bits, int weight_bits)
{
    return !qp_has_rule(device, layer, QP_GROUPS_IN_INT8_ONLY) || (bits == 8 && weight_bits == 8) ||
           qp_ir_channels(layer->in[0]) == (size_t)layer->in[1]->shape.dims[2];
}

bool qp_takes_int4(const qp_device *device, const qp_ir_op *layer, int bits)
{
    const qp_ir_window *w = &layer->params.window;
    size_t depth = qp_ir_channels(layer->in[0]);
    if (qp_has_rule(device, layer, QP_NO_INT4_AT_ODD_DEPTH) && depth % 2 &&
        (qp_ir_channels(layer->out) > depth || layer->in[0]->shape.dims[0] > 1 ||
         w->dilation[0] > 1 || w->dilation[1] > 1))
        return false;
    return !qp_has_rule(device, layer, QP_NO_INT4 | (bits == 16 ? QP_NO_INT4_WITH_INT16 : 0));
}

bool qp_takes_channel_scales(const qp_device *device, const qp_ir_op *layer, int bits,
                             int weight_bits)
{
    return !qp_has_rule(device, layer, QP_PER_CHANNEL_IN_INT8_ONLY) ||
           (bits == 8 && weight_bits == 8);
}

static bool takes_weights(const qp_device *device, const qp_ir_op *layer)
{
    const qp_ir_weights *w = layer->in[1]->weights;
    int bits = layer->in[0]->dtype == QP_INT16 ? 16 : 8;
    return !w || ((w->bits == 8 || qp_takes_int4(device, layer, bits)) &&
                  qp_takes_groups(device, layer, bits, w->bits) &&
                  (!w->per_channel || qp_ir_channels(layer->out) == 1 ||
                   qp_takes_channel_scales(device, layer, bits, w->bits)));
}

bool qp_runs(const qp_device *device, const qp_ir_op *op)
{
    const qp_kernel *kernel = qp_kernel_of(device, op);
    return kernel->types && qp_takes_type(device, op) && qp_takes_shapes(device, op) &&
           !(kernel->rules & QP_NO_WIDE_OR_UNSIGNED && has_wide_or_unsigned(op)) &&
           (!qp_ir_has(op, QP_IR_IS_LAYER) || takes_weights(device, op));
}

bool qp_fits_npu(const qp_device *device, const qp_ir_op *op)
{
    const qp_npu_kernel *kernel = device->npu ? &device->npu[qp_operator_index(op)] : NULL;
    return kernel && kernel->types && (!kernel->fits || kernel->fits(op));
}

/* An NPU's compiler takes a scalar for a tensor of unknown shape, unless it is a constant. The
 * handle of a variable, and the result of an assignment, are no tensors. */
static bool has_computed_scalar(const qp_ir_op *op)
{
    if (qp_ir_has(op, QP_IR_CONTROLS))
        return false;
    for (size_t slot = 0; slot < op->in_count; slot++)
        if (!op->in[slot]->shape.rank && !op->in[slot]->data)
            return true;
    return !op->out->shape.rank;
}

bool qp_runs_on_npu(const qp_device *device, const qp_ir_op *op)
{
    if (has_computed_scalar(op) || !qp_fits_npu(device, op))
        return false;
    const qp_npu_kernel *kernel = &device->npu[qp_operator_index(op)];
    const qp_ir_value *x = qp_main_operand(op);
    return kernel->types & qp_kernel_type_of(x) ||
           (kernel->takes_plain_int8 && x->dtype == QP_INT8);
}
