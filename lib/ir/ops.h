/* The ops of the IR. Each is a row of op_table.h, which names the shape rule and the kernel in the
 * file of its family. Passes ask the row what an op can do. families/table.c defines the table. */
#ifndef QP_IR_OPS_H
#define QP_IR_OPS_H

#include "lib/base/types.h"
#include "lib/kernels/simd.h"

typedef struct qp_ir qp_ir;
typedef struct qp_ir_op qp_ir_op;

typedef enum qp_ir_code {
    QP_IR_NONE,
#define OP(id, ...) QP_IR_##id,
#include "lib/ir/op_table.h"
#undef OP
    QP_IR_COUNT
} qp_ir_code;

typedef enum qp_ir_trait {
    /* Its operands are data, constant weights whose last axis is the output channel, and a bias. */
    QP_IR_IS_LAYER = 1 << 0,
    QP_IR_IS_ELEMENTWISE = 1 << 1, /* over operands that broadcast */
    QP_IR_COMMUTES = 1 << 2,
    QP_IR_TAKES_CLAMP = 1 << 3, /* a ReLU after it is fused into it, as its `clamp` */
    /* It computes nothing: each element of its result is a copy of one of an operand's. */
    QP_IR_COPIES = 1 << 4,
    QP_IR_AVERAGES = 1 << 5,      /* its result lies between its operand's extremes */
    QP_IR_TAKES_LARGEST = 1 << 6, /* very low values hardly change its result */
    QP_IR_DECIDES = 1 << 7,       /* it compares values, and gives truth values or indices */
    /* Scaling a channel of its data by a positive number scales that channel of its result. */
    QP_IR_KEEPS_SCALE = 1 << 8,
    QP_IR_REDUCES = 1 << 9,     /* over params.axes */
    QP_IR_HAS_WINDOW = 1 << 10, /* params.window slides over its operand */
    QP_IR_ALIASES = 1 << 11,    /* its result is its operand's memory */
    QP_IR_PADS = 1 << 12,       /* by params.pad */
    QP_IR_IS_AFFINE = 1 << 13,  /* in its first operand */
    QP_IR_ADDS = 1 << 14,       /* a sum, or a difference if it does not commute */
    QP_IR_ROUNDS = 1 << 15,     /* to a whole number, or gives what is left after that */
    QP_IR_GIVES_PROBABILITIES = 1 << 16,
    QP_IR_CONTROLS = 1 << 24,      /* it makes a loop, and is never computed as a constant */
    QP_IR_OUTLASTS_STEP = 1 << 25, /* its result's memory is kept through all steps of its loop */
    QP_IR_CALLS = 1 << 26,         /* params.subgraphs */
    QP_IR_HAS_EFFECT = 1 << 30,    /* it must run, though nothing reads its result */
} qp_ir_trait;

/* The type and shape of a result. A shape rule gets them as the op's draft has them, and changes
 * what follows from the operands. */
typedef struct qp_ir_type {
    qp_dtype dtype;
    qp_shape shape;
    const struct qp_ir_type *next; /* of the next result; the rule sets it if there are several */
} qp_ir_type;

/* What a kernel works out once, before its first run. */
typedef struct qp_ir_prepared {
    void *packed; /* a layer's weights; ops with the same weights share it */
    size_t packed_size;
    size_t scratch_size;   /* in bytes, for each thread */
    const void *rescaling; /* the multipliers of a quantized layer */
} qp_ir_prepared;

/* One run of a kernel. It may be on any thread, and so it neither allocates nor fails. */
typedef struct qp_ir_call {
    const qp_ir_op *op;
    const void **in;
    void *out;
    qp_interval clamp; /* in place of the op's own */
    const qp_ir_prepared *prepared;
    void *scratch;
    const qp_simd *simd;
    const qp_ctx *ctx;
    qp_rounding rounding; /* of an op on quantized values */
    /* Set by a kernel that meets a value it cannot take: words that follow the node's name. */
    const char *fault;
    void **further_out; /* for the results after the first */
    uint32_t step;      /* of the loop that the op is in */
} qp_ir_call;

typedef void qp_ir_shape_rule(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result);
typedef void qp_ir_preparer(const qp_ir *ir, const qp_ir_op *op, qp_ir_prepared *prepared);
typedef void qp_ir_kernel(qp_ir_call *call);
typedef double qp_ir_formula(double a, double b, double c);
typedef int64_t qp_ir_integer_formula(int64_t a, int64_t b);

typedef struct qp_ir_info {
    const char *name;
    qp_ir_shape_rule *shape; /* also checks the operands, so that the kernel can trust them */
    qp_ir_kernel *run;
    uint64_t traits;
    qp_ir_preparer *prepare;                       /* may be NULL */
    uint64_t (*multiply_adds)(const qp_ir_op *op); /* of a layer or a matrix product */
    qp_ir_formula *formula; /* of an elementwise op; of a reduction, how it joins two values */
    /* For integers, if set. A double holds only 53 bits, and the products of a hash have more. */
    qp_ir_integer_formula *exact;
    qp_span_kernel span; /* vector code for the formula on floats, if there is any */
    double start;        /* of a reduction, a sum or a product: its result over no values */
} qp_ir_info;

extern const qp_ir_info qp_ir_table[QP_IR_COUNT];

/* For a kernel whose work can far exceed the size of its operands. It adds `steps` to the count in
 * `since_asked`, and after about a million of them asks whether the job must stop. */
bool qp_ir_stops_after(const qp_ir_call *call, uint64_t steps, uint64_t *since_asked);

/* Of a layer or a matrix product, in all steps of its loop; 0 for any other op. */
uint64_t qp_ir_multiply_adds(const qp_ir_op *op);

/* An estimate of the time that any op takes in one run, in multiply-adds. */
uint64_t qp_ir_work(const qp_ir_op *op);

#endif
