#include "lib/ir/build.h"

#include <inttypes.h>

/* The slot of ir->earlier_results for this op. Two ops are equal if all but their provenance is;
 * small constants are compared by their content. */
static void **earlier_result(qp_ir *ir, const qp_ir_op *op, const qp_ir_type *type)
{
    enum { SMALL = 64 };
    qp_buffer key = { 0 };
#define ADD_BYTES(pointer, size)                                                                   \
    qp_buffer_add(ir->ctx, &key, (qp_str){ (const char *)(pointer), size })
    qp_reserve(ir->ctx, &key, sizeof op->params + (size_t)2 * SMALL);
    int32_t head[] = { (int32_t)op->code, (int32_t)type->dtype, type->shape.rank };
    ADD_BYTES(head, sizeof head);
    ADD_BYTES(type->shape.dims, (size_t)type->shape.rank * sizeof *type->shape.dims);
    ADD_BYTES(&op->params, sizeof op->params);
    ADD_BYTES(&op->clamp, sizeof op->clamp);
    for (size_t i = 0; i < op->in_count; i++) {
        const qp_ir_value *x = op->in[i];
        bool by_content =
            x->data && x->shape.rank <= 1 && qp_ir_size(x) <= SMALL && !x->trained_bits;
        uint32_t tag[] = { by_content ? (uint32_t)x->count : x->id,
                           by_content ? 2 * x->dtype + (uint32_t)x->shape.rank : 0 };
        ADD_BYTES(tag, sizeof tag);
        ADD_BYTES(x->data, by_content ? qp_ir_size(x) : 0);
    }
#undef ADD_BYTES
    return qp_map_slot(ir->ctx, ir->earlier_results, qp_buffer_str(&key));
}

/* Runs an op whose operands are all constants, so that its result is a constant too. */
static void compute(qp_ir *ir, const qp_ir_op *op)
{
    qp_ir_value *x = op->in[0], *result = op->out;
    const qp_ir_info *info = qp_ir_info_of(op);
    /* Trained weights stay marked through a reshape, a slice or the factor of a batch norm. */
    if (result->count <= x->count && qp_ir_has(op, QP_IR_COPIES | QP_IR_COMMUTES))
        result->trained_bits = x->trained_bits;
    if (qp_ir_has(op, QP_IR_COPIES) && !qp_ir_has(op, QP_IR_IS_ELEMENTWISE))
        result->name = x->name;
    if (qp_ir_has(op, QP_IR_ALIASES)) {
        result->data = x->data;
        x->owns_data = false;
        return;
    }
    QP_VEC(void *) results = { 0 };
    QP_EACH_RESULT (each, op) {
        qp_ir_allocate(ir, each);
        qp_push(ir->ctx, &results, each->data);
    }
    qp_ir_prepared prepared = { 0 };
    if (info->prepare)
        info->prepare(ir, op, &prepared);
    qp_ir_call call = { .op = op,
                        .in = qp_new_array(ir->ctx, const void *, op->in_count),
                        .out = result->data,
                        .clamp = op->clamp,
                        .prepared = &prepared,
                        .scratch = qp_alloc_raw(ir->ctx, prepared.scratch_size),
                        .simd = ir->simd,
                        .ctx = ir->ctx,
                        .further_out = results.items + 1 };
    for (size_t i = 0; i < op->in_count; i++)
        call.in[i] = op->in[i]->data;
    if (result->count)
        info->run(&call);
    qp_release(ir->ctx, call.scratch, prepared.scratch_size);
    qp_release(ir->ctx, prepared.packed, prepared.packed_size);
    if (result->count > 4096)
        qp_poll(ir->ctx);
    if (call.fault)
        qp_ir_refuse(ir, qp_format(ir->ctx, "it %s", call.fault).data);
}

/* An op is in a loop if an operand is, unless it reads what the loop has left. */
static uint32_t steps_of(const qp_ir_op *op)
{
    if (op->code == QP_IR_LOOP)
        return (uint32_t)qp_ir_get(op->in[0], op->in[0]->data, 0);
    for (size_t i = 0; op->code != QP_IR_AFTER_LOOP && i < op->in_count; i++)
        if (op->in[i]->producer && op->in[i]->producer->steps)
            return op->in[i]->producer->steps;
    return 0;
}

