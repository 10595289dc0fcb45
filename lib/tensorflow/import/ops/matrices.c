/* Matrix products, in all the ways in which TensorFlow writes them. */
#include "lib/tensorflow/import/ops/families.h"

#include "lib/ir/compose/products.h"

/* Which attributes say that an operand is transposed. */
enum { TRANSPOSE_ATTRS, ADJOINT_ATTRS };

static qp_ir_value *matmul(qp_translator *t)
{
    static const char *const attrs[2][2] = { { "transpose_a", "transpose_b" },
                                             { "adj_x", "adj_y" } };
    qp_ir_value *sides[2];
    for (size_t i = 0; i < 2; i++) {
        sides[i] = qp_in(t, i);
        qp_ir_require(t->ir, sides[i]->shape.rank >= 2,
                      "one of its operands has fewer than two axes");
        if (qp_attr_bool(t->node, attrs[t->row->variant][i], false))
            sides[i] = qp_ir_move_to_end(t->ir, sides[i], sides[i]->shape.rank - 2);
    }
    return qp_ir_multiply(t->ir, sides[0], sides[1]);
}

static qp_ir_value *einsum(qp_translator *t)
{
    qp_ir_values operands = { 0 };
    for (size_t slot = 0; slot < t->operands.count; slot++)
        qp_push(t->ir->ctx, &operands, qp_in(t, slot));
    return qp_ir_einsum(t->ir, qp_attr_string(t->node, "equation"), operands);
}

const qp_translation qp_matrix_translations[] = {
    { "MatMul", matmul, 0, TRANSPOSE_ATTRS },
    { "BatchMatMul", matmul, 0, ADJOINT_ATTRS },
    { "BatchMatMulV2", matmul, 0, ADJOINT_ATTRS },
    { "BatchMatMulV3", matmul, 0, ADJOINT_ATTRS },
    { "Einsum", einsum, 0, 0 },
    { 0 },
};
