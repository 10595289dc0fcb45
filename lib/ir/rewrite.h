/* Changes an IR. A pass is a rule that qp_ir_rewrite applies to each op. */
#ifndef QP_IR_REWRITE_H
#define QP_IR_REWRITE_H

#include "lib/ir/build.h"

/* Returns the value that replaces the op's result, or NULL to keep the op. It may add ops,
 * which come before this one, and change this op or the ones before it. */
typedef qp_ir_value *qp_ir_rule(qp_ir *ir, qp_ir_op *op);

/* For a rule that may meet an op with several results: adds a changed draft of that op, whose
 * further results replace the op's own. Returns the first. */
qp_ir_value *qp_ir_add_instead(qp_ir *ir, const qp_ir_op *op, const qp_ir_draft *draft);

/* Applies a rule to each op in order, and then prunes. The counts of readers are right at every
 * step. An op whose operands have all become constants is computed, and the rule does not see it.
 */
void qp_ir_run_pass(qp_ir *ir, qp_ir_rule *rule, const char *name);
#define qp_ir_rewrite(ir, rule) qp_ir_run_pass(ir, rule, #rule)

/* A rule that makes one reshape of two in a row. */
qp_ir_value *qp_ir_join_reshapes(qp_ir *ir, qp_ir_op *op);

/* Drops what the outputs do not need, and numbers the rest anew. */
void qp_ir_prune(qp_ir *ir);

/* Sets or appends an operand, and frees the one that it replaces if nothing else reads that. */
void qp_ir_set_operand(qp_ir *ir, qp_ir_op *op, size_t slot, qp_ir_value *value);

/* Adds the nodes of `absorbed` to the provenance of `op`. */
void qp_ir_merge_provenance(qp_ir *ir, qp_ir_op *op, const qp_ir_op *absorbed);

/* A copy with the same ids, which shares the data of the constants. */
qp_ir *qp_ir_copy(const qp_ir *ir);

/* By the id of a value: the ops that read it, in order. */
typedef QP_VEC(qp_ir_op *) qp_ir_readers;
qp_ir_readers *qp_ir_find_readers(const qp_ir *ir);

/* The ops of a loop, from its LOOP to this REPEAT. The list is a part of the IR's own. */
static inline qp_ir_readers qp_ir_body_of(const qp_ir *ir, const qp_ir_op *repeat)
{
    size_t first = repeat->in[0]->producer->id, count = repeat->id + 1 - first;
    return (qp_ir_readers){ ir->ops.items + first, count, count };
}

#endif