static void append(qp_ir *ir, const qp_ir_op *draft)
{
    uint64_t limit = ir->ctx->limits[QP_LIMIT_NODES];
    if (ir->ops.count >= limit)
        qp_fail(ir->ctx, QP_ERR_LIMIT_EXCEEDED,
                "with its loops unrolled, the model passes the limit of %" PRIu64 " nodes", limit);
    qp_ir_op *op = qp_clone(ir->ctx, *draft);
    op->id = (uint32_t)ir->ops.count;
    op->in = qp_new_array(ir->ctx, qp_ir_value *, op->in_count + 1); /* with room for a bias */
    for (size_t i = 0; i < op->in_count; i++) {
        op->in[i] = draft->in[i];
        op->in[i]->readers++;
    }
    op->steps = steps_of(op);
    op->provenance = ir->provenance;
    op->provenance.is_layer &= qp_ir_multiply_adds(op) > 0;
    QP_EACH_RESULT (result, op)
        result->producer = op;
    qp_push(ir->ctx, &ir->ops, op);
}

qp_ir_value *qp_ir_add(qp_ir *ir, const qp_ir_draft *draft)
{
    qp_ir_op op = { .code = draft->code,
                    .in = (qp_ir_value **)draft->in,
                    .in_count = draft->in_count,
                    .params = draft->params,
                    .clamp = draft->clamp ? *draft->clamp : QP_UNBOUNDED };
    qp_ir_type type = { draft->dtype ? draft->dtype : draft->in[0]->dtype, draft->shape, NULL };
    qp_ir_info_of(&op)->shape(ir, &op, &type);
    bool is_constant = (size_t)qp_shape_count(&type.shape) <= ir->largest_computed &&
                       !qp_ir_has(&op, QP_IR_CONTROLS);
    for (size_t i = 0; i < op.in_count; i++)
        is_constant &= op.in[i]->data != NULL;
    void **slot = ir->earlier_results && (is_constant ? !type.next : ir->merges_ops)
                      ? earlier_result(ir, &op, &type)
                      : NULL;
    qp_ir_value *earlier = slot ? *slot : NULL;
    if (earlier && (earlier->data || !is_constant))
        return earlier;

    size_t elements = 0;
    qp_ir_value **link = &op.out;
    for (const qp_ir_type *each = &type; each; each = each->next, link = &(*link)->next_result) {
        *link = qp_ir_new_value(ir, each->dtype, &each->shape);
        elements += (*link)->count;
    }
    op.out->quantization = draft->quantization;
    if (is_constant)
        compute(ir, &op);
    else if (elements)
        append(ir, &op);
    else
        QP_EACH_RESULT (result, &op)
            qp_ir_allocate(ir, result);
    if (slot)
        *slot = op.out;
    return op.out;
}

qp_ir_draft qp_ir_draft_of(const qp_ir_op *op)
{
    return (qp_ir_draft){ op->code,       op->in,         op->in_count,          op->params,
                          op->out->dtype, op->out->shape, op->out->quantization, &op->clamp };
}

qp_ir_value *qp_ir_unary(qp_ir *ir, qp_ir_code code, qp_ir_value *x)
{
    return qp_ir_add(ir, &(qp_ir_draft){ code, QP_IR_IN(x) });
}

qp_ir_value *qp_ir_binary(qp_ir *ir, qp_ir_code code, qp_ir_value *a, qp_ir_value *b)
{
    /* A constant comes second, so that passes look in one place. */
    bool swaps = (qp_ir_table[code].traits & QP_IR_COMMUTES) && a->data && !b->data;
    return qp_ir_add(ir, &(qp_ir_draft){ code, QP_IR_IN(swaps ? b : a, swaps ? a : b) });
}

qp_ir_value *qp_ir_with_number(qp_ir *ir, qp_ir_code code, qp_ir_value *a, double b)
{
    return qp_ir_binary(ir, code, a, qp_ir_scalar(ir, a->dtype, b));
}

qp_ir_value *qp_ir_select(qp_ir *ir, qp_ir_value *condition, qp_ir_value *a, qp_ir_value *b)
{
    return qp_ir_add(ir, &(qp_ir_draft){ QP_IR_SELECT, QP_IR_IN(condition, a, b) });
}

