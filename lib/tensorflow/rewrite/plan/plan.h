/* The plan: plain data that says what will be done to a graph, and why. Analyses fill it, emitters
 * carry it out and note what they made, and the report is copied from it. */
#ifndef QP_TENSORFLOW_REWRITE_PLAN_PLAN_H
#define QP_TENSORFLOW_REWRITE_PLAN_PLAN_H

#include "lib/options/options.h"
#include "lib/report/records.h"
#include "lib/tensorflow/graph/index.h"
#include "lib/tensorflow/graph/variables.h"
#include "lib/tensorflow/rewrite/plan/fold.h"
#include "lib/tensorflow/rewrite/plan/scheme.h"

typedef struct qp_match qp_match;
typedef struct qp_quantizer qp_quantizer;
typedef QP_VEC(qp_quantizer *) qp_quantizers;

typedef enum qp_range_kind {
    QP_RANGE_CURRENT, /* this step's least and greatest value */
    QP_RANGE_AVERAGE, /* a moving average of those */
    QP_RANGE_FIXED,
} qp_range_kind;

/* The converter moves a quantizer past a Reshape, Transpose or MaxPool beside it, which around a
 * join gives wrong values or an error. It moves none past the slice x[...], so a quantizer of an
 * inference graph may be guarded by one. */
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
    bool avoids_zero; /* its reader divides by it, so training passes the unrounded value where it
                         rounds to zero */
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
    /* The converter will not fuse its bias or Relu, because an input has open sizes. */
    bool is_unfused;
    qp_op activation; /* the fused one, if any */
};

typedef struct qp_skip {
    const qp_node *node;  /* NULL for one in a function */
    const qp_node *cause; /* the skipped op whose float values it reads, if that is the reason */
    qp_strs after;        /* as in a match */
    qp_str name, op_name;
    const char *reason; /* a stable word */
    qp_str detail;
    qp_remedy remedy;
    bool is_layer;
    bool is_float; /* it leaves a float tensor between the inputs and the outputs */
} qp_skip;

typedef enum qp_substitution_kind {
    QP_AS_ARITHMETIC,     /* `op` over the operands, from left to right; one with no node is -1 */
    QP_AS_SLICES,         /* a split or unpack along one axis, as a StridedSlice for each result */
    QP_AS_BACKWARD_SLICE, /* a reversal, as a StridedSlice with a stride of -1 for each axis */
    QP_AS_FILL,           /* ZerosLike, as a Fill of the operand's shape */
    QP_AS_ROUNDED,        /* a quantizer of constant weights, as the values that it gives */
} qp_substitution_kind;

/* An op that the converter gets wrong or leaves in float, and the equal ops that replace it. */
typedef struct qp_substitution {
    qp_node *node;
    qp_substitution_kind kind;
    qp_op op;
    qp_tensors operands;
    int added_axes;   /* of size 1, that the first operand gets in front */
    qp_shape axes;    /* that are sliced, as a list */
    int64_t parts;    /* of a split */
    qp_value rounded; /* no data if the weights are to stay unrounded */
} qp_substitution;

/* The float just below 1. With a slope of 1 the converter would remove a float barrier. */
#define QP_BARRIER_SLOPE 0x1.fffffep-1F

/* An op that forwards the values of one edge, and keeps the converter from an optimization. */
typedef struct qp_barrier {
    qp_edge edge;
    /* A LeakyRelu with no quantizer, after which the converter cannot use an int8 kernel. Any other
     * is x[...], past which it moves no op. */
    bool keeps_float;
} qp_barrier;

/* The groups that a rewrite adds: one initializes its variables, and one also restores a checkpoint
 * from before the rewrite. */
#define QP_INIT_OP "quantd/init"
#define QP_RESTORE_FLOAT_OP "quantd/restore_float"

/* An input or output of the model. */
typedef struct qp_terminal {
    qp_tensor tensor;
    qp_str name;
    qp_shape shape;           /* of an input: as the caller gave it, else of unknown rank */
    qp_shape converter_shape; /* of an input: the shape that the converter must be given */
    bool holds_indices;       /* an input of floats that are cast to integers */
    bool has_range;           /* of an input in `convert` */
    float low, high;
} qp_terminal;

typedef QP_VEC(qp_terminal) qp_terminals;

typedef struct qp_plan {
    qp_options *options;
    qp_terminals inputs, outputs;
    QP_VEC(qp_substitution) substitutions;
    QP_VEC(qp_barrier) barriers;
    QP_VEC(qp_fold *) folds;
    QP_VEC(qp_match *) matches;
    qp_quantizers quantizers; /* each after those that it covers */
    QP_VEC(qp_skip) skipped;
    qp_entries joins;
    QP_VEC(qp_variable_def) variables;
    qp_nodes init_ops;          /* the graph's own, which are to initialize those variables too */
    size_t existing_quantizers; /* in the graph already, between the inputs and the outputs */
    bool converts;              /* the stock converter takes its quantizers for int8 */
    qp_warning obstacle; /* the first reason why it fails on ops that have their quantizers */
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

/* Records a layer or batch norm that is left as it is, but puts no float tensor on the path. */
void qp_plan_skip(qp_ctx *ctx, qp_plan *plan, const qp_node *node, const char *reason,
                  qp_str detail);

/* Warns that the stock converter will not make a right int8 model, and withdraws the promise. */
void qp_plan_add_obstacle(qp_ctx *ctx, qp_plan *plan, qp_str detail, qp_remedy remedy);

qp_strs qp_terminal_names(qp_ctx *ctx, qp_terminals terminals);
qp_tensors qp_terminal_tensors(qp_ctx *ctx, qp_terminals terminals);

void qp_skip_layers_in_functions(qp_ctx *ctx, const qp_graph *graph, qp_plan *plan);

#endif
