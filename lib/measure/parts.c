#include "lib/measure/parts.h"

#include "lib/quantize/recipe.h"

enum { MOST_COLUMNS = 128, FARTHEST = 12 };

/* The ops that move the parts into place are run on constants that hold the parts' numbers. */
typedef struct finder {
    qp_ir *scratch;
    qp_ir_value **numbers; /* by the id of a value that was visited */
    qp_map firsts;         /* by the name of a node, since the turns of a loop make one part */
    size_t count, most_columns;
} finder;

static bool only_moves(const qp_ir_op *op)
{
    bool moves = qp_ir_has(op, QP_IR_COPIES) &&
                 !qp_ir_has(op, QP_IR_IS_ELEMENTWISE | QP_IR_REDUCES | QP_IR_HAS_WINDOW);
    for (size_t slot = 0; slot < op->in_count; slot++)
        moves &= qp_ir_is_real(op->in[slot]) || op->in[slot]->data;
    return moves;
}

static qp_ir_value *number_anew(finder *f, const qp_ir_value *value)
{
    const qp_ir_op *op = value->producer;
    /* Among probabilities, a column that hardly varies is a rare class. */
    bool has_units = op && !qp_ir_has(op, QP_IR_GIVES_PROBABILITIES);
    size_t columns =
        has_units && qp_ir_channels(value) <= f->most_columns ? qp_ir_channels(value) : 1;
    size_t **first = (size_t **)qp_map_slot(f->scratch->ctx, &f->firsts, value->name);
    if (!*first) {
        *first = qp_new(f->scratch->ctx, size_t);
        **first = f->count;
        f->count += columns;
    }
    qp_ir_value *numbers = qp_ir_new_constant(f->scratch, QP_FLOAT32, &value->shape);
    for (size_t i = 0; i < value->count; i++)
        ((float *)numbers->data)[i] = (float)(**first + i % columns);
    return numbers;
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than FARTHEST
static qp_ir_value *numbers_of(finder *f, const qp_ir_value *value, int distance)
{
    const qp_ir_op *op = value->producer;
    qp_ir_value **numbers = &f->numbers[value->id];
    if (*numbers)
        return *numbers;
    if (!qp_ir_is_real(value))
        return *numbers = qp_ir_copy_constant(f->scratch, value);
    if (op && qp_is_quantizer(op) && distance < FARTHEST)
        return *numbers = numbers_of(f, op->in[0], distance + 1);
    if (!op || distance == FARTHEST || !only_moves(op))
        return *numbers = number_anew(f, value);
    qp_ir_value **in = qp_new_array(f->scratch->ctx, qp_ir_value *, op->in_count);
    for (size_t slot = 0; slot < op->in_count; slot++)
        in[slot] = numbers_of(f, op->in[slot], distance + 1);
    qp_ir_draft draft = qp_ir_draft_of(op);
    draft.in = in;
    return *numbers = qp_ir_add(f->scratch, &draft);
}

const uint8_t *qp_find_parts(const qp_ir *ir, const qp_ir_value *output, bool splits_columns,
                             size_t *count)
{
    finder f = { qp_ir_new(ir->ctx), qp_new_array(ir->ctx, qp_ir_value *, ir->values.count),
                 .most_columns = splits_columns ? MOST_COLUMNS : 1 };
    f.scratch->largest_constant = f.scratch->largest_computed = SIZE_MAX;
    const float *numbers = numbers_of(&f, output, 0)->data;
    *count = f.count < QP_MOST_OUTPUT_PARTS ? f.count : QP_MOST_OUTPUT_PARTS;
    uint8_t *parts = qp_alloc_raw(ir->ctx, output->count);
    for (size_t i = 0; i < output->count; i++)
        parts[i] = (uint8_t)fminf(numbers[i], (float)*count - 1);
    qp_ir_prune(f.scratch);
    qp_release(ir->ctx, f.numbers, ir->values.count * sizeof *f.numbers);
    return parts;
}
