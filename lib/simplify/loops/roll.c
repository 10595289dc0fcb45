#include "lib/simplify/loops/roll.h"

#include "lib/ir/lstm_cell.h"
#include "lib/simplify/loops/body.h"
#include "lib/simplify/loops/recurrence.h"

/* Unrolled steps each get ranges of their own, and run on any delegate. So a few stay as they are,
 * and more if they read no sequence: those are rather layers that share their weights. */
enum { LEAST_STEPS = 4, LEAST_WHILE_STEPS = 8, LEAST_STEPS_WITHOUT_SEQUENCE = 32 };

/* The steps to leave out at the start and at the end, in the order in which that is tried. */
static const uint8_t margins[][2] = { { 0, 0 }, { 1, 0 }, { 0, 1 }, { 1, 1 }, { 2, 2 } };

/* One try at a loop. Its ops are added after the IR's own, and are pruned if it fails. */
typedef struct attempt {
    qp_ir *ir;
    qp_rolling how;
    size_t old_ops;    /* how many the IR had */
    bool *is_replaced; /* by the id of an old op: it is one of the steps' */
    bool *follows;     /* likewise: it is that, or depends on one */
    qp_body body;
    qp_ir_value **series; /* has room for a value of each step */
} attempt;

static attempt begin(qp_ir *ir, qp_rolling how, size_t steps)
{
    attempt a = { ir, how, ir->ops.count,
                  .is_replaced = qp_new_array(ir->ctx, bool, 2 * ir->ops.count),
                  .series = qp_new_array(ir->ctx, qp_ir_value *, steps) };
    a.follows = a.is_replaced + a.old_ops;
    ir->earlier_results = qp_new(ir->ctx, qp_map);
    ir->merges_ops = true;
    a.body = qp_body_open(ir, steps);
    return a;
}

static bool follows_steps(const attempt *a, const qp_ir_value *x)
{
    return x->producer && x->producer->id < a->old_ops && a->follows[x->producer->id];
}

/* Returns whether the loop needs nothing that follows from its own steps. An earlier loop follows
 * them whole or not at all. */
static bool find_followers(const attempt *a)
{
    qp_ir_op *const *ops = a->ir->ops.items;
    bool loop_follows = false;
    for (size_t id = 0; id < a->ir->ops.count; id++) {
        bool follows = id < a->old_ops && a->is_replaced[id];
        for (size_t slot = 0; slot < ops[id]->in_count; slot++)
            follows |= follows_steps(a, ops[id]->in[slot]);
        if (id >= a->old_ops && follows)
            return false;
        if (id < a->old_ops)
            a->follows[id] = follows;
        loop_follows = ops[id]->steps && id < a->old_ops && (loop_follows || follows);
        if (ops[id]->code != QP_IR_REPEAT)
            continue;
        for (size_t own = ops[id]->in[0]->producer->id; loop_follows && own <= id; own++)
            a->follows[own] = true;
        loop_follows = false;
    }
    return true;
}

static qp_ir_value *replaced(qp_ir_value *x)
{
    if (!x->replacement)
        return x;
    x->replacement->is_output |= x->is_output;
    return x->replacement;
}

/* The loop comes after the ops that do not follow its steps, and before the others. */
static void put_in_place(const attempt *a)
{
    qp_ir *ir = a->ir;
    qp_ir_readers followers = { 0 };
    size_t count = 0;
    for (size_t id = 0; id < ir->ops.count; id++) {
        qp_ir_op *op = ir->ops.items[id];
        if (id >= a->old_ops || !a->follows[id])
            ir->ops.items[count++] = op;
        else if (!a->is_replaced[id])
            qp_push(ir->ctx, &followers, op);
    }
    QP_EACH (op, followers) {
        for (size_t slot = 0; slot < (*op)->in_count; slot++)
            (*op)->in[slot] = replaced((*op)->in[slot]);
        ir->ops.items[count++] = *op;
    }
    ir->ops.count = count;
    QP_EACH (output, ir->outputs)
        output->value = replaced(output->value);
    qp_release(ir->ctx, followers.items, followers.capacity * sizeof *followers.items);
}

