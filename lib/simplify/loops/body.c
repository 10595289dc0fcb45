#include "lib/simplify/loops/body.h"

#include "lib/simplify/loops/recurrence.h"

enum { MOST_SERIES = 256 };

qp_body qp_body_open(qp_ir *ir, size_t steps)
{
    return (qp_body){ ir, steps,
                      .step =
                          qp_ir_unary(ir, QP_IR_LOOP, qp_ir_scalar(ir, QP_INT32, (double)steps)) };
}

qp_ir_value *qp_body_link(const qp_body *body, qp_ir_code code, qp_ir_value *x, qp_ir_value *with)
{
    if (x->producer)
        body->ir->provenance = x->producer->provenance;
    qp_ir_value *result = qp_ir_binary(body->ir, code, x, with);
    result->name = x->name;
    return result;
}

static void take_given_ranges(const qp_body *body, qp_ir_value *value, qp_ir_value *const *series)
{
    for (size_t step = 0; step < body->steps; step++)
        value->given_range = qp_interval_union(value->given_range, series[step]->given_range);
}

qp_ir_value *qp_body_add(const qp_body *body, const qp_ir_op *model, qp_ir_value **in,
                         qp_ir_value *const *series)
{
    enum { NAMED_STEPS = 64 };
    const qp_ir_value *first = series[0]->producer ? series[0] : model->out;
    qp_ir_draft draft = qp_ir_draft_of(model);
    draft.in = in;
    body->ir->provenance = first->producer->provenance;
    qp_ir_value *result = qp_ir_add(body->ir, &draft);
    if (!result->producer)
        return result;
    result->name = first->name;
    for (size_t step = 1; step < body->steps && step < NAMED_STEPS; step++)
        if (series[step]->producer)
            qp_ir_merge_provenance(body->ir, result->producer, series[step]->producer);
    take_given_ranges(body, result, series);
    return result;
}

/* Sequences */

/* The rows along one axis that the steps read. */
typedef struct rows {
    int axis;
    int64_t start, stride;
} rows;

static qp_shape shape_of_row(const qp_ir_value *x, int axis)
{
    qp_shape shape = x->shape;
    shape.dims[axis] = 1;
    return shape;
}

static qp_ir_value *add_row(qp_body *body, qp_ir_value *x, rows r)
{
    qp_ir *ir = body->ir;
    const qp_ir_value *source = qp_ir_before_reshapes(x);
    body->reads_sequence |= !x->data;
    body->reads_earlier_loop |= qp_ir_made_by(source, QP_IR_AFTER_LOOP) != NULL;
    qp_shape shape = shape_of_row(x, r.axis);
    x = qp_ir_reshape(ir, x,
                      QP_SHAPE((int64_t)qp_shape_product(&shape, 0, r.axis), x->shape.dims[r.axis],
                               (int64_t)qp_shape_product(&shape, r.axis + 1, shape.rank)));
    x = qp_ir_slice_axis(ir, x, 1, r.start, (int64_t)body->steps, r.stride);
    return qp_ir_reshape(ir, qp_ir_binary(ir, QP_IR_ROW, x, body->step), &shape);
}

/* Finds the axis of a reshape's operand that is this axis of its result. */
static bool find_axis_before(const qp_ir_op *reshape, int *axis)
{
    const qp_shape *from = &reshape->in[0]->shape, *to = &reshape->out->shape;
    for (int own = 0; own < from->rank; own++)
        if (from->dims[own] == to->dims[*axis] &&
            qp_shape_product(from, 0, own) == qp_shape_product(to, 0, *axis)) {
            *axis = own;
            return true;
        }
    return false;
}

/* A cell's input may have been multiplied by its weights for all steps at once. This has each step
 * do its own part, since the product is several times the size of the input. It returns NULL if `x`
 * is no such product. */
