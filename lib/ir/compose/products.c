#include "lib/ir/compose/products.h"

#include "lib/ir/compose/axes.h"

static qp_ir_value *transposed(qp_ir *ir, qp_ir_value *x)
{
    return qp_ir_move_to_end(ir, x, x->shape.rank - 2);
}

static bool is_constant_matrix(const qp_ir_value *x, const qp_ir_value *other)
{
    return x->data && x->shape.rank <= other->shape.rank &&
           qp_shape_product(&x->shape, 0, x->shape.rank - 2) == 1;
}

qp_ir_value *qp_ir_multiply(qp_ir *ir, qp_ir_value *a, qp_ir_value *b)
{
    bool swaps = !b->data && is_constant_matrix(a, b);
    if (!swaps && !is_constant_matrix(b, a))
        return qp_ir_binary(ir, QP_IR_MATMUL, a, b);
    qp_ir_value *x = swaps ? transposed(ir, b) : a, *weights = swaps ? transposed(ir, a) : b;
    weights = qp_ir_remove_axes(ir, weights, (1U << (weights->shape.rank - 2)) - 1);
    qp_ir_value *y = qp_ir_binary(ir, QP_IR_DENSE, x, weights);
    return swaps ? transposed(ir, y) : y;
}

/* Einsum */

/* The label of each axis. Those of an ellipsis are digits, which count from its end. */
typedef struct labels {
    char of[QP_MAX_RANK + 1];
    int count;
} labels;

typedef struct term {
    qp_ir_value *value;
    labels labels;
} term;

static void require_equation(qp_ir *ir, bool holds)
{
    qp_ir_require(ir, holds, "its equation repeats a label, or does not fit its operands");
}

static bool has(const labels *l, char label)
{
    return strchr(l->of, label) != NULL;
}

static void append(qp_ir *ir, labels *l, char label)
{
    require_equation(ir, l->count < QP_MAX_RANK && label && !has(l, label));
    l->of[l->count++] = label;
}

static int named_axes(qp_str text)
{
    return (int)(text.size % 256) - (qp_str_contains(text, QP_STR("...")) ? 3 : 0);
}

static labels parse_labels(qp_ir *ir, qp_str text, int unnamed)
{
    labels l = { 0 };
    for (size_t i = 0; i < text.size; i++) {
        if (!qp_str_starts(qp_str_from(text, i), QP_STR("..."))) {
            append(ir, &l, text.data[i]);
            continue;
        }
        for (int left = unnamed; left > 0; left--)
            append(ir, &l, (char)('0' + left));
        i += 2;
    }
    return l;
}

static int64_t size_of(const term *x, char label)
{
    return x->value->shape.dims[strchr(x->labels.of, label) - x->labels.of];
}

static qp_ir_value *arrange(qp_ir *ir, const term *x, const labels *wanted)
{
    int32_t order[QP_MAX_RANK] = { 0 };
    require_equation(ir, wanted->count == x->labels.count);
    for (int i = 0; i < wanted->count; i++) {
        require_equation(ir, has(&x->labels, wanted->of[i]));
        order[i] = (int32_t)(strchr(x->labels.of, wanted->of[i]) - x->labels.of);
    }
    return qp_ir_transpose(ir, x->value, order);
}

/* Sums over the axes that nothing else names. */
static void sum_own_axes(qp_ir *ir, term *x, const labels *other, const labels *result)
{
    labels kept = { 0 };
    uint32_t axes = 0;
    for (int axis = 0; axis < x->labels.count; axis++)
        if (has(other, x->labels.of[axis]) || has(result, x->labels.of[axis]))
            append(ir, &kept, x->labels.of[axis]);
        else
            axes |= 1U << axis;
    *x = (term){ qp_ir_remove_axes(ir, qp_ir_reduce(ir, QP_IR_SUM, x->value, axes), axes), kept };
}

/* Appends those labels of `x` whose presence in `other` and in `result` is as the two flags say.
 * Returns the product of the sizes that the term `sizes` has for them. */
static int64_t pick(qp_ir *ir, labels *picked, const term *x, const term *sizes,
                    const labels *other, bool in_other, const labels *result, bool in_result)
{
    int64_t product = 1;
    for (const char *label = x->labels.of; *label; label++)
        if (has(other, *label) == in_other && has(result, *label) == in_result) {
            append(ir, picked, *label);
            product *= size_of(sizes, *label);
        }
    return product;
}

/* [batch..., rows, inner] times [batch..., inner, columns]. Batch axes may broadcast. */
static term contract(qp_ir *ir, const term *a, const term *b, const labels *result)
{
    labels left = { 0 }, right = { 0 };
    pick(ir, &left, a, a, &b->labels, true, result, true);
    right = left;
    int batch = left.count;
    int64_t rows = pick(ir, &left, a, a, &b->labels, false, result, true);
    term y = { .labels = left };
    int64_t inner = pick(ir, &left, a, a, &b->labels, true, result, false);
    int64_t other_inner = pick(ir, &right, a, b, &b->labels, true, result, false);
    int64_t columns = pick(ir, &right, b, b, &a->labels, false, result, true);
    pick(ir, &y.labels, b, b, &a->labels, false, result, true);

    qp_ir_value *sides[] = { arrange(ir, a, &left), arrange(ir, b, &right) };
    for (int i = 0; i < 2; i++) {
        qp_shape shape = sides[i]->shape;
        shape.rank = batch;
        qp_ir_append_axis(ir, &shape, i ? other_inner : rows);
        qp_ir_append_axis(ir, &shape, i ? columns : inner);
        sides[i] = qp_ir_reshape(ir, sides[i], &shape);
    }
    y.value = qp_ir_multiply(ir, sides[0], sides[1]);
    qp_shape shape = y.value->shape;
    shape.rank = y.labels.count;
    for (int axis = batch; axis < shape.rank; axis++)
        shape.dims[axis] = size_of(has(&a->labels, y.labels.of[axis]) ? a : b, y.labels.of[axis]);
    y.value = qp_ir_reshape(ir, y.value, &shape);
    return y;
}

qp_ir_value *qp_ir_einsum(qp_ir *ir, qp_str equation, qp_ir_values operands)
{
    qp_str rest = equation, left = { 0 };
    qp_str_split(&rest, '-', &left);
    require_equation(ir, qp_str_starts(rest, QP_STR(">")) && operands.count >= 1 &&
                             operands.count <= 2);
    term terms[2] = { 0 };
    int most_unnamed = 0;
    for (size_t i = 0; i < operands.count; i++) {
        qp_str text = { 0 };
        qp_str_split(&left, ',', &text);
        terms[i].value = operands.items[i];
        int unnamed = terms[i].value->shape.rank - named_axes(text);
        most_unnamed = unnamed > most_unnamed ? unnamed : most_unnamed;
        terms[i].labels = parse_labels(ir, text, unnamed);
        require_equation(ir, terms[i].labels.count == terms[i].value->shape.rank);
    }
    labels result = parse_labels(ir, qp_str_from(rest, 1), most_unnamed);
    sum_own_axes(ir, &terms[0], &terms[1].labels, &result);
    if (!terms[1].value)
        return arrange(ir, &terms[0], &result);
    sum_own_axes(ir, &terms[1], &terms[0].labels, &result);
    term product = contract(ir, &terms[0], &terms[1], &result);
    return arrange(ir, &product, &result);
}