static bool finish(const attempt *a, bool is_kept)
{
    qp_ir *ir = a->ir;
    if (is_kept)
        put_in_place(a);
    ir->earlier_results = NULL;
    ir->merges_ops = false;
    qp_release(ir->ctx, a->is_replaced, 2 * a->old_ops);
    qp_release(ir->ctx, a->series, a->body.steps * sizeof *a->series);
    qp_ir_prune(ir);
    return is_kept;
}

static bool is_worth_while(const attempt *a)
{
    return a->how.has_while &&
           a->body.steps >=
               (a->body.reads_sequence ? LEAST_WHILE_STEPS : LEAST_STEPS_WITHOUT_SEQUENCE);
}

static void replace_with(qp_ir_value *old, qp_ir_value *fresh)
{
    old->replacement = fresh;
    fresh->name = old->name;
    fresh->given_range = qp_interval_union(fresh->given_range, old->given_range);
}

/* Recurrences */

static qp_ir_value *const *series_of(const attempt *a, const qp_recurrence *r, size_t role)
{
    for (size_t step = 0; step < r->steps.count; step++)
        a->series[step] = r->steps.items[step][role];
    return a->series;
}

/* Fills in the body's value for each role, and returns the REPEAT's, or NULL. */
static qp_ir_value *add_body(attempt *a, const qp_recurrence *r, qp_ir_value **values)
{
    qp_ir *ir = a->ir;
    for (size_t role = 0; role < r->roles.count; role++) {
        const qp_step_role *own = &r->roles.items[role];
        const qp_ir_op *op = own->example->producer;
        if (own->kind == QP_STEP_STATE) {
            /* The role keeps apart states that start alike. */
            // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a recurrence has steps
            qp_ir_draft carry = { QP_IR_CARRY, QP_IR_IN(r->steps.items[0][role], a->body.step) };
            carry.params.axis = (int32_t)role;
            values[role] = qp_ir_add(ir, &carry);
        }
        if (own->kind != QP_STEP_RESULT)
            continue;
        qp_ir_value **in = qp_new_array(ir->ctx, qp_ir_value *, op->in_count);
        for (size_t slot = 0; slot < op->in_count; slot++) {
            size_t source = own->operands[slot];
            in[slot] = values[source] ? values[source]
                                      : qp_body_read(&a->body, series_of(a, r, source), op);
            if (!in[slot])
                return NULL;
        }
        values[role] = qp_body_add(&a->body, op, in, series_of(a, r, role));
    }
    qp_ir_values operands = { 0 };
    qp_push(ir->ctx, &operands, a->body.step);
    for (size_t role = 0; role < r->roles.count; role++) {
        if (r->roles.items[role].kind != QP_STEP_STATE)
            continue;
        qp_ir_value *state = values[role], *next = values[r->roles.items[role].next];
        state->name = next->name;
        state->producer->provenance = next->producer->provenance;
        state->producer->provenance.is_layer = false;
        qp_push(ir->ctx, &operands, state);
        qp_push(ir->ctx, &operands, next);
    }
    return qp_ir_add(ir,
                     &(qp_ir_draft){ QP_IR_REPEAT, operands.items, .in_count = operands.count });
}

/* By id: whether an old value is still wanted when the steps' ops are gone. */
static bool *find_wanted_values(const attempt *a)
{
    bool *is_wanted = qp_new_array(a->ir->ctx, bool, a->ir->values.count);
    for (size_t id = 0; id < a->old_ops; id++) {
        const qp_ir_op *op = a->ir->ops.items[id];
        for (size_t slot = 0; !a->is_replaced[id] && slot < op->in_count; slot++)
            is_wanted[op->in[slot]->id] = true;
        is_wanted[op->out->id] |= op->out->is_output;
    }
    return is_wanted;
}

/* How much of a role's series is read from outside the steps. */
typedef enum wanted { NONE, LAST, ALL } wanted;

static wanted wanted_of(const attempt *a, qp_ir_value *const *series, const bool *is_wanted)
{
    for (size_t step = 0; step < a->body.steps; step++)
        if (series[step]->producer && is_wanted[series[step]->id])
            return step + 1 == a->body.steps ? LAST : ALL;
    return NONE;
}