static qp_ir_value *add_projected_row(qp_body *body, const qp_ir_value *x, rows r, int depth)
{
    enum { DEEPEST = 6 };
    const qp_ir_op *op = x->producer;
    rows before = r;
    if (!op || depth == DEEPEST || x->is_output)
        return NULL;
    bool keeps_rows = r.axis < x->shape.rank - 1;
    bool adds_bias = keeps_rows && op->code == QP_IR_ADD && op->in[1]->data &&
                     op->in[1]->count == qp_ir_channels(op->in[1]) &&
                     qp_shapes_equal(&op->in[0]->shape, &x->shape);
    if (op->code == QP_IR_TRANSPOSE)
        before.axis = op->params.order[r.axis];
    qp_ir_value *row = NULL;
    if (keeps_rows && op->code == QP_IR_DENSE)
        row = add_row(body, op->in[0], r);
    else if (adds_bias || op->code == QP_IR_TRANSPOSE ||
             (op->code == QP_IR_RESHAPE && find_axis_before(op, &before.axis)))
        row = add_projected_row(body, op->in[0], before, depth + 1);
    if (!row)
        return NULL;
    body->ir->provenance = op->provenance;
    if (op->code == QP_IR_TRANSPOSE)
        return qp_ir_transpose(body->ir, row, op->params.order);
    qp_ir_draft draft = qp_ir_draft_of(op);
    draft.in = (qp_ir_value *[]){ row, op->in[op->in_count > 1], op->in[op->in_count - 1] };
    draft.shape = shape_of_row(x, r.axis);
    row = qp_ir_add(body->ir, &draft);
    row->name = x->name;
    row->given_range = x->given_range;
    return row;
}

/* Whether the series is slices of one tensor that move evenly along one axis, a row at a time. */
static bool find_rows(const qp_body *body, qp_ir_value *const *series, rows *r)
{
    const qp_ir_op *first = qp_ir_made_by(series[0], QP_IR_SLICE);
    const qp_ir_op *second = qp_ir_made_by(series[1], QP_IR_SLICE);
    if (!first || !second)
        return false;
    const int32_t *start = first->params.slice.start;
    int axis = 0;
    while (axis + 1 < series[0]->shape.rank && start[axis] == second->params.slice.start[axis])
        axis++;
    *r = (rows){ axis, start[axis], second->params.slice.start[axis] - start[axis] };
    qp_ir_op wanted = *first;
    for (size_t step = 1; step < body->steps; step++) {
        int64_t index = r->start + (int64_t)step * r->stride;
        wanted.params.slice.start[axis] = (int32_t)(index <= INT32_MAX && index >= 0 ? index : -1);
        if (!qp_ops_are_alike(&wanted, series[step]->producer) ||
            series[step]->producer->in[0] != first->in[0])
            return false;
    }
    return r->stride != 0 && series[0]->shape.dims[axis] == 1;
}

static qp_ir_value *read_rows(qp_body *body, qp_ir_value *const *series, rows r, bool is_added)
{
    const qp_ir_op *slice = series[0]->producer;
    body->ir->provenance = slice->provenance;
    qp_ir_value *row = is_added ? add_projected_row(body, slice->in[0], r, 0) : NULL;
    row = row ? row : add_row(body, slice->in[0], r);
    for (int axis = 0; axis < row->shape.rank; axis++)
        if (axis != r.axis)
            row = qp_ir_slice_axis(body->ir, row, axis, slice->params.slice.start[axis],
                                   slice->out->shape.dims[axis], slice->params.slice.stride[axis]);
    return row;
}

static qp_ir_value *read_constants(qp_body *body, qp_ir_value *const *series)
{
    const qp_ir_value *first = series[0];
    qp_ir_value *table = qp_ir_new_constant(body->ir, first->dtype,
                                            QP_SHAPE((int64_t)body->steps, (int64_t)first->count));
    for (size_t step = 0; step < body->steps; step++)
        memcpy((char *)table->data + step * qp_ir_size(first), series[step]->data,
               qp_ir_size(first));
    return qp_ir_reshape(body->ir, add_row(body, table, (rows){ 0, 0, 1 }), &first->shape);
}

/* All steps at once */

static bool takes_further_axis(const qp_ir_op *op)
{
    return op->out->shape.rank < 4 &&
           (qp_ir_has(op, QP_IR_IS_ELEMENTWISE) || op->code == QP_IR_DENSE ||
            op->code == QP_IR_SOFTMAX || op->code == QP_IR_CONCAT);
}

