/* The IR: a frozen model as a list of ops over values with static types and shapes.
 *
 * Images are NHWC, and ops stand in an order in which they can run. The same structures hold the
 * float model and its quantized form, which is the .tflite file op for op.
 *
 * In memory, an integer is an int64_t and everything else is a float: a real number, a truth value
 * as 0 or 1, and a quantized value as its code less the zero point. So the kernels that move floats
 * also move codes, and padding with zeros is right for both. */
#ifndef QP_IR_IR_H
#define QP_IR_IR_H

#include "lib/base/map.h"
#include "lib/base/types.h"
#include "lib/ir/ops.h"

typedef struct qp_ir_value qp_ir_value;
typedef QP_VEC(qp_ir_value *) qp_ir_values;

/* real = scale * (code - zero_point). A scale of 0 means that the value is not quantized. */
typedef struct qp_quantization {
    float scale;
    int32_t zero_point;
} qp_quantization;

/* A layer's quantized weights, in the order of the float ones. */
typedef struct qp_ir_weights {
    int8_t *codes;
    float *scales; /* for each output channel, even where all are the same */
    bool per_channel;
    int bits;
} qp_ir_weights;

struct qp_ir_value {
    qp_dtype dtype; /* every float type is QP_FLOAT32 */
    qp_shape shape;
    size_t count;
    void *data; /* of a constant */
    qp_quantization quantization;
    const qp_ir_weights *weights; /* in place of `data`, for a quantized layer */

    qp_str name; /* of the source's tensor that it came from */
    qp_ir_op *producer;
    qp_ir_value *next_result; /* of that op, if it has several */
    uint32_t id;              /* its position among the IR's values */
    uint32_t readers;         /* how often it is an op's operand or the model's output */

    qp_interval given_range; /* from the caller's ranges file; empty if that has none */
    uint8_t trained_bits;    /* of a constant that went through a fake quantizer; else 0 */
    bool owns_data;          /* nothing else points into `data`, so it is freed once it is unread */
    bool is_output;
    bool
        is_bytes; /* its real numbers are whole, from 0 to 255, and an output gives them as uint8 */
    bool is_variable; /* a file's runtime keeps it apart from the activations: an LSTM's state */
    bool is_exact;    /* a decision hangs on its last bit, so no pass may round it differently */
    qp_ir_value *replacement; /* during a rewrite */
};

/* Of a convolution or a pool, along the height and the width. */
typedef struct qp_ir_window {
    int32_t size[2], stride[2], dilation[2];
    int32_t before[2], after[2]; /* padding */
} qp_ir_window;

/* QP_IR_FUNCTION is a function of one value, written as elementwise steps. In a step's `operands`,
 * 0 means that value, and i the result of step i - 1. */
typedef struct qp_ir_step {
    qp_ir_code code; /* a step with QP_IR_NONE gives `constant` */
    qp_dtype dtype;
    uint8_t operands[3], operand_count;
    float constant;
    qp_interval clamp;
} qp_ir_step;

enum { QP_IR_MOST_STEPS = 48 };

/* What an op needs beside its operands. The result's shape is a parameter too, where the operands
 * do not settle it. */
typedef union qp_ir_params {
    struct {
        int32_t start[QP_MAX_RANK], stride[QP_MAX_RANK];
    } slice; /* the largest member comes first, so that { 0 } clears all */
    qp_ir_window window;
    int32_t order[QP_MAX_RANK]; /* of a transpose: the operand's axis for each of the result's */
    uint32_t axes;              /* of a reduction, as bits; they stay, with size 1 */
    bool must_fit; /* of an elementwise op on integers: its result may not wrap around */
    struct {
        int32_t axis;
        int32_t batch_axes; /* of a gather */
    };
    struct {
        int32_t before[QP_MAX_RANK];
        bool repeats_edge; /* of a mirror pad: SYMMETRIC, and not REFLECT */
    } pad;
    struct {
        bool align_corners, half_pixel_centers;
    } resize;
    struct {
        const qp_ir_step *steps;
        size_t count;
    } function;
    struct {
        float step;
        qp_interval codes; /* the multiples of the step at which it clips */
        int32_t bits;
    } fake;
    const qp_ir *subgraphs[2]; /* that an operator of a file calls; the second may be NULL */
} qp_ir_params;