static void give_results(const attempt *a, const qp_recurrence *r, qp_ir_value *const *values,
                         qp_ir_value *done, const bool *is_wanted)
{
    qp_ir *ir = a->ir;
    for (size_t role = 0; role < r->roles.count; role++) {
        qp_ir_value *const *series = series_of(a, r, role), *x = values[role];
        wanted part =
            r->roles.items[role].kind == QP_STEP_RESULT ? wanted_of(a, series, is_wanted) : NONE;
        if (part == LAST)
            replace_with(series[a->body.steps - 1],
                         qp_body_link(&a->body, QP_IR_AFTER_LOOP, x, done));
        if (part != ALL)
            continue;
        qp_ir_value *all = qp_body_link(&a->body, QP_IR_COLLECT, x, a->body.step);
        all = qp_body_link(&a->body, QP_IR_AFTER_LOOP, all, done);
        ir->merges_ops = false;
        for (size_t step = 0; step < a->body.steps; step++)
            if (series[step]->producer && is_wanted[series[step]->id])
                replace_with(series[step],
                             qp_ir_reshape(ir, qp_ir_slice_axis(ir, all, 0, (int64_t)step, 1, 1),
                                           &x->shape));
    }
}

/* A fused LSTM gives nothing but its hidden state. */
static bool will_be_fused(const attempt *a, const qp_recurrence *r, qp_ir_value *const *values,
                          const qp_ir_value *done, const bool *is_wanted)
{
    qp_lstm_cell cell;
    if (!a->how.fuses_lstms || !qp_find_lstm_cell(a->ir, done->producer, &cell))
        return false;
    qp_lstm_cell_release(a->ir, &cell);
    for (size_t role = 0; role < r->roles.count; role++)
        if (r->roles.items[role].kind == QP_STEP_RESULT &&
            qp_ir_before_reshapes(values[role]) != cell.hidden &&
            wanted_of(a, series_of(a, r, role), is_wanted))
            return false;
    return true;
}

/* A REPEAT ends its loop, so the COLLECTs that were added after it go before it. */
static void move_to_end_of_body(qp_ir *ir, const qp_ir_op *repeat)
{
    qp_ir_op **ops = ir->ops.items;
    for (size_t from = repeat->id + 1, to = repeat->id; from < ir->ops.count; from++) {
        qp_ir_op *op = ops[from];
        if (op->code != QP_IR_COLLECT)
            continue;
        memmove(ops + to + 1, ops + to, (from - to) * sizeof *ops);
        ops[to++] = op;
    }
}

static void mark_steps(const qp_recurrence *r, bool *marks)
{
    QP_EACH (step, r->steps)
        for (size_t role = 0; role < r->roles.count; role++)
            if (r->roles.items[role].kind == QP_STEP_RESULT && (*step)[role]->producer)
                marks[(*step)[role]->producer->id] = true;
}

static bool roll_steps(qp_ir *ir, qp_rolling how, const qp_recurrence *r)
{
    ir->provenance = r->roles.items[r->roles.count - 1].example->producer->provenance;
    attempt a = begin(ir, how, r->steps.count);
    mark_steps(r, a.is_replaced);
    qp_ir_value **values = qp_new_array(ir->ctx, qp_ir_value *, r->roles.count);
    qp_ir_value *done = add_body(&a, r, values);
    if (!done || !find_followers(&a))
        return finish(&a, false);
    size_t value_count = ir->values.count;
    bool *is_wanted = find_wanted_values(&a);
    bool is_kept = is_worth_while(&a) || will_be_fused(&a, r, values, done, is_wanted);
    if (is_kept) {
        give_results(&a, r, values, done, is_wanted);
        move_to_end_of_body(ir, done->producer);
    }
    qp_release(ir->ctx, is_wanted, value_count);
    return finish(&a, is_kept);
}

/* The search for the next recurrence. Tries that fail leave all ids as they are. */
typedef struct search {
    qp_ir *ir;
    qp_rolling how;
    const qp_ir_readers *readers; /* once they are needed */
    bool *was_tried; /* by the id of an op: it is in a recurrence that stays unrolled */
} search;

