/* It first cuts one step out of the ops around a mark. Then it matches that step against the ops
 * before it and after it, for as long as they fit. Every step that it lists computes exactly what
 * the example does, so a poor cut can cost size, but not correctness. */
#include "lib/simplify/loops/recurrence.h"

#define NO_ROLE SIZE_MAX

static bool have_one_type(const qp_ir_value *a, const qp_ir_value *b)
{
    return a->dtype == b->dtype && qp_shapes_equal(&a->shape, &b->shape);
}

bool qp_ops_are_alike(const qp_ir_op *a, const qp_ir_op *b)
{
    if (!a || !b || a->code != b->code || a->in_count != b->in_count || a->out->next_result ||
        a->steps || b->steps || qp_ir_has(a, QP_IR_CONTROLS))
        return false;
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-*): drafts clear all of the union
    return memcmp(&a->params, &b->params, sizeof a->params) == 0 &&
           qp_interval_equal(a->clamp, b->clamp) && have_one_type(a->out, b->out);
}

bool qp_values_are_equal(const qp_ir_value *a, const qp_ir_value *b)
{
    return a == b ||
           (a->data && b->data && have_one_type(a, b) && a->trained_bits == b->trained_bits &&
            memcmp(a->data, b->data, qp_ir_size(a)) == 0);
}

/* Cutting out a step */

/* One of the ops from an early mark to a later one. */
typedef struct place {
    uint8_t marks_passed; /* how many of the window's marks it depends on */
    uint8_t marks_ahead;  /* and how many depend on it */
    bool is_in_step, is_in_step_before;
    qp_ir_value *earlier, *later; /* what has its role one step before, and one step after */
    size_t role;
} place;

typedef struct window {
    qp_ir *ir;
    qp_ir_readers marks;
    uint32_t first, end; /* ids of ops */
    place *places;
    qp_ir_readers core; /* the ops on the paths from the first mark to the last */
} window;

static place *place_of(const window *w, const qp_ir_value *value)
{
    uint32_t id = value->producer ? value->producer->id : UINT32_MAX;
    return id >= w->first && id < w->end ? &w->places[id - w->first] : NULL;
}

/* NULL unless it depends on the first mark, and so on a state. */
static place *core_place(const window *w, const qp_ir_value *value)
{
    place *p = place_of(w, value);
    return p && p->marks_passed ? p : NULL;
}

static void find_core(window *w)
{
    qp_ir_op *const *ops = w->ir->ops.items;
    for (uint32_t id = w->end; id-- > w->first;) {
        place *own = &w->places[id - w->first];
        for (size_t i = 0; i < w->marks.count; i++)
            own->marks_ahead =
                ops[id] == w->marks.items[i] ? (uint8_t)(w->marks.count - i) : own->marks_ahead;
        for (size_t slot = 0; slot < ops[id]->in_count; slot++) {
            place *source = place_of(w, ops[id]->in[slot]);
            if (source && source->marks_ahead < own->marks_ahead)
                source->marks_ahead = own->marks_ahead;
        }
    }
    for (uint32_t id = w->first; id < w->end; id++) {
        place *own = &w->places[id - w->first];
        for (size_t slot = 0; slot < ops[id]->in_count; slot++) {
            const place *source = core_place(w, ops[id]->in[slot]);
            if (source && source->marks_passed > own->marks_passed)
                own->marks_passed = source->marks_passed;
        }
        own->marks_passed +=
            own->marks_passed < w->marks.count && ops[id] == w->marks.items[own->marks_passed];
        if (own->marks_passed && own->marks_ahead)
            qp_push(w->ir->ctx, &w->core, ops[id]);
    }
}

/* Walks back from two successive marks side by side. */
static void pair_steps(const window *w)
{
    w->places[w->end - 1 - w->first].earlier = w->marks.items[w->marks.count - 2]->out;
    for (size_t i = w->core.count; i-- > 0;) {
        const qp_ir_op *op = w->core.items[i];
        const qp_ir_value *earlier = place_of(w, op->out)->earlier;
        if (!earlier || !core_place(w, earlier) || !qp_ops_are_alike(op, earlier->producer))
            continue;
        place_of(w, earlier)->later = op->out;
        for (size_t slot = 0; slot < op->in_count; slot++) {
            place *source = core_place(w, op->in[slot]);
            if (source && !source->earlier)
                source->earlier = earlier->producer->in[slot];
        }
    }
}