/* The source's nodes that an op came from. Messages and the report name them, and the options
 * `scope`, `exclude` and `precision` match them. */
typedef struct qp_ir_provenance {
    qp_strs nodes; /* the first is the one that it is named after */
    qp_str op_name;
    const char
        *label;    /* of a layer, in the report: conv, depthwise_conv, transposed_conv, matmul */
    bool is_layer; /* the node is a layer, unlike a Cumsum that became a matrix product */
    bool has_batch_norm;
} qp_ir_provenance;

struct qp_ir_op {
    qp_ir_code code;
    uint32_t id;      /* its position among the IR's ops */
    qp_ir_value **in; /* has room for one more, which a layer's bias may take */
    size_t in_count;
    qp_ir_value *out; /* the first result, which the traits speak of */
    uint32_t steps;   /* of the loop that it is in, or 0: see families/loops.h */
    qp_ir_params params;
    qp_interval clamp; /* of the result, in real numbers: a fused activation */
    qp_ir_provenance provenance;
};

// NOLINTBEGIN(bugprone-macro-parentheses): `result` is a name that it declares
#define QP_EACH_RESULT(result, op)                                                                 \
    for (qp_ir_value *result = (op)->out; result; result = result->next_result)
// NOLINTEND(bugprone-macro-parentheses)

/* An input or output of the model. */
typedef struct qp_ir_port {
    qp_str key; /* the name that callers know it by */
    qp_ir_value *value;
} qp_ir_port;

typedef QP_VEC(qp_ir_port) qp_ir_ports;

/* What outlasts a run: an output that is fed back to an input of its type and shape. */
typedef struct qp_ir_state {
    size_t input, output; /* their positions among the ports */
    const void *first;    /* the input of the first run, in the float model; NULL for zeros */
} qp_ir_state;

/* A batch norm, with the statistics that it stored in training. */
typedef struct qp_ir_norm {
    qp_str node, input_name;
    const float *means, *variances;
    size_t channels;
    int trailing_axes; /* of its input, after that of the channels */
    const qp_ir_value *input;
} qp_ir_norm;

struct qp_ir {
    qp_ctx *ctx;
    const qp_simd *simd;
    QP_VEC(qp_ir_op *) ops;
    qp_ir_values values;
    qp_ir_ports inputs, outputs;
    QP_VEC(qp_ir_state) states;
    /* The last so many inputs and outputs are the first so many states. The file keeps those in
     * variables, and its callers never see them. */
    size_t variable_count;
    qp_ir_norm first_norm; /* until the IR is simplified; with no `input` if the model has none */

    /* How qp_ir_add works. */
    qp_ir_provenance provenance; /* of the ops that are added next */
    qp_map *earlier_results; /* if set, an op on constants that was computed before is not again */
    bool merges_ops;         /* and no other op is added twice either */
    size_t largest_constant; /* in elements; computing a larger one fails */
    size_t largest_computed; /* an op on constants with a larger result is added, not computed */

    const void *rule_data; /* what the rule of a pass needs beside the IR */

    /* If set, it sees the IR after each pass. The tests verify and run it there. */
    void (*after_pass)(qp_ir *ir, const char *pass);
};

qp_ir *qp_ir_new(qp_ctx *ctx);

static inline bool qp_ir_is_variable_input(const qp_ir *ir, size_t index)
{
    return index + ir->variable_count >= ir->inputs.count;
}

static inline bool qp_ir_is_variable_output(const qp_ir *ir, size_t index)
{
    return index + ir->variable_count >= ir->outputs.count;
}

static inline const qp_ir_info *qp_ir_info_of(const qp_ir_op *op)
{
    return &qp_ir_table[op->code];
}

/* Whether an op has any of these traits. */
static inline bool qp_ir_has(const qp_ir_op *op, uint32_t traits)
{
    return (qp_ir_info_of(op)->traits & traits) != 0;
}

/* How often a run computes a value. */
static inline uint32_t qp_ir_repeats(const qp_ir_value *value)
{
    return value->producer && value->producer->steps ? value->producer->steps : 1;
}

/* The name of the node that an op came from. */
static inline qp_str qp_ir_name(const qp_ir_op *op)
{
    return op->provenance.nodes.count ? op->provenance.nodes.items[0] : QP_STR("");
}

