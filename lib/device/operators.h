/* What TensorFlow Lite 2.19 accepts: for each op of the IR, its operator and that operator's types,
 * ranks and rules. The kernels check few of these, and compute garbage or abort instead. */
#ifndef QP_DEVICE_OPERATORS_H
#define QP_DEVICE_OPERATORS_H

#include "lib/ir/ir.h"

/* The types that an operator may work in. */
typedef enum qp_kernel_type {
    QP_KERNEL_FLOAT,
    QP_KERNEL_INT8,
    QP_KERNEL_INT16,
    QP_KERNEL_INT32,
    QP_KERNEL_INT64,
    QP_KERNEL_BOOL,
    QP_KERNEL_TYPES
} qp_kernel_type;

typedef enum qp_operator_rule {
    QP_SHARES_GRID = 1 << 0, /* it cannot rescale: operands and result share scale and zero point */
    QP_NOT_IN_MICRO = 1 << 1,
    QP_TAKES_SMALL_INTEGERS = 1 << 2, /* also int8, uint8 and int16 that are not quantized */
    QP_NO_INT4 = 1 << 3,
    QP_NO_INT4_WITH_INT16 = 1 << 4,
    QP_NEEDS_COARSE_INPUT = 1 << 5, /* it aborts on an operand whose scale is tiny */
    QP_CODES_AS_INT32 = 1 << 6,     /* where it has no kernel for codes, they are cast to int32 */
    QP_WORKS_IN_PLACE = 1 << 7,     /* the built-in kernel may write over an operand */
    QP_WRONG_IF_RESCALING = 1 << 8, /* Micro's kernel ignores the grid of the result */
    QP_ROUNDS_DOWN =
        1 << 9, /* so the least error in an operand can be a whole step in its result */
} qp_operator_rule;

typedef struct qp_operator {
    const char *name;
    int code;
    uint8_t options_type;              /* 0 if it has no table of options; settings.c fills that */
    uint8_t versions[QP_KERNEL_TYPES]; /* 0 where there is no kernel */
    uint32_t rules;
    int most_axes; /* 0 for any number; with a limit, ranks.c must know how to merge its axes */
    qp_quantization fixed; /* of its int8 result, if the kernel dictates that */
} qp_operator;

/* The operator for an op code. Its name is NULL if the runtime has none. */
const qp_operator *qp_operator_for(qp_ir_code code);

/* The same for an op, where the choice also depends on the op's parameters. */
const qp_operator *qp_operator_of(const qp_ir_op *op);

typedef struct qp_operator_age {
    int version; /* in the file, so that runtimes too old for the op refuse to load it */
    int release; /* the minor number of the first TensorFlow Lite 2.x that computes it rightly */
} qp_operator_age;

qp_operator_age qp_operator_age_of(const qp_ir_op *op);

/* The oldest release of TensorFlow Lite that computes a file rightly, such as "2.11.0". */
qp_str qp_min_runtime_version(const qp_ir *file);

/* Fails with limit_exceeded if the runtime would not load a FlatBuffer of so many tables. */
void qp_check_table_count(qp_ctx *ctx, size_t tables);

/* The tables that the file of a float or a quantized model has at least. */
size_t qp_least_table_count(const qp_ir *ir);

/* Whether TensorFlow Lite Micro runs an op of a file. */
bool qp_is_in_micro(const qp_ir_op *op);

/* The operand whose type is the one that the op works in. */
static inline const qp_ir_value *qp_main_operand(const qp_ir_op *op)
{
    return op->in[op->code == QP_IR_SELECT];
}

/* QP_KERNEL_TYPES for plain integers that are not int32 or int64. */
qp_kernel_type qp_kernel_type_of(const qp_ir_value *value);

/* Whether the operator has any of these rules. */
static inline bool qp_has_rule(qp_ir_code code, uint32_t rules)
{
    return (qp_operator_for(code)->rules & rules) != 0;
}

#endif
