/* Matrix products. */
#include "lib/onnx/ops/families.h"

#include "lib/ir/compose/products.h"

/* A vector counts as one row on the left, and as one column on the right. */
static qp_view multiply(qp_ir *ir, qp_view a, qp_view b)
{
    bool is_row = a.shape.rank == 1, is_column = b.shape.rank == 1;
    qp_view y = qp_view_multiply(ir, is_row ? qp_view_insert_axis(ir, a, 0) : a,
                                 is_column ? qp_view_insert_axis(ir, b, 1) : b);
    return qp_view_remove_axes(ir, y, (uint32_t)(is_row | is_column << 1) << (y.shape.rank - 2));
}

static qp_view matmul(qp_onnx_call *c)
{
    return multiply(c->ir, qp_onnx_in(c, 0), qp_onnx_in(c, 1));
}

static qp_view gemm_operand(qp_onnx_call *c, size_t slot, const char *transposes)
{
    qp_view x = qp_onnx_in(c, slot);
    int last = x.shape.rank - 1;
    return qp_onnx_int(c, transposes, 0) && last > 0 ? qp_view_swap_axes(c->ir, x, last - 1, last)
                                                     : x;
}

static qp_view scaled(qp_ir *ir, qp_view x, float factor)
{
    return factor == 1 ? x : qp_view_with_number(ir, QP_IR_MUL, x, factor);
}

static qp_view gemm(qp_onnx_call *c)
{
    qp_view a = gemm_operand(c, 0, "transA");
    qp_view y = scaled(c->ir, multiply(c->ir, a, gemm_operand(c, 1, "transB")),
                       qp_onnx_float(c, "alpha", 1));
    qp_view addend = qp_onnx_operand(c, 2).tensor;
    float beta = qp_onnx_float(c, "beta", 1);
    return addend.value && beta != 0
               ? qp_view_binary(c->ir, QP_IR_ADD, y, scaled(c->ir, addend, beta))
               : y;
}

/* Without "->", the result has the ellipsis and then the labels that occur once, in their order. */
static qp_str explicit_equation(qp_ctx *ctx, qp_str written)
{
    qp_buffer equation = { 0 };
    size_t counts[UINT8_MAX + 1] = { 0 };
    for (size_t i = 0; i < written.size; i++) {
        counts[(uint8_t)written.data[i]]++;
        if (written.data[i] != ' ')
            qp_push(ctx, &equation, written.data[i]);
    }
    if (counts['>'])
        return qp_buffer_str(&equation);
    qp_buffer_add(ctx, &equation, counts['.'] ? QP_STR("->...") : QP_STR("->"));
    for (int label = 'A'; label <= 'z'; label++)
        if (counts[label] == 1)
            qp_push(ctx, &equation, (char)label);
    return qp_buffer_str(&equation);
}

static qp_view einsum(qp_onnx_call *c)
{
    qp_ir *ir = c->ir;
    qp_ir_require(ir, c->operands.count <= 2, "it has more than two operands");
    qp_ir_values operands = { 0 };
    for (size_t slot = 0; slot < c->operands.count; slot++)
        qp_push(ir->ctx, &operands, qp_view_value(ir, qp_onnx_in(c, slot)));
    return qp_view_of(
        qp_ir_einsum(ir, explicit_equation(ir->ctx, qp_onnx_string(c, "equation")), operands));
}

const qp_onnx_row qp_onnx_product_rows[] = {
    { "MatMul", matmul, .traits = QP_ONNX_LAYER },
    { "Gemm", gemm, .traits = QP_ONNX_LAYER },
    { "Einsum", einsum, .traits = QP_ONNX_LAYER },
    { 0 },
};