/* What both steps need is the earlier one's, and is carried over. */
static void mark_sources(const window *w)
{
    for (size_t i = w->core.count; i-- > 0;) {
        const qp_ir_op *op = w->core.items[i];
        const place *own = place_of(w, op->out);
        for (size_t slot = 0; slot < op->in_count; slot++) {
            place *source = core_place(w, op->in[slot]);
            if (source) {
                source->is_in_step_before |= own->is_in_step_before;
                source->is_in_step |= own->is_in_step && !own->is_in_step_before;
            }
        }
    }
}

/* A mask chooses between a state's old value and its new one. That belongs to the step that has
 * computed the new one, although only the next step reads it. */
static void add_choices(const window *w)
{
    QP_EACH (each, w->core) {
        const qp_ir_op *op = *each;
        const place *a = op->code == QP_IR_SELECT ? core_place(w, op->in[1]) : NULL;
        const place *b = op->code == QP_IR_SELECT ? core_place(w, op->in[2]) : NULL;
        if (!a || !b || core_place(w, op->in[0]))
            continue;
        place *own = place_of(w, op->out);
        own->is_in_step_before |= a->is_in_step_before && b->is_in_step_before;
        own->is_in_step |=
            (a->is_in_step || a->is_in_step_before) && (b->is_in_step || b->is_in_step_before);
    }
    QP_EACH (op, w->core)
        place_of(w, (*op)->out)->is_in_step &= !place_of(w, (*op)->out)->is_in_step_before;
}

/* Marks the step that ends with this value. Returns how many elements it takes over from the step
 * before, or SIZE_MAX if it does not pass on as much itself. */
static size_t cut_after(const window *w, const qp_ir_value *end)
{
    const qp_ir_value *start = place_of(w, end)->earlier;
    QP_EACH (op, w->core) {
        place *own = place_of(w, (*op)->out);
        own->is_in_step = (*op)->out == end;
        own->is_in_step_before = (*op)->out == start;
        own->role = NO_ROLE;
    }
    mark_sources(w);
    add_choices(w);
    mark_sources(w);
    size_t carried = 0;
    QP_EACH (op, w->core) {
        const place *own = place_of(w, (*op)->out);
        const place *next = own->later ? place_of(w, own->later) : NULL;
        if (!own->is_in_step || !own->is_in_step_before)
            continue;
        if (!next || !next->is_in_step)
            return SIZE_MAX;
        carried += (*op)->out->count;
    }
    return carried ? carried : SIZE_MAX;
}

/* A step ends where the least is carried over. Of such places the last one lies right before the
 * mark, which is where a cell's state enters its weights. */
static bool choose_cut(const window *w)
{
    const qp_ir_value *best = NULL;
    size_t least = SIZE_MAX - 1;
    /* The steps before the cut show which values are states, and one after it their choices. */
    size_t marks_passed = w->marks.count > 4 ? w->marks.count - 2 : w->marks.count - 1;
    for (size_t i = 0; i < w->core.count; i++) {
        const qp_ir_value *end = w->core.items[i]->out;
        const place *own = place_of(w, end);
        bool is_between =
            own->marks_passed == marks_passed && own->marks_ahead >= w->marks.count - marks_passed;
        size_t carried = is_between && own->earlier ? cut_after(w, end) : SIZE_MAX;
        if (carried <= least) {
            least = carried;
            best = end;
        }
        qp_spend(w->ir->ctx, w->core.count);
    }
    return best && cut_after(w, best);
}

static size_t add_role(qp_ctx *ctx, qp_recurrence *r, qp_step_role role)
{
    qp_push(ctx, &r->roles, role);
    return r->roles.count - 1;
}

static bool list_roles(const window *w, qp_recurrence *r)
{
    qp_ctx *ctx = w->ir->ctx;
    QP_EACH (each, w->core) {
        const qp_ir_op *op = *each;
        place *own = place_of(w, op->out);
        if (!own->is_in_step)
            continue;
        if (!qp_ops_are_alike(op, op))
            return false;
        qp_step_role role = { own->is_in_step_before ? QP_STEP_STATE : QP_STEP_RESULT, op->out,
                              .operands = qp_new_array(ctx, size_t, op->in_count),
                              .may_fold = true };
        for (size_t slot = 0; role.kind == QP_STEP_RESULT && slot < op->in_count; slot++) {
            qp_ir_value *x = op->in[slot];
            role.operands[slot] =
                core_place(w, x)
                    ? place_of(w, x)->role
                    : add_role(ctx, r,
                               (qp_step_role){ QP_STEP_INPUT, x, .may_fold = x->data != NULL });
            role.may_fold &= r->roles.items[role.operands[slot]].may_fold;
        }
        own->role = add_role(ctx, r, role);
    }
    QP_EACH (role, r->roles)
        if (role->kind == QP_STEP_STATE)
            role->next = place_of(w, place_of(w, role->example)->later)->role;
    return true;
}

