#include "lib/simplify/layers.h"

#include "lib/ir/window.h"
#include "lib/simplify/arithmetic.h"
#include "lib/simplify/layout.h"

static bool is_convolution(const qp_ir_op *op)
{
    return op && qp_ir_has(op, QP_IR_IS_LAYER) && qp_ir_has(op, QP_IR_HAS_WINDOW);
}

qp_ir_value *qp_restore_dilation(qp_ir *ir, qp_ir_op *op)
{
    const qp_ir_op *conv = op->code == QP_IR_BATCH_TO_SPACE ? op->in[0]->producer : NULL;
    const qp_ir_op *split =
        is_convolution(conv) ? qp_ir_made_by(conv->in[0], QP_IR_SPACE_TO_BATCH) : NULL;
    if (!split || !qp_ir_is_unpadded(&conv->params.window))
        return NULL;
    qp_ir_draft draft = qp_ir_draft_of(conv);
    qp_ir_window *w = &draft.params.window;
    const qp_ir_window *pads = &split->params.window, *crops = &op->params.window;
    for (int side = 0; side < 2; side++) {
        w->before[side] = pads->before[side] - crops->before[side];
        w->after[side] = pads->after[side] - crops->after[side];
        if (w->stride[side] != 1 || w->dilation[side] != 1 || w->before[side] < 0 ||
            w->after[side] < 0 || pads->size[side] != crops->size[side])
            return NULL;
        w->dilation[side] = pads->size[side];
    }
    draft.in = (qp_ir_value *[]){ split->in[0], conv->in[1] };
    ir->provenance = conv->provenance;
    return qp_ir_add(ir, &draft);
}

static void absorb_padding(qp_ir *ir, qp_ir_op *conv)
{
    const qp_ir_op *pad = qp_ir_made_by(conv->in[0], QP_IR_PAD);
    if (!pad || pad->in_count > 1)
        return;
    qp_ir_value *x = pad->in[0];
    const int64_t *from = x->shape.dims, *to = pad->out->shape.dims;
    qp_ir_window w = conv->params.window;
    if (from[0] != to[0] || from[3] != to[3] || !x->count || !qp_ir_is_unpadded(&w))
        return;
    for (int side = 0; side < 2; side++) {
        w.before[side] = pad->params.pad.before[side + 1];
        w.after[side] = (int32_t)(to[side + 1] - from[side + 1]) - w.before[side];
    }
    if (!qp_ir_is_padded_same(&w, &x->shape))
        return;
    conv->params.window = w;
    qp_ir_merge_provenance(ir, conv, pad);
    qp_ir_set_operand(ir, conv, 0, x);
}

/* The weights keep their name, which the report shows. */
static void scale_weights(qp_ir *ir, qp_ir_op *layer, qp_ir_value *factor)
{
    qp_ir_value *scaled = qp_ir_binary(ir, QP_IR_MUL, layer->in[1], factor);
    scaled->name = layer->in[1]->name;
    qp_ir_set_operand(ir, layer, 1, scaled);
}

qp_ir_value *qp_absorb_factor(qp_ir *ir, qp_ir_op *layer)
{
    const qp_ir_op *product = qp_made_with_constant(layer->in[0], QP_IR_MUL);
    if (!qp_ir_has(layer, QP_IR_IS_LAYER) || !product || product->in[1]->shape.rank > 0 ||
        layer->out->is_exact)
        return NULL;
    qp_ir_merge_provenance(ir, layer, product);
    scale_weights(ir, layer, product->in[1]);
    qp_ir_set_operand(ir, layer, 0, product->in[0]);
    return NULL;
}

/* Whether it is x + c or x * c on real numbers, keeps the shape of x, and may be folded. */
static bool applies_constant(const qp_ir_op *op, qp_ir_code code)
{
    return op->code == code && op->in[1]->data && qp_ir_is_real(op->out) && !op->out->is_exact &&
           qp_shapes_equal(&op->in[0]->shape, &op->out->shape);
}

qp_ir_value *qp_fold_into_layer(qp_ir *ir, qp_ir_op *op)
{
    if (is_convolution(op))
        absorb_padding(ir, op);

    bool scales = applies_constant(op, QP_IR_MUL);
    qp_ir_op *layer = scales || applies_constant(op, QP_IR_ADD) ? op->in[0]->producer : NULL;
    if (!layer || !qp_ir_has(layer, QP_IR_IS_LAYER) || layer->out->readers > 1)
        return NULL;
    qp_ir_value *constant =
        qp_constant_by_channel(ir, op->in[1], &op->out->shape, qp_ir_channels(op->out));
    /* A mask's very low values would take all the range of a bias. */
    if (!constant || (!scales && ir->simd->extremes(constant->data, constant->count).low < -1e8F))
        return NULL;
    if (scales)
        scale_weights(ir, layer, constant);
    if (layer->in_count > 2)
        qp_ir_set_operand(ir, layer, 2, qp_ir_binary(ir, op->code, layer->in[2], constant));
    else if (!scales)
        qp_ir_set_operand(ir, layer, 2, constant);
    layer->provenance.has_batch_norm |= scales && op->in[1]->count > 1;
    layer->out->given_range = QP_EMPTY_INTERVAL;
    qp_ir_merge_provenance(ir, layer, op);
    return layer->out;
}

qp_ir_value *qp_scale_channels_by_layer(qp_ir *ir, qp_ir_op *op)
{
    /* The built-in depthwise kernels never return if one pixel overflows their buffer of sums. */
    enum { MOST_CHANNELS = 2048 };
    int64_t channels = (int64_t)qp_ir_channels(op->out);
    if (!applies_constant(op, QP_IR_MUL) || channels == 1 || channels > MOST_CHANNELS ||
        op->in[1]->count != (size_t)channels || qp_ir_channels(op->in[1]) != (size_t)channels)
        return NULL;
    qp_ir_value *x = op->in[0];
    if (x->shape.rank != 4)
        x = qp_ir_reshape(ir, x, QP_SHAPE(1, 1, (int64_t)x->count / channels, channels));
    qp_ir_draft draft = { QP_IR_DEPTHWISE,
                          QP_IR_IN(x, qp_ir_reshape(ir, op->in[1], QP_SHAPE(1, 1, 1, channels))) };
    draft.params.window = (qp_ir_window){ { 1, 1 }, { 1, 1 }, { 1, 1 }, { 0 }, { 0 } };
    qp_ir_value *y = qp_ir_add(ir, &draft);
    y->given_range = op->out->given_range;
    return qp_ir_reshape(ir, y, &op->out->shape);
}
