#include "lib/ir/rewrite.h"

static void free_data(qp_ir *ir, qp_ir_value *value)
{
    if (!value->owns_data)
        return;
    qp_release(ir->ctx, value->data, qp_ir_size(value));
    value->data = NULL;
    value->owns_data = false;
}

static bool is_read(const qp_ir_op *op)
{
    QP_EACH_RESULT (result, op)
        if (result->readers)
            return true;
    return qp_ir_has(op, QP_IR_HAS_EFFECT);
}

/* A value that loses its last reader is freed. An op whose results all have becomes QP_IR_NONE, and
 * its operands lose a reader in turn. */
static void drop_reader(qp_ir *ir, qp_ir_value *value)
{
    qp_ir_values pending = { 0 };
    for (;; value = qp_pop(pending)) {
        if (!--value->readers)
            free_data(ir, value);
        qp_ir_op *op = value->producer;
        op = op && op->code && !is_read(op) ? op : NULL;
        for (size_t i = 0; op && i < op->in_count; i++)
            qp_push(ir->ctx, &pending, op->in[i]);
        if (op)
            op->code = QP_IR_NONE;
        if (!pending.count)
            return;
    }
}

void qp_ir_set_operand(qp_ir *ir, qp_ir_op *op, size_t slot, qp_ir_value *value)
{
    value->readers++;
    if (slot < op->in_count)
        drop_reader(ir, op->in[slot]);
    else
        op->in_count++;
    op->in[slot] = value;
}

void qp_ir_merge_provenance(qp_ir *ir, qp_ir_op *op, const qp_ir_op *absorbed)
{
    enum { MOST_NODES = 64 };
    /* The list is copied before it grows, since it may be another op's, or point into the graph. */
    qp_strs *nodes = &op->provenance.nodes, shared = *nodes;
    *nodes = (qp_strs){ 0 };
    QP_EACH (name, shared)
        qp_push(ir->ctx, nodes, *name);
    QP_EACH (name, absorbed->provenance.nodes)
        if (nodes->count < MOST_NODES && !QP_ANY(listed, *nodes, qp_str_equal(*listed, *name)))
            qp_push(ir->ctx, nodes, *name);
}

/* Moves the ops of each loop up to its REPEAT, so that no other op lies among them. */
static void gather_loops(qp_ir *ir)
{
    qp_ir_readers **bodies = qp_new_array(ir->ctx, qp_ir_readers *, ir->values.count);
    size_t count = 0;
    QP_EACH (each, ir->ops) {
        qp_ir_op *op = *each;
        if (!op->steps) {
            ir->ops.items[count++] = op;
            continue;
        }
        qp_ir_readers *body = op->code == QP_IR_LOOP ? qp_new(ir->ctx, qp_ir_readers) : NULL;
        for (size_t slot = 0; !body; slot++)
            body = bodies[op->in[slot]->id];
        qp_push(ir->ctx, body, op);
        QP_EACH_RESULT (result, op)
            bodies[result->id] = body;
        for (size_t i = 0; op->code == QP_IR_REPEAT && i < body->count; i++)
            ir->ops.items[count++] = body->items[i];
    }
    qp_release(ir->ctx, bodies, ir->values.count * sizeof *bodies);
}

void qp_ir_prune(qp_ir *ir)
{
    QP_EACH (value, ir->values)
        (*value)->readers = 0;
    QP_EACH (output, ir->outputs)
        output->value->readers++;
    for (size_t i = ir->ops.count; i-- > 0;) {
        const qp_ir_op *op = ir->ops.items[i];
        for (size_t slot = 0; is_read(op) && slot < op->in_count; slot++)
            op->in[slot]->readers++;
    }
    size_t kept = 0;
    QP_EACH (op, ir->ops)
        if (is_read(*op))
            ir->ops.items[kept++] = *op;
    ir->ops.count = kept;
    if (QP_ANY(op, ir->ops, (*op)->code == QP_IR_LOOP))
        gather_loops(ir);
    for (uint32_t id = 0; id < kept; id++)
        ir->ops.items[id]->id = id;

    /* An input stays even if nothing reads it. */
    QP_EACH (input, ir->inputs)
        input->value->readers++;
    kept = 0;
    QP_EACH (value, ir->values) {
        if (!(*value)->readers && !((*value)->producer && is_read((*value)->producer))) {
            free_data(ir, *value);
            continue;
        }
        (*value)->id = (uint32_t)kept;
        ir->values.items[kept++] = *value;
    }
    ir->values.count = kept;
    QP_EACH (input, ir->inputs)
        input->value->readers--;
}

static qp_ir_value *current(qp_ir_value *value)
{
    return value->replacement ? value->replacement : value;
}

/* A rule may have replaced an op's first operand with a constant. */
static void put_constant_second(qp_ir_op *op)
{
    if (qp_ir_has(op, QP_IR_COMMUTES) && op->in[0]->data) {
        qp_ir_value *constant = op->in[0];
        op->in[0] = op->in[1];
        op->in[1] = constant;
    }
}