/* Matching the other steps */

/* Whether a value can have a role, in a step that may have one for it already. */
static bool fits(const qp_recurrence *r, qp_ir_value *const *step, size_t role,
                 const qp_ir_value *x)
{
    const qp_step_role *own = &r->roles.items[role];
    if (step[role])
        return qp_values_are_equal(step[role], x);
    return own->example->data ? qp_values_are_equal(own->example, x)
                              : have_one_type(own->example, x);
}

/* Takes an op for a role's, if it fits. The builder puts a constant second where it can, so with
 * constant states the operands may be swapped. */
static bool take_op(const qp_recurrence *r, qp_ir_value **step, size_t role, const qp_ir_op *op)
{
    const qp_step_role *own = &r->roles.items[role];
    if (!qp_ops_are_alike(op, own->example->producer))
        return false;
    bool swaps = qp_ir_has(op, QP_IR_COMMUTES) && op->in[1]->data &&
                 r->roles.items[own->operands[0]].may_fold &&
                 !r->roles.items[own->operands[1]].may_fold;
    for (size_t slot = 0; slot < op->in_count; slot++) {
        if (!fits(r, step, own->operands[slot], op->in[slot ^ swaps]))
            return false;
        for (size_t other = 0; other < slot; other++)
            if (own->operands[other] == own->operands[slot] &&
                op->in[other ^ swaps] != op->in[slot ^ swaps])
                return false;
    }
    for (size_t slot = 0; slot < op->in_count; slot++)
        step[own->operands[slot]] = op->in[slot ^ swaps];
    step[role] = op->out;
    return true;
}

static bool is_operand(const qp_recurrence *r, size_t role)
{
    QP_EACH (other, r->roles)
        for (size_t slot = 0;
             other->kind == QP_STEP_RESULT && slot < other->example->producer->in_count; slot++)
            if (other->operands[slot] == role)
                return true;
    return false;
}

/* A last step lacks a mask's choices that only a next step would read. Such an op gets the inputs
 * that it shares with others, and a result with no source. */
static bool make_up_unread_ops(qp_ctx *ctx, const qp_recurrence *r, qp_ir_value **step)
{
    for (size_t role = 0; role < r->roles.count; role++) {
        const qp_step_role *own = &r->roles.items[role];
        for (size_t other = 0; !step[role] && other < r->roles.count; other++)
            if (r->roles.items[other].example == own->example)
                step[role] = own->example->data ? own->example : step[other];
        if (!step[role] && own->kind == QP_STEP_INPUT)
            return false;
        if (!step[role])
            step[role] = qp_clone(ctx, (qp_ir_value){ .given_range = QP_EMPTY_INTERVAL });
    }
    return true;
}

static bool match_step_after(qp_ctx *ctx, const qp_recurrence *r, const qp_ir_readers *readers,
                             qp_ir_value *const *before, qp_ir_value **step)
{
    for (size_t role = 0; role < r->roles.count; role++) {
        const qp_step_role *own = &r->roles.items[role];
        if (own->kind == QP_STEP_STATE && !(step[role] = before[own->next])->producer)
            return false;
        if (own->kind != QP_STEP_RESULT)
            continue;
        const size_t *known = own->operands;
        while (r->roles.items[*known].kind == QP_STEP_INPUT)
            known++;
        qp_ir_readers candidates = readers[step[*known]->id];
        qp_spend(ctx, candidates.count);
        if (QP_ANY(op, candidates, take_op(r, step, role, *op)))
            continue;
        if (own->example->producer->code != QP_IR_SELECT || is_operand(r, role))
            return false;
        /* Any condition would do for a choice that is not read, but the mask's continues its
         * series. */
        size_t condition = own->operands[0];
        QP_EACH (op, candidates)
            if ((*op)->code == QP_IR_SELECT && r->roles.items[condition].kind == QP_STEP_INPUT &&
                fits(r, step, condition, (*op)->in[0]))
                step[condition] = (*op)->in[0];
    }
    return make_up_unread_ops(ctx, r, step);
}

