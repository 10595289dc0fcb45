#include "tests/support/c/ir_print.h"

typedef struct printer {
    qp_ctx *ctx;
    qp_buffer text;
    unsigned *numbers, count; /* by id; the values that are not constants are counted in order */
} printer;

#define PRINT(p, ...) qp_buffer_add((p)->ctx, &(p)->text, qp_format((p)->ctx, __VA_ARGS__))

static const char *sizes_of(const printer *p, const qp_ir_value *x)
{
    return x->shape.rank ? qp_shape_text(p->ctx, &x->shape).data : "";
}

static void print_operand(printer *p, const char *before, const qp_ir_value *x)
{
    double number;
    if (qp_ir_is_scalar(x, &number))
        PRINT(p, "%s%g", before, number);
    else if (x->data || x->weights)
        PRINT(p, "%sconst [%s]", before, sizes_of(p, x));
    else
        PRINT(p, "%s%%%u", before, p->numbers[x->id]);
}

static void print_definition(printer *p, const qp_ir_value *first)
{
    const qp_ir_op *op = first->producer;
    for (const qp_ir_value *x = first; x; x = x->next_result) {
        p->numbers[x->id] = p->count++;
        print_operand(p, x == first ? "" : ", ", x);
    }
    PRINT(p, " = %s", op ? qp_ir_info_of(op)->name : "input");
    for (size_t slot = 0; op && slot < op->in_count; slot++)
        print_operand(p, slot ? ", " : "(", op->in[slot]);
    PRINT(p, "%s", op ? ")" : "");
    if (op && !qp_interval_equal(op->clamp, QP_UNBOUNDED))
        PRINT(p, " clamp(%g, %g)", op->clamp.low, op->clamp.high);
    for (const qp_ir_value *x = first; x; x = x->next_result) {
        PRINT(p, " %s [%s]", qp_dtype_name(x->dtype), sizes_of(p, x));
        if (qp_ir_is_quantized(x))
            PRINT(p, " scale %g zero %d", x->quantization.scale, x->quantization.zero_point);
        PRINT(p, "%s%s", x->is_exact ? " exact" : "", x->next_result ? "," : "\n");
    }
}

qp_str qp_ir_print(const qp_ir *ir)
{
    printer p = { ir->ctx, .numbers = qp_new_array(ir->ctx, unsigned, ir->values.count) };
    QP_EACH (input, ir->inputs)
        print_definition(&p, input->value);
    QP_EACH (op, ir->ops)
        print_definition(&p, (*op)->out);
    QP_EACH (output, ir->outputs) {
        PRINT(&p, "output %.*s", QP_SHOW(output->key));
        print_operand(&p, " = ", output->value);
        PRINT(&p, "\n");
    }
    return qp_concat(ir->ctx, qp_buffer_str(&p.text));
}
