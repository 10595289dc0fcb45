/* TensorFlow Lite's operators, of which the files of every device are made: for each op of the IR,
 * the operator that stands for it, and where a file holds the op's parameters. The same table has
 * the operators that only other converters write. */
#ifndef QP_DEVICE_OPERATORS_H
#define QP_DEVICE_OPERATORS_H

#include "lib/ir/ir.h"

/* An operator's index is its op's code, or one of these where the op's parameters decide. */
enum {
    QP_RELU6 = QP_IR_COUNT,
    QP_RELU_N1_TO_1,
    QP_PAD_WITH_VALUE,
    QP_DEQUANTIZE,
    QP_OPERATOR_COUNT
};

/* The types that an operator may work in. */
typedef enum qp_kernel_type {
    QP_KERNEL_SMALL_INTEGER, /* any other integer that is not quantized */
    QP_KERNEL_FLOAT = 1 << 0,
    QP_KERNEL_INT8 = 1 << 1,
    QP_KERNEL_INT16 = 1 << 2,
    QP_KERNEL_INT32 = 1 << 3,
    QP_KERNEL_INT64 = 1 << 4,
    QP_KERNEL_BOOL = 1 << 5,
} qp_kernel_type;

/* What a field in an operator's table of options holds. */
/* clang-format off */
typedef enum qp_option_field {
    QP_FIELD_NONE, QP_FIELD_ACTIVATION, QP_FIELD_RESULT_TYPE,
    QP_FIELD_UNUSED, /* no kernel for float activations reads it */
    QP_FIELD_PADDING, QP_FIELD_STRIDE_X, QP_FIELD_STRIDE_Y, QP_FIELD_DILATION_X, QP_FIELD_DILATION_Y,
    QP_FIELD_WIDTH, QP_FIELD_HEIGHT, QP_FIELD_DEPTH_MULTIPLIER, QP_FIELD_KEEPS_AXES,
    QP_FIELD_WEIGHTS_FORMAT, QP_FIELD_TRANSPOSES_LEFT, QP_FIELD_TRANSPOSES_RIGHT,
    QP_FIELD_ALIGN_CORNERS, QP_FIELD_HALF_PIXELS, QP_FIELD_SLOPE, QP_FIELD_BETA, QP_FIELD_BY_TANH,
    QP_FIELD_KEEPS_REDUCED, QP_FIELD_OPEN_STARTS, QP_FIELD_OPEN_ENDS, QP_FIELD_REPEATS_EDGE,
    QP_FIELD_AXIS, QP_FIELD_BATCH_AXES, QP_FIELD_CELL_ACTIVATION, QP_FIELD_FIRST_GRAPH,
    QP_FIELD_SECOND_GRAPH,
    /* These are only read. */
    QP_FIELD_STRIDE_Z, QP_FIELD_DILATION_Z, QP_FIELD_ELLIPSIS, QP_FIELD_NEW_AXES, QP_FIELD_SHRINKS,
    QP_FIELD_ENDS_ARE_LENGTHS, QP_FIELD_SIZES, QP_FIELD_PARTS, QP_FIELD_BLOCK, QP_FIELD_EXCLUSIVE,
    QP_FIELD_REVERSE, QP_FIELD_RADIUS, QP_FIELD_BIAS,
    QP_FIELD_COUNT
} qp_option_field;

/* The parameters that an operator takes as constant operands. */
typedef enum qp_constant_operands {
    QP_TAKES_NONE, QP_TAKES_SHAPE, QP_TAKES_IMAGE_SIZE, QP_TAKES_BLOCKS, QP_TAKES_PADDINGS,
    QP_TAKES_BOUNDS, QP_TAKES_ORDER, QP_TAKES_AXIS, QP_TAKES_AXES, QP_TAKES_COUNT
} qp_constant_operands;
/* clang-format on */

typedef struct qp_operator {
    const char *name;
    int code;                            /* in the schema's BuiltinOperator */
    uint8_t options_type;                /* in its BuiltinOptions; 0 for none */
    uint8_t int8_version, int16_version; /* 0 if it has no such kernel */
    uint8_t options[8];                  /* of qp_option_field, in the schema's order */
    uint8_t further_options[8];          /* the fields after those, which are only read */
    qp_constant_operands constants;
    /* Its operands in order: a digit up to "F" is one of the op's, a letter from "a" one of the
     * constants, and "-" is absent. NULL means the op's, and then the constants. */
    const char *operand_order;
} qp_operator;

size_t qp_operator_index(const qp_ir_op *op);

/* Its name is NULL if there is none. */
const qp_operator *qp_operator_of(const qp_ir_op *op);

/* By the schema's number; NULL if it is unknown. `code` gets the op that it stands for, if any. */
const qp_operator *qp_find_operator(int number, qp_ir_code *code);

/* The operand whose type is the one that the op works in. */
static inline const qp_ir_value *qp_main_operand(const qp_ir_op *op)
{
    return op->in[op->code == QP_IR_SELECT];
}

qp_kernel_type qp_kernel_type_of(const qp_ir_value *value);

/* Fails with limit_exceeded if no runtime would load a FlatBuffer of so many tables. */
void qp_check_table_count(qp_ctx *ctx, size_t tables);

/* The tables that the file of a float or a quantized model has at least. */
size_t qp_least_table_count(const qp_ir *ir);

#endif