static inline bool qp_ir_is_quantized(const qp_ir_value *value)
{
    return value->quantization.scale != 0;
}

/* Whether it is a float, and so neither quantized nor an integer or a truth value. */
static inline bool qp_ir_is_real(const qp_ir_value *value)
{
    return value->dtype == QP_FLOAT32;
}

/* Whether it is held as int64_t. */
static inline bool qp_ir_is_integer(const qp_ir_value *value)
{
    return !qp_ir_is_real(value) && value->dtype != QP_BOOL && !qp_ir_is_quantized(value);
}

static inline size_t qp_ir_element_size(const qp_ir_value *value)
{
    return qp_ir_is_integer(value) ? sizeof(int64_t) : sizeof(float);
}

/* In bytes, as the IR holds it. */
static inline size_t qp_ir_size(const qp_ir_value *value)
{
    return value->count * qp_ir_element_size(value);
}

/* The size of the last axis. */
static inline size_t qp_ir_channels(const qp_ir_value *value)
{
    return value->shape.rank ? (size_t)value->shape.dims[value->shape.rank - 1] : 1;
}

/* The op that computes a value, if it has this code; else NULL. */
static inline qp_ir_op *qp_ir_made_by(const qp_ir_value *value, qp_ir_code code)
{
    return value->producer && value->producer->code == code ? value->producer : NULL;
}

/* The value whose elements a reshaped one has. */
static inline const qp_ir_value *qp_ir_before_reshapes(const qp_ir_value *value)
{
    while (qp_ir_made_by(value, QP_IR_RESHAPE))
        value = value->producer->in[0];
    return value;
}

/* Element `index` of an array that holds `value`. */
static inline double qp_ir_get(const qp_ir_value *value, const void *array, size_t index)
{
    return qp_ir_is_integer(value) ? (double)((const int64_t *)array)[index]
                                   : ((const float *)array)[index];
}

static inline bool qp_ir_are_zeros(const qp_ir_value *value, const void *array)
{
    for (size_t i = 0; i < value->count; i++)
        if (qp_ir_get(value, array, i) != 0)
            return false;
    return true;
}

/* Sets such an element. An integer is cut towards zero, and wraps around as its type does. */
void qp_ir_set(const qp_ir_value *value, void *array, size_t index, double number);

/* A value with no producer and no data, such as an input. */
qp_ir_value *qp_ir_new_value(qp_ir *ir, qp_dtype dtype, const qp_shape *shape);

/* Makes a value a constant, whose data the caller fills. */
void qp_ir_allocate(qp_ir *ir, qp_ir_value *value);

/* New constants. The caller fills the data of the first. */
qp_ir_value *qp_ir_new_constant(qp_ir *ir, qp_dtype dtype, const qp_shape *shape);
qp_ir_value *qp_ir_copy_constant(qp_ir *ir, const qp_ir_value *constant);
qp_ir_value *qp_ir_scalar(qp_ir *ir, qp_dtype dtype, double number);

/* Whether a value is a constant of one element. */
bool qp_ir_is_scalar(const qp_ir_value *value, double *number);

/* A file's main graph, and then the subgraphs that its ops call, in the order of the file. */
typedef QP_VEC(const qp_ir *) qp_ir_graphs;
qp_ir_graphs qp_ir_all_graphs(const qp_ir *file);

void qp_ir_add_output(qp_ir *ir, qp_str key, qp_ir_value *value);

/* The message for a node's op, its name and a reason in which "it" is the node. */
#define QP_CANNOT_RUN "quantd cannot run the %.*s node \"%.*s\": %s"

/* Fails with unsupported_graph and that message, for the node whose ops are being added. */
_Noreturn void qp_ir_refuse(qp_ir *ir, const char *reason);

static inline void qp_ir_require(qp_ir *ir, bool holds, const char *reason)
{
    if (!holds)
        qp_ir_refuse(ir, reason);
}

/* Append one axis, or those of `from` from `first` up to `end`. Past QP_MAX_RANK they refuse. */
void qp_ir_append_axis(qp_ir *ir, qp_shape *shape, int64_t size);
void qp_ir_append_axes(qp_ir *ir, qp_shape *shape, const qp_shape *from, int first, int end);

#endif