static qp_ir_value *all_at_once(const qp_body *body, const qp_ir_value *x, int rank,
                                int *visits_left)
{
    qp_ir *ir = body->ir;
    const qp_ir_op *op = qp_ir_before_reshapes(x)->producer;
    if (rank >= QP_MAX_RANK || (*visits_left)-- <= 0)
        return NULL;
    qp_shape shape = QP_VECTOR_SHAPE(body->steps);
    while (shape.rank + x->shape.rank <= rank)
        qp_ir_append_axis(ir, &shape, 1);
    qp_ir_append_axes(ir, &shape, &x->shape, 0, x->shape.rank);
    ir->provenance = op->provenance;
    if (op->code == QP_IR_ROW)
        return qp_ir_reshape(ir, qp_ir_transpose(ir, op->in[0], (int32_t[]){ 1, 0, 2 }), &shape);
    if (!takes_further_axis(op))
        return NULL;
    qp_ir_draft draft = qp_ir_draft_of(op);
    qp_ir_value **in = qp_new_array(ir->ctx, qp_ir_value *, op->in_count);
    for (size_t slot = 0; slot < op->in_count; slot++) {
        if (qp_ir_repeats(op->in[slot]) > 1)
            in[slot] = all_at_once(body, op->in[slot], op->out->shape.rank, visits_left);
        else if (op->code != QP_IR_CONCAT)
            in[slot] = op->in[slot];
        if (!in[slot])
            return NULL;
    }
    draft.in = in;
    draft.params.axis += op->code == QP_IR_CONCAT;
    ir->provenance = op->provenance;
    qp_ir_value *all = qp_ir_add(ir, &draft);
    all->name = op->out->name;
    all->given_range = op->out->given_range;
    return qp_ir_reshape(ir, all, &shape);
}

qp_ir_value *qp_body_all_at_once(const qp_body *body, qp_ir_value *x)
{
    return qp_ir_repeats(x) > 1 ? all_at_once(body, x, x->shape.rank, &(int){ MOST_SERIES }) : NULL;
}

/* Series */

/* `enters_cell` says that only sums lie between the reader and the recurrence. */
static qp_ir_value *read_series(qp_body *body, qp_ir_value *const *series, const qp_ir_op *reader,
                                bool enters_cell)
{
    const qp_ir_op *op = series[0]->producer;
    bool are_equal = true, are_constants = true, are_alike = true;
    for (size_t step = 0; step < body->steps; step++) {
        are_equal = are_equal && qp_values_are_equal(series[0], series[step]);
        are_constants &= series[step]->data && series[step]->dtype == series[0]->dtype &&
                         qp_shapes_equal(&series[step]->shape, &series[0]->shape);
        are_alike = are_alike && qp_ops_are_alike(op, series[step]->producer);
    }
    qp_spend(body->ir->ctx, 16 * body->steps);
    rows r;
    if (are_equal)
        return series[0];
    if (are_constants)
        return qp_ir_has(reader, QP_IR_ADDS | QP_IR_DECIDES) ? read_constants(body, series) : NULL;
    bool is_added = enters_cell &&
                    (qp_ir_has(reader, QP_IR_ADDS | QP_IR_ALIASES) || reader->code == QP_IR_SLICE);
    if (find_rows(body, series, &r))
        return read_rows(body, series, r, is_added);
    if (!are_alike || ++body->series_count > MOST_SERIES)
        return NULL;

    qp_ctx *ctx = body->ir->ctx;
    qp_ir_value **in = qp_new_array(ctx, qp_ir_value *, op->in_count);
    qp_ir_value **operands = qp_new_array(ctx, qp_ir_value *, body->steps);
    bool is_read = true;
    for (size_t slot = 0; is_read && slot < op->in_count; slot++) {
        for (size_t step = 0; step < body->steps; step++)
            operands[step] = series[step]->producer->in[slot];
        in[slot] = read_series(body, operands, op, is_added);
        is_read = in[slot] != NULL;
    }
    qp_release(ctx, operands, body->steps * sizeof *operands);
    qp_ir_value *x = is_read ? qp_body_add(body, op, in, series) : NULL;
    /* The fused LSTM takes its data as one sequence, so what leads to that goes before the loop. */
    bool is_data = x && enters_cell &&
                   (reader->code == QP_IR_DENSE || reader->code == QP_IR_CONCAT) &&
                   !qp_ir_made_by(qp_ir_before_reshapes(x), QP_IR_ROW);
    qp_ir_value *all = is_data ? qp_body_all_at_once(body, x) : NULL;
    return all ? qp_ir_reshape(body->ir, add_row(body, all, (rows){ 0, 0, 1 }), &x->shape) : x;
}

qp_ir_value *qp_body_read(qp_body *body, qp_ir_value *const *series, const qp_ir_op *reader)
{
    return read_series(body, series, reader, true);
}