/* Pruning frees the constants that only the list of steps holds, so each try finds it anew. */
static bool roll_recurrence(search *s, qp_ir_readers marks)
{
    qp_ir *ir = s->ir;
    qp_rolling how = s->how;
    if (s->was_tried[marks.items[marks.count / 2]->id])
        return false;
    s->readers = s->readers ? s->readers : qp_ir_find_readers(ir);
    for (size_t i = 0; i < QP_LENGTH(margins); i++) {
        qp_recurrence r = qp_find_recurrence(ir, s->readers, marks);
        size_t left_out = (size_t)margins[i][0] + margins[i][1];
        mark_steps(&r, s->was_tried);
        if (r.steps.count < left_out + (how.fuses_lstms ? LEAST_STEPS : LEAST_WHILE_STEPS))
            return false;
        r.steps.items += margins[i][0];
        r.steps.count -= left_out;
        if (roll_steps(ir, how, &r))
            return true;
    }
    return false;
}

/* Each step may have its own copy of the weights. */
static qp_str first_weights(const qp_ir_op *layer)
{
    enum { MOST_BYTES = 1024 };
    size_t size = qp_ir_size(layer->in[1]);
    return (qp_str){ layer->in[1]->data, size < MOST_BYTES ? size : MOST_BYTES };
}

/* Layers with the same weights are the likeliest marks of steps. After them come the ops of one
 * node, which a loop without layers leaves. */
static bool roll_a_recurrence(search *s, bool by_weights)
{
    qp_ir *ir = s->ir;
    qp_map by_key = { 0 };
    QP_VEC(qp_ir_readers *) groups = { 0 };
    QP_EACH (each, ir->ops) {
        qp_ir_op *op = *each;
        if (op->steps || qp_ir_has(op, QP_IR_COPIES) ||
            (by_weights && !qp_ir_has(op, QP_IR_IS_LAYER)))
            continue;
        qp_str key = by_weights ? first_weights(op) : qp_ir_name(op);
        qp_ir_readers **group = (qp_ir_readers **)qp_map_slot(ir->ctx, &by_key, key);
        if (!*group)
            qp_push(ir->ctx, &groups, *group = qp_new(ir->ctx, qp_ir_readers));
        if (!(*group)->count || qp_ops_are_alike((*group)->items[0], op))
            qp_push(ir->ctx, *group, op);
    }
    QP_EACH (group, groups) {
        qp_ir_readers marks = **group;
        if (marks.count < (by_weights ? QP_LEAST_MARKS : LEAST_WHILE_STEPS))
            continue;
        /* The same cell may run over several sequences, so both ends of the list are tried. */
        size_t count = marks.count < QP_MOST_MARKS ? marks.count : QP_MOST_MARKS;
        if (roll_recurrence(s,
                            (qp_ir_readers){ marks.items + marks.count - count, count, count }) ||
            roll_recurrence(s, (qp_ir_readers){ marks.items, count, count }))
            return true;
    }
    return false;
}

/* Joins of the steps' results */

/* The values of all steps along a new first axis, with no loop if that can be. */
static qp_ir_value *stack(const attempt *a, qp_ir_value *x)
{
    qp_ir *ir = a->ir;
    qp_ir_value *all = qp_body_all_at_once(&a->body, x);
    if (all || !is_worth_while(a))
        return all;
    all = qp_body_link(&a->body, QP_IR_COLLECT, x, a->body.step);
    return qp_body_link(&a->body, QP_IR_AFTER_LOOP, all,
                        qp_ir_unary(ir, QP_IR_REPEAT, a->body.step));
}

static bool roll_parts(qp_ir *ir, qp_rolling how, qp_ir_op *concat, size_t first, size_t end)
{
    ir->provenance = concat->provenance;
    attempt a = begin(ir, how, end - first);
    qp_ir_value *part = qp_body_read(&a.body, concat->in + first, concat);
    qp_ir_value *all = part && a.body.reads_earlier_loop ? stack(&a, part) : NULL;
    if (!all)
        return finish(&a, false);
    int axis = concat->params.axis;
    int64_t steps = (int64_t)a.body.steps, outer = (int64_t)qp_shape_product(&part->shape, 0, axis);
    qp_shape shape = part->shape;
    shape.dims[axis] *= steps;
    ir->provenance = concat->provenance;
    all = qp_ir_reshape(ir, all, QP_SHAPE(steps, outer, (int64_t)part->count / outer));
    all = qp_ir_reshape(ir, qp_ir_transpose(ir, all, (int32_t[]){ 1, 0, 2 }), &shape);
    qp_ir_values parts = { 0 };
    for (size_t slot = 0; slot < concat->in_count; slot = slot == first ? end : slot + 1)
        qp_push(ir->ctx, &parts, slot == first ? all : concat->in[slot]);
    replace_with(concat->out, qp_ir_concat(ir, parts, axis));
    a.is_replaced[concat->id] = true;
    find_followers(&a);
    return finish(&a, true);
}

