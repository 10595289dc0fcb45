#include "lib/ir/region.h"

#include "lib/ir/rewrite.h"

/* Adds an op to the region, if it is elementwise on `count` real numbers or truth values. */
static bool absorb(qp_region *r, const qp_ir_op *op, size_t count)
{
    if (r->count == QP_REGION_OPS || !op || !qp_ir_has(op, QP_IR_IS_ELEMENTWISE) ||
        op->code == QP_IR_FAKE_QUANT || qp_ir_is_integer(op->out))
        return false;
    for (size_t slot = 0; slot < op->in_count; slot++) {
        const qp_ir_value *x = op->in[slot];
        bool varies = x->data && x->count != 1;
        if (qp_ir_is_integer(x) || (!x->data && x->count != count) ||
            (varies && r->varying && !qp_shapes_equal(&x->shape, &r->varying->shape)))
            return false;
        r->varying = varies ? x : r->varying;
    }
    r->ops[r->count++] = op;
    return true;
}

static bool holds(const qp_region *r, const qp_ir_op *op)
{
    for (size_t i = 0; i < r->count; i++)
        if (r->ops[i] == op)
            return true;
    return false;
}

/* What a region reads from outside, other than constants. */
typedef struct boundary {
    qp_ir_value *latest; /* the value that is computed last */
    uint32_t uses;       /* of that value, within the region */
    bool is_only;        /* it reads no other */
} boundary;

static boundary find_boundary(const qp_region *r)
{
    boundary b = { .is_only = true };
    for (size_t i = 0; i < r->count; i++)
        for (size_t slot = 0; slot < r->ops[i]->in_count; slot++) {
            qp_ir_value *x = r->ops[i]->in[slot];
            if (x->data || holds(r, x->producer))
                continue;
            b.is_only &= !b.latest || b.latest == x;
            if (!b.latest ||
                (x->producer && (!b.latest->producer || x->producer->id > b.latest->producer->id)))
                b = (boundary){ x, 0, b.is_only };
            b.uses += b.latest == x;
        }
    return b;
}

bool qp_region_grow(qp_region *region, const qp_ir_op *last)
{
    qp_region r = *region;
    if (!qp_ir_is_real(last->out))
        return false;
    for (boundary b = find_boundary(&r);;) {
        if (r.count && (!b.latest || b.uses != b.latest->readers))
            return false;
        if (!absorb(&r, r.count ? b.latest->producer : last, last->out->count))
            return false;
        b = find_boundary(&r);
        if (b.is_only && b.latest && qp_ir_is_real(b.latest)) {
            r.input = b.latest;
            *region = r;
            return true;
        }
    }
}

size_t qp_region_steps(const qp_region *r, size_t index, qp_ir_step *steps)
{
    uint8_t results[QP_REGION_OPS];
    size_t count = 0;
    for (size_t i = r->count; i-- > 0;) {
        const qp_ir_op *op = r->ops[i];
        bool is_function = op->code == QP_IR_FUNCTION;
        if (count + (is_function ? op->params.function.count : op->in_count + 1) > QP_IR_MOST_STEPS)
            return 0;
        qp_ir_step step = { op->code, op->out->dtype, .operand_count = (uint8_t)op->in_count,
                            .clamp = op->clamp };
        for (size_t slot = 0; slot < op->in_count; slot++) {
            const qp_ir_value *x = op->in[slot];
            if (x->data) {
                steps[count++] =
                    (qp_ir_step){ .dtype = x->dtype,
                                  .constant = ((const float *)x->data)[x->count > 1 ? index : 0] };
                step.operands[slot] = (uint8_t)count;
            }
            for (size_t j = i + 1; j < r->count; j++)
                step.operands[slot] = r->ops[j]->out == x ? results[j] : step.operands[slot];
        }
        size_t first = count;
        for (size_t j = 0; is_function && j < op->params.function.count; j++) {
            qp_ir_step *inner = &steps[count++];
            *inner = op->params.function.steps[j];
            for (uint8_t *from = inner->operands; from < inner->operands + 3; from++)
                *from = *from ? (uint8_t)(*from + first) : step.operands[0];
        }
        if (!is_function)
            steps[count++] = step;
        results[i] = (uint8_t)count;
    }
    return count;
}

void qp_region_take_provenance(qp_ir *ir, const qp_region *region)
{
    qp_ir_op merged = { .provenance = ir->provenance };
    for (size_t i = region->count; i-- > 0;)
        qp_ir_merge_provenance(ir, &merged, region->ops[i]);
    ir->provenance = merged.provenance;
}