/* A CLAMP has the bounds of one of the runtime's fused activations, or none. */
qp_ir_value *qp_ir_clamp(qp_ir *ir, qp_ir_value *x, qp_interval bounds)
{
    static const qp_interval fused[] = {
        { -INFINITY, INFINITY }, { 0, INFINITY }, { 0, 6 }, { -1, 1 }
    };
    bool is_fused = false;
    for (size_t i = 0; i < QP_LENGTH(fused); i++)
        is_fused |= qp_interval_equal(bounds, fused[i]);
    if (!is_fused) {
        x = qp_ir_with_number(ir, QP_IR_MAXIMUM, x, bounds.low);
        return qp_ir_with_number(ir, QP_IR_MINIMUM, x, bounds.high);
    }
    return qp_ir_add(ir, &(qp_ir_draft){ QP_IR_CLAMP, QP_IR_IN(x), .clamp = &bounds });
}

qp_ir_value *qp_ir_cast(qp_ir *ir, qp_ir_value *x, qp_dtype dtype)
{
    dtype = qp_dtype_is_float(dtype) ? QP_FLOAT32 : dtype;
    qp_ir_require(ir, qp_dtype_size(dtype), "it casts to a type that quantd cannot compute with");
    if (dtype == x->dtype)
        return x;
    return qp_ir_add(ir, &(qp_ir_draft){ QP_IR_CAST, QP_IR_IN(x), .dtype = dtype });
}

qp_ir_value *qp_ir_reduce(qp_ir *ir, qp_ir_code code, qp_ir_value *x, uint32_t axes)
{
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (x->shape.dims[axis] == 1)
            axes &= ~(1U << axis);
    qp_ir_draft draft = { code, QP_IR_IN(x) };
    draft.params.axes = axes;
    return axes ? qp_ir_add(ir, &draft) : x;
}

/* Moving elements */

static qp_ir_value *move(qp_ir *ir, qp_ir_code code, qp_ir_value *x, const qp_ir_params *params,
                         const qp_shape *shape)
{
    return qp_ir_add(ir, &(qp_ir_draft){ code, QP_IR_IN(x), .params = *params, .shape = *shape,
                                         .quantization = x->quantization });
}

qp_ir_value *qp_ir_reshape(qp_ir *ir, qp_ir_value *x, const qp_shape *shape)
{
    if (!qp_shapes_equal(&x->shape, shape) && qp_ir_made_by(x, QP_IR_RESHAPE))
        x = x->producer->in[0];
    return qp_shapes_equal(&x->shape, shape)
               ? x
               : move(ir, QP_IR_RESHAPE, x, &(qp_ir_params){ 0 }, shape);
}

/* Two transposes in a row become one, and one that only moves axes of size 1 is a reshape. */
qp_ir_value *qp_ir_transpose(qp_ir *ir, qp_ir_value *x, const int32_t *order)
{
    qp_ir_op op = { .in = &x };
    qp_ir_type type;
    memcpy(op.params.order, order, (size_t)x->shape.rank * sizeof *order);
    qp_ir_table[QP_IR_TRANSPOSE].shape(ir, &op, &type);
    const qp_ir_op *earlier = qp_ir_made_by(x, QP_IR_TRANSPOSE);
    x = earlier ? earlier->in[0] : x;

    int32_t last = -1;
    bool keeps_order = true;
    for (int axis = 0; axis < x->shape.rank; axis++) {
        int32_t *from = &op.params.order[axis];
        *from = earlier ? earlier->params.order[*from] : *from;
        if (x->shape.dims[*from] == 1)
            continue;
        keeps_order &= *from > last;
        last = *from;
    }
    return keeps_order ? qp_ir_reshape(ir, x, &type.shape)
                       : move(ir, QP_IR_TRANSPOSE, x, &op.params, &type.shape);
}

qp_ir_value *qp_ir_broadcast(qp_ir *ir, qp_ir_value *x, const qp_shape *shape)
{
    qp_ir_table[QP_IR_BROADCAST].shape(ir, &(qp_ir_op){ .in = &x },
                                       &(qp_ir_type){ x->dtype, *shape, NULL });
    return qp_shape_count(shape) == (int64_t)x->count
               ? qp_ir_reshape(ir, x, shape)
               : move(ir, QP_IR_BROADCAST, x, &(qp_ir_params){ 0 }, shape);
}