static bool roll_a_join(qp_ir *ir, qp_rolling how)
{
    bool is_after_loop = false;
    for (size_t id = 0; id < ir->ops.count; id++) {
        qp_ir_op *op = ir->ops.items[id];
        is_after_loop |= op->code == QP_IR_COLLECT;
        for (size_t i = 0;
             is_after_loop && op->code == QP_IR_CONCAT && !op->steps && i < QP_LENGTH(margins); i++)
            if (op->in_count >= (size_t)LEAST_STEPS + margins[i][0] + margins[i][1] &&
                roll_parts(ir, how, op, margins[i][0], op->in_count - margins[i][1]))
                return true;
    }
    return false;
}

/* Single steps of a join */

/* The axis of a reshape's operand that is this axis of its result, or -1. */
static int axis_before_reshape(const qp_ir_op *op, int axis)
{
    const qp_shape *from = &op->in[0]->shape, *to = &op->out->shape;
    for (int each = 0; each < from->rank; each++)
        if (from->dims[each] == to->dims[axis] &&
            qp_shape_product(from, 0, each) == qp_shape_product(to, 0, axis))
            return each;
    return -1;
}

/* One place along an axis of x, if x is a join of steps along it, which was moved so many times at
 * most and has no other reader. Else NULL. */
static qp_ir_value *step_of_join(qp_ir *ir, qp_ir_value *x, int axis, int64_t place, int moves)
{
    const qp_ir_op *op = x->producer;
    if (!op || axis < 0 || moves < 0 || x->readers > 1 || x->is_output)
        return NULL;
    if (op->code == QP_IR_CONCAT && op->params.axis == axis && op->in_count >= LEAST_WHILE_STEPS)
        return qp_ir_slice_axis(ir, x, axis, place, 1, 1);
    if (op->code != QP_IR_TRANSPOSE && op->code != QP_IR_RESHAPE)
        return NULL;
    bool transposes = op->code == QP_IR_TRANSPOSE;
    int before = transposes ? op->params.order[axis] : axis_before_reshape(op, axis);
    qp_ir_value *step = step_of_join(ir, op->in[0], before, place, moves - 1);
    if (!step)
        return NULL;
    qp_shape shape = x->shape;
    shape.dims[axis] = 1;
    return transposes ? qp_ir_transpose(ir, step, op->params.order)
                      : qp_ir_reshape(ir, step, &shape);
}

/* For outputs[:, -1], a loop need not collect the results of its other steps. */
static qp_ir_value *take_single_step(qp_ir *ir, qp_ir_op *op)
{
    enum { MOST_MOVES = 4 };
    qp_ir_value *x = op->in[0];
    if (op->code != QP_IR_SLICE)
        return NULL;
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (op->params.slice.stride[axis] < 0)
            return NULL;
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (x->shape.dims[axis] > 1 && op->out->shape.dims[axis] == 1 &&
            op->out->count * (size_t)x->shape.dims[axis] == x->count)
            return step_of_join(ir, x, axis, op->params.slice.start[axis], MOST_MOVES);
    return NULL;
}

void qp_roll_loops(qp_ir *ir, qp_rolling how)
{
    /* Each loop costs a pass over all ops, and nested loops leave one inner loop for each step. */
    enum { MOST_LOOPS = 128 };
    qp_ir_rewrite(ir, take_single_step);
    for (int count = 0; count < MOST_LOOPS; count++) {
        search s = { ir, how, .was_tried = qp_new_array(ir->ctx, bool, ir->ops.count) };
        if (!roll_a_recurrence(&s, true) && !(how.has_while && roll_a_recurrence(&s, false)) &&
            !roll_a_join(ir, how))
            break;
    }
    qp_ir_prune(ir);
    if (ir->after_pass)
        ir->after_pass(ir, "qp_roll_loops");
}
