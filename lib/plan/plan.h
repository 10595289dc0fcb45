/* The plan: plain data that says what will be done to a graph, and why. Analyses fill it, emitters
 * carry it out and note what they made, and the report prints it. */
#ifndef QP_PLAN_PLAN_H
#define QP_PLAN_PLAN_H

#include "lib/graph/index.h"
#include "lib/plan/fold.h"
#include "lib/plan/options.h"
#include "lib/plan/scheme.h"

typedef struct qp_match qp_match;
typedef struct qp_quantizer qp_quantizer;
typedef QP_VEC(qp_quantizer *) qp_quantizers;

typedef enum qp_quantizer_role { QP_ON_WEIGHTS, QP_ON_ACTIVATION, QP_ON_INPUT } qp_quantizer_role;

typedef enum qp_range_kind {
    QP_RANGE_CURRENT, /* this step's least and greatest value */
    QP_RANGE_AVERAGE, /* a moving average of those */
    QP_RANGE_FIXED,
} qp_range_kind;

/* The converter moves a quantizer past a Reshape, Transpose or MaxPool beside it, which around a
 * join gives wrong values or an error. It moves none past x[...], so inference graphs get that. */
typedef enum qp_guard { QP_NO_GUARD, QP_GUARD_BEFORE, QP_GUARD_AFTER } qp_guard;

struct qp_quantizer {
    qp_str scope;     /* of its nodes */
    qp_str variables; /* the scope of its variables, which towers share */
    qp_tensor tensor;
    qp_str tensor_name; /* in the graph as it was analyzed; the key of its range */
    qp_edges readers;   /* the inputs that are to read it; with none, all that read the tensor */
    qp_quantizer_role role;
    const char *rule; /* why it is there */
    qp_match *match;  /* the layer that it serves, or NULL */

    int bits;
    bool symmetric, narrow;
    bool holds_peak;  /* its average rises at once, so that it covers every turn of a loop */
    bool avoids_zero; /* its reader divides by it, so in training a zero passes as it was */
    qp_guard guard;
    bool is_signed;   /* qdq-training only */
    bool per_channel; /* by the output channels of its layer's weights */
    qp_range_kind range;
    float low, high;      /* the fixed range, or the first one; in `convert`, the final one */
    qp_quantizers covers; /* of a join: earlier quantizers whose ranges its own must include */

    qp_scheme *scheme; /* of constant weights, in the frozen modes */
    bool is_existing;  /* the frozen graph came with it; `tensor` is its result */

    size_t index; /* in the plan */
    qp_str name;  /* of the node that was emitted for it */
};

/* The operand of a layer that does not depend on the graph's inputs. */
typedef struct qp_weights {
    int slot; /* -1 if both operands are data */
    qp_shape shape;
    /* The axes that run over the layer's output channels: one, or two for a depthwise kernel.
     * `channels` is 0 if they are unknown. */
    int first_axis, axis_count;
    int64_t channels;
    qp_str source;    /* the variable or constant */
    const char *kind; /* "variable", "resource", "constant", "partitioned" or "computed" */
} qp_weights;

struct qp_match {
    qp_node *layer; /* after the folds are emitted, the folded copy */
    qp_str name, op_name;
    qp_weights weights;
    qp_scheme *scheme; /* of its weights, in the frozen modes */
    const qp_fold *fold;
    qp_nodes nodes; /* the layer and what becomes part of it, in order */
    qp_quantizers quantizers;
    qp_strs after; /* the nearest matches, skips and joins that feed it */
    bool has_bias;
    qp_op activation; /* the fused one, if any */
};

typedef struct qp_skip {
    const qp_node *node; /* NULL for one in a function */
    qp_strs after;       /* as in a match */
    qp_str name, op_name;
    const char *reason; /* a stable word */
    qp_str detail;
    qp_remedy remedy;
    bool is_layer;
    bool is_float; /* it leaves a float tensor between the inputs and the outputs */
} qp_skip;

/* Where the results of several matches, skips or joins meet, as at a residual add. */
typedef struct qp_join {
    qp_str name, op_name;
    qp_strs after;
} qp_join;

/* An op with no int8 kernel, as one that has: `op` over the operands, from left to right. An
 * operand with no node is the constant. A split becomes a StridedSlice for each result. */
typedef struct qp_substitution {
    qp_node *node;
    qp_op op;
    qp_tensors operands;
    float constant;
    int axis; /* of a split */
    int64_t parts;
} qp_substitution;

/* A variable that the rewrite added. */
typedef struct qp_variable {
    qp_node *node;
    qp_node *initial_value, *initializer, *snapshot;
    qp_dtype dtype;
    qp_shape shape;
} qp_variable;

/* An input or output of the model. */
typedef struct qp_terminal {
    qp_tensor tensor;
    qp_str name;
    qp_shape shape; /* of an input: as the caller gave it, else of unknown rank */
    bool has_range; /* of an input in `convert` */
    float low, high;
} qp_terminal;

typedef QP_VEC(qp_terminal) qp_terminals;

typedef struct qp_plan {
    const qp_options *options;
    qp_terminals inputs, outputs;
    QP_VEC(qp_substitution) substitutions;
    QP_VEC(qp_fold *) folds;
    QP_VEC(qp_match *) matches;
    qp_quantizers quantizers; /* each after those that it covers */
    QP_VEC(qp_skip) skipped;
    QP_VEC(qp_join) joins;
    QP_VEC(qp_variable) variables;
    size_t existing_quantizers; /* in the graph already, between the inputs and the outputs */
    bool converts;              /* the stock converter takes its quantizers for int8 */
    qp_str obstacle;            /* the first reason why it leaves a quantized layer in float */
} qp_plan;

qp_match *qp_plan_add_match(qp_ctx *ctx, qp_plan *plan, qp_node *layer);

/* Copies `quantizer` into the plan and into its match, and names its tensor. */
qp_quantizer *qp_plan_add_quantizer(qp_ctx *ctx, qp_plan *plan, const qp_quantizer *quantizer);

/* The bound of a range before any is learned; the same as in tf.contrib.quantize. */
#define QP_FIRST_BOUND 6.0F

/* Adds a quantizer with an averaged range, by the options. Its names are left to the caller. */
qp_quantizer *qp_plan_add_activation(qp_ctx *ctx, qp_plan *plan, qp_tensor tensor, qp_match *match,
                                     const char *rule);

/* Records an op that stays in float between the inputs and the outputs. */
void qp_plan_skip_float(qp_ctx *ctx, qp_plan *plan, const qp_node *node, const char *reason,
                        qp_str detail);

/* Records a layer or batch norm that is left as it is, and costs the model no int8 tensor. */
void qp_plan_skip(qp_ctx *ctx, qp_plan *plan, const qp_node *node, const char *reason,
                  qp_str detail);

typedef struct qp_summary {
    size_t layers, layers_quantized, batch_norms_folded, quantizers, float_ops;
    bool fully_quantized;
} qp_summary;

qp_summary qp_plan_summarize(const qp_plan *plan);

qp_tensors qp_terminal_tensors(qp_ctx *ctx, qp_terminals terminals);

#endif