/* The operand of a concat that holds all of a slice along its axis, and where the slice starts in
 * it; NULL if there is none. That operand is rounded for its own range alone. */
static qp_ir_value *find_part(const qp_ir_value *x, int axis, int64_t *start, int64_t size)
{
    const qp_ir_op *concat = qp_ir_made_by(x, QP_IR_CONCAT);
    int64_t first = *start;
    for (size_t i = 0; concat && concat->params.axis == axis && i < concat->in_count; i++) {
        if (first >= 0 && size > 0 && size <= concat->in[i]->shape.dims[axis] - first) {
            *start = first;
            return concat->in[i];
        }
        first -= concat->in[i]->shape.dims[axis];
    }
    return NULL;
}

qp_ir_value *qp_ir_slice_axis(qp_ir *ir, qp_ir_value *x, int axis, int64_t start, int64_t size,
                              int64_t stride)
{
    stride = size > 1 ? stride : 1;
    qp_ir_require(ir,
                  start >= 0 && start <= INT32_MAX && stride <= INT32_MAX && stride >= -INT32_MAX,
                  "its slice reaches outside its operand");
    for (qp_ir_value *part; stride == 1 && (part = find_part(x, axis, &start, size));)
        x = part;
    if (start == 0 && stride == 1 && size == x->shape.dims[axis])
        return x;

    qp_ir_params params = { 0 };
    qp_shape shape = x->shape;
    for (int i = 0; i < shape.rank; i++)
        params.slice.stride[i] = 1;
    /* A slice of a slice along another axis becomes one op. */
    const qp_ir_op *earlier = qp_ir_made_by(x, QP_IR_SLICE);
    if (earlier && earlier->in[0]->shape.dims[axis] == shape.dims[axis] &&
        earlier->params.slice.stride[axis] == 1) {
        params = earlier->params;
        x = earlier->in[0];
    }
    params.slice.start[axis] = (int32_t)start;
    params.slice.stride[axis] = (int32_t)stride;
    shape.dims[axis] = size;
    return move(ir, QP_IR_SLICE, x, &params, &shape);
}

qp_ir_value *qp_ir_concat(qp_ir *ir, qp_ir_values parts, int axis)
{
    qp_ir_values filled = { 0 };
    QP_EACH (part, parts)
        if ((*part)->count)
            qp_push(ir->ctx, &filled, *part);
    parts = filled.count ? filled : parts;
    qp_ir_require(ir, parts.count && axis < parts.items[0]->shape.rank, "it has nothing to join");
    qp_ir_draft draft = { QP_IR_CONCAT, parts.items, parts.count,
                          .quantization = parts.items[0]->quantization };
    draft.params.axis = axis;
    return parts.count == 1 ? parts.items[0] : qp_ir_add(ir, &draft);
}

qp_ir_value *qp_ir_pad(qp_ir *ir, qp_ir_value *x, const int32_t *before, const int32_t *after,
                       qp_ir_value *fill)
{
    double number;
    qp_ir_draft draft = { QP_IR_PAD, QP_IR_IN(x, fill), .shape = x->shape,
                          .quantization = x->quantization };
    draft.in_count -= !fill || (qp_ir_is_scalar(fill, &number) && number == 0);
    bool pads = false;
    for (int axis = 0; axis < x->shape.rank; axis++) {
        draft.params.pad.before[axis] = before[axis];
        draft.shape.dims[axis] += (int64_t)before[axis] + after[axis];
        pads |= before[axis] || after[axis];
    }
    return pads ? qp_ir_add(ir, &draft) : x;
}

qp_ir_value *qp_ir_insert_axis(qp_ir *ir, qp_ir_value *x, int axis)
{
    qp_shape shape = QP_SCALAR_SHAPE;
    qp_ir_append_axes(ir, &shape, &x->shape, 0, axis);
    qp_ir_append_axis(ir, &shape, 1);
    qp_ir_append_axes(ir, &shape, &x->shape, axis, x->shape.rank);
    return qp_ir_reshape(ir, x, &shape);
}

qp_ir_value *qp_ir_remove_axes(qp_ir *ir, qp_ir_value *x, uint32_t axes)
{
    qp_shape shape = QP_SCALAR_SHAPE;
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (!(axes >> axis & 1))
            shape.dims[shape.rank++] = x->shape.dims[axis];
    return qp_ir_reshape(ir, x, &shape);
}