/* In a first step, the ops on constant states have been computed, and a state that only they read
 * is gone. This takes it for zeros, and checks that the same constants follow from that. */
static bool restore_folded_ops(qp_ir *ir, const qp_recurrence *r, qp_ir_value **step)
{
    for (size_t role = 0; role < r->roles.count; role++) {
        const qp_step_role *own = &r->roles.items[role];
        if (step[role] && !(own->kind == QP_STEP_RESULT && step[role]->data))
            continue;
        if (!own->may_fold)
            return false;
        qp_ir_value *x = own->example;
        if (own->kind == QP_STEP_STATE)
            x = qp_ir_broadcast(ir, qp_ir_scalar(ir, x->dtype, 0), &x->shape);
        if (own->kind == QP_STEP_RESULT) {
            qp_ir_draft draft = qp_ir_draft_of(x->producer);
            qp_ir_value **in = qp_new_array(ir->ctx, qp_ir_value *, draft.in_count);
            for (size_t slot = 0; slot < draft.in_count; slot++)
                if (!(in[slot] = step[own->operands[slot]])->data)
                    return false;
            /* A lookup could fail on the guess. */
            if (draft.in_count > 1 && qp_ir_is_integer(in[1]) &&
                !qp_ir_has(x->producer, QP_IR_IS_ELEMENTWISE))
                return false;
            draft.in = in;
            x = qp_ir_add(ir, &draft);
        }
        if (step[role] && !qp_values_are_equal(step[role], x))
            return false;
        step[role] = x;
    }
    return true;
}

static bool match_step_before(qp_ir *ir, const qp_recurrence *r, qp_ir_value *const *after,
                              qp_ir_value **step)
{
    for (size_t role = 0; role < r->roles.count; role++) {
        const qp_step_role *own = &r->roles.items[role];
        if (own->kind != QP_STEP_STATE)
            continue;
        bool is_computed = r->roles.items[own->next].kind == QP_STEP_RESULT;
        if ((is_computed && !after[role]->producer) || !fits(r, step, own->next, after[role]))
            return false;
        step[own->next] = after[role];
    }
    for (size_t role = r->roles.count; role-- > 0;)
        if (r->roles.items[role].kind == QP_STEP_RESULT && step[role] && !step[role]->data &&
            !take_op(r, step, role, step[role]->producer))
            return false;
    return restore_folded_ops(ir, r, step);
}

static void list_steps(qp_ir *ir, const qp_ir_readers *readers, qp_recurrence *r)
{
    size_t count = r->roles.count;
    qp_ir_value **step = qp_new_array(ir->ctx, qp_ir_value *, count);
    for (size_t role = 0; role < count; role++)
        step[role] = r->roles.items[role].example;
    do {
        qp_push(ir->ctx, &r->steps, step);
        step = qp_new_array(ir->ctx, qp_ir_value *, count);
    } while (match_step_before(ir, r, r->steps.items[r->steps.count - 1], step));
    for (size_t i = 0, k = r->steps.count - 1; i < k; i++, k--) {
        step = r->steps.items[i];
        r->steps.items[i] = r->steps.items[k];
        r->steps.items[k] = step;
    }
    for (;;) {
        step = qp_new_array(ir->ctx, qp_ir_value *, count);
        if (!match_step_after(ir->ctx, r, readers, r->steps.items[r->steps.count - 1], step))
            return;
        qp_push(ir->ctx, &r->steps, step);
    }
}

qp_recurrence qp_find_recurrence(qp_ir *ir, const qp_ir_readers *readers, qp_ir_readers marks)
{
    enum { MOST_OPS = 2048 };
    window w = { ir, marks, marks.items[0]->id, .end = marks.items[marks.count - 1]->id + 1 };
    w.places = qp_new_array(ir->ctx, place, w.end - w.first);
    qp_spend(ir->ctx, w.end - w.first);
    find_core(&w);
    qp_recurrence r = { 0 };
    if (w.places[w.end - 1 - w.first].marks_passed == marks.count && w.core.count <= MOST_OPS) {
        pair_steps(&w);
        if (choose_cut(&w) && list_roles(&w, &r))
            list_steps(ir, readers, &r);
    }
    qp_release(ir->ctx, w.places, (w.end - w.first) * sizeof *w.places);
    return r;
}
