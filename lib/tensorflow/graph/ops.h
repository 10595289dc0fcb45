/* What quantd knows about each op. The rows are in op_table.h; passes keep no op lists. */
#ifndef QP_TENSORFLOW_GRAPH_OPS_H
#define QP_TENSORFLOW_GRAPH_OPS_H

#include "lib/base/str.h"

#include <stdint.h>

/* What an op does to the range of the values that pass through it. */
typedef enum qp_role {
    QP_ROLE_FLOAT,       /* has no int8 kernel, or is unknown */
    QP_ROLE_INPUT,       /* brings data into the graph */
    QP_ROLE_STORAGE,     /* a constant or a variable */
    QP_ROLE_LAYER,       /* multiplies data by weights */
    QP_ROLE_BATCH_NORM,  /* folds into a layer */
    QP_ROLE_OWN_RANGE,   /* its result needs a range of its own */
    QP_ROLE_KEEPS_RANGE, /* passes on its operand's range */
    QP_ROLE_FIXED_RANGE, /* its int8 kernel dictates the range */
    QP_ROLE_JOIN,        /* puts tensors of several ranges into one */
    QP_ROLE_DECIDES,     /* reads int8 values, gives indices or truth values */
    QP_ROLE_SHAPE,       /* reads no values */
    QP_ROLE_QUANTIZER,
    QP_ROLE_CALL,   /* runs functions of the graph's library */
    QP_ROLE_LOSS,   /* where a model ends and its training begins */
    QP_ROLE_UPKEEP, /* assignments, Savers, summaries: never part of the model */
} qp_role;

typedef enum qp_trait {
    QP_ADDS = 1 << 0,
    QP_MULTIPLIES = 1 << 1,
    QP_COMMUTES = 1 << 2,
    QP_FUSES = 1 << 3,       /* an activation that becomes part of the op before it */
    QP_TAKES_FUSED = 1 << 4, /* such an op, other than a layer */
    QP_FORWARDS = 1 << 5,    /* gives its operand as it is */
    QP_RESHAPES = 1 << 6,    /* gives its operand's values, in order, in another shape */
    QP_REDUCES = 1 << 7,     /* over the axes in input 1 */
    QP_POOLS = 1 << 8,
    QP_VARIABLE = 1 << 9,
    QP_ASSIGNS = 1 << 10, /* input 0 is a variable, and input 1 a value */
    QP_RANDOM = 1 << 11,
    QP_ROUTES = 1 << 12, /* control flow */
    QP_CONVOLVES = 1 << 13,
    QP_ELEMENTWISE = 1 << 14, /* its result has the shape that its operands broadcast to */
    QP_SHUNS_ZERO = 1 << 15,  /* has no finite result for it */
    QP_PERMUTES = 1 << 16,
    QP_CONCATENATES = 1 << 17,
    QP_FAKE_QUANTIZES = 1 << 18,
    QP_GATHERS = 1 << 19, /* looks up rows of its operand, as an embedding does */
    QP_SAVES = 1 << 20,   /* to a checkpoint; its `type_attr` lists the types */
    QP_RESTORES = 1 << 21,
    QP_FILLS_TABLE = 1 << 22, /* input 0 is a lookup table */
    QP_SUBTRACTS = 1 << 23,
    QP_DIVIDES = 1 << 24,
    QP_SOFTMAXES = 1 << 25,
    QP_ENDS_MODELS = 1 << 26, /* is often a model's last op, which its role does not show */
    QP_UNDILATES = 1 << 27,   /* ends a dilated convolution, and becomes part of it */
    QP_USES_LIST = 1 << 28,   /* stores values in a tensor list, or takes them out of one */
    QP_ORDERS = 1 << 29,      /* tells which of its two operands is larger */
    QP_MAY_CHANGE = 1 << 30,  /* what it forwards may be fed over, or assigned to */
} qp_trait;

/* More traits, since an enumerator has only 31 bits. */
#define QP_CASTS (UINT64_C(1) << 31)
#define QP_RESIZES (UINT64_C(1) << 32)
#define QP_SLICES (UINT64_C(1) << 33)
#define QP_GIVES_REFERENCE (UINT64_C(1) << 34) /* to a variable, and not its value */
#define QP_NAMES_FILE (UINT64_C(1) << 35) /* after the one in input 0, as a sharded Saver does */
#define QP_DIFFERS (UINT64_C(1) << 36)    /* is zero where its two operands are equal */
#define QP_CAN_BE_FED (UINT64_C(1) << 37) /* is a placeholder, with or without a default */
/* Its first input that is no operand is its shape. */
#define QP_SHAPED_BY_INPUT (UINT64_C(1) << 38)

/* Where a layer's weights have their output channels. */
typedef struct qp_weight_axes {
    int8_t first; /* counted from the end; 0 for a matrix product */
    uint8_t count;
    const char *transposes[2]; /* the attributes that transpose a matrix product's operands */
} qp_weight_axes;

/* Which inputs carry the values that an op works on; the others are shapes, axes and the like. */
enum {
    QP_IN0 = 1,
    QP_IN1 = 2,
    QP_IN2 = 4,
    QP_IN01 = QP_IN0 | QP_IN1,
    QP_IN12 = QP_IN1 | QP_IN2,
    QP_ALL = 0x40,
    QP_ALL_BUT_LAST = 0x80,
};

typedef enum qp_op {
    QP_OP_UNKNOWN,
#define OP(id, ...) QP_OP_##id,
#include "lib/tensorflow/graph/op_table.h"
#undef OP
    QP_OP_COUNT
} qp_op;

typedef struct qp_op_info {
    qp_str name;
    qp_role role;
    uint8_t operands;
    uint8_t arity;      /* the fewest inputs that it may have */
    bool gives_indices; /* of QP_ROLE_DECIDES: and not truth values */
    uint64_t traits;
    int8_t bounds;            /* 1 for Maximum, which bounds from below, and -1 for Minimum */
    bool changes_color_space; /* which another op can undo */
    int8_t decided_by; /* of And and Or: 1 plus the truth value of an operand that settles it */
    float power;       /* that it raises its one operand to; 0 for any other op */
    qp_op variant_of;  /* the op of which this is the V2, N, Ref, Stateless or resource form */
    qp_op read_by;     /* of a variable: the op that gives its value */
    qp_op on_values;   /* of an op that takes a variable or a file: the one that takes its values */
    const char *type_attr; /* gives the type of its values; NULL means "T" */
    float low, high;       /* what its result can be, if high > low */
    const char *label;     /* its word in the report's patterns, such as "conv" */
    qp_weight_axes channels;
    const char *functions[2]; /* the attributes that name an If's or a While's, in their order */
} qp_op_info;

extern const qp_op_info qp_op_table[QP_OP_COUNT];

/* Whether an op of this name applies an update or computes a gradient. There are hundreds, and
 * TensorFlow names them regularly. */
bool qp_op_is_optimizer(qp_str op_name);
bool qp_op_is_gradient(qp_str op_name);

#endif