static bool reads_only_constants(const qp_ir_op *op)
{
    for (size_t slot = 0; slot < op->in_count; slot++)
        if (!op->in[slot]->data)
            return false;
    return !qp_ir_has(op, QP_IR_CONTROLS);
}

qp_ir_value *qp_ir_add_instead(qp_ir *ir, const qp_ir_op *op, const qp_ir_draft *draft)
{
    qp_ir_value *first = qp_ir_add(ir, draft), *fresh = first;
    for (qp_ir_value *old = op->out->next_result; old; old = old->next_result)
        old->replacement = fresh = fresh->next_result;
    return first;
}

static void replace(qp_ir *ir, qp_ir_value *old)
{
    qp_ir_value *fresh = old->replacement;
    fresh->readers += old->readers;
    fresh->is_output |= old->is_output;
    fresh->is_exact |= old->is_exact;
    fresh->is_bytes |= old->is_bytes;
    if (fresh->producer)
        fresh->name = old->name;
    fresh->given_range = qp_interval_union(fresh->given_range, old->given_range);
    old->readers = 1;
    drop_reader(ir, old);
}

void qp_ir_run_pass(qp_ir *ir, qp_ir_rule *rule, const char *name)
{
    __typeof__(ir->ops) ops = ir->ops;
    ir->ops = (__typeof__(ir->ops)){ 0 };
    qp_reserve(ir->ctx, &ir->ops, ops.count);
    ir->earlier_results = qp_new(ir->ctx, qp_map); /* so that shared weights stay shared */
    QP_EACH (each, ops) {
        qp_ir_op *op = *each;
        for (size_t slot = 0; slot < op->in_count; slot++)
            op->in[slot] = current(op->in[slot]);
        if (op->id % 1024 == 0)
            qp_poll(ir->ctx);
        ir->provenance = op->provenance;
        put_constant_second(op);
        qp_ir_draft draft = qp_ir_draft_of(op);
        op->out->replacement =
            reads_only_constants(op) ? qp_ir_add_instead(ir, op, &draft) : rule(ir, op);
        if (op->out->replacement) {
            QP_EACH_RESULT (result, op)
                replace(ir, result);
        } else {
            op->id = (uint32_t)ir->ops.count;
            qp_push(ir->ctx, &ir->ops, op);
        }
    }
    qp_release(ir->ctx, ops.items, ops.capacity * sizeof *ops.items);
    ir->earlier_results = NULL;
    QP_EACH (output, ir->outputs)
        output->value = current(output->value);
    qp_ir_prune(ir);
    if (ir->after_pass)
        ir->after_pass(ir, name);
}

qp_ir_value *qp_ir_join_reshapes(qp_ir *ir, qp_ir_op *op)
{
    return op->code == QP_IR_RESHAPE && qp_ir_made_by(op->in[0], QP_IR_RESHAPE)
               ? qp_ir_reshape(ir, op->in[0], &op->out->shape)
               : NULL;
}

static qp_ir_ports copy_ports(qp_ir *copy, qp_ir_ports ports)
{
    qp_ir_ports copies = { 0 };
    QP_EACH (port, ports)
        qp_push(copy->ctx, &copies, (qp_ir_port){ port->key, copy->values.items[port->value->id] });
    return copies;
}

qp_ir *qp_ir_copy(const qp_ir *ir)
{
    qp_ctx *ctx = ir->ctx;
    qp_ir *copy = qp_ir_new(ctx);
    QP_EACH (original, ir->values) {
        qp_ir_value *value = qp_clone(ctx, **original);
        value->owns_data = false;
        qp_push(ctx, &copy->values, value);
    }
    QP_EACH (original, ir->ops) {
        qp_ir_op *op = qp_clone(ctx, **original);
        op->in = qp_new_array(ctx, qp_ir_value *, op->in_count + 1);
        for (size_t slot = 0; slot < op->in_count; slot++)
            op->in[slot] = copy->values.items[(*original)->in[slot]->id];
        op->out = copy->values.items[op->out->id];
        QP_EACH_RESULT (result, op) {
            result->producer = op;
            if (result->next_result)
                result->next_result = copy->values.items[result->next_result->id];
        }
        qp_push(ctx, &copy->ops, op);
    }
    copy->inputs = copy_ports(copy, ir->inputs);
    copy->outputs = copy_ports(copy, ir->outputs);
    copy->states = ir->states;
    copy->variable_count = ir->variable_count;
    return copy;
}

qp_ir_readers *qp_ir_find_readers(const qp_ir *ir)
{
    qp_ir_readers *readers = qp_new_array(ir->ctx, qp_ir_readers, ir->values.count);
    QP_EACH (op, ir->ops)
        for (size_t slot = 0; slot < (*op)->in_count; slot++)
            qp_push(ir->ctx, &readers[(*op)->in[slot]->id], *op);
    return readers;
}
