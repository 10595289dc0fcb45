/* Adds nodes to a graph, so that emitters read like their formulas.
 *
 * A builder works for one node of the graph, its `neighbor`. A new node that reads nothing but new
 * constants and variables lives outside every cond and loop. Any other lives where the neighbor's
 * result does, and its inputs from outside that loop come in through new Enter nodes.
 *
 * Attributes at their defaults are left out, so that old TensorFlows load the result. */
#ifndef QP_TENSORFLOW_REWRITE_EMIT_BUILDER_H
#define QP_TENSORFLOW_REWRITE_EMIT_BUILDER_H

#include "lib/tensorflow/rewrite/plan/plan.h"

typedef struct qp_builder {
    qp_ctx *ctx;
    qp_graph *graph;
    qp_plan *plan;
    qp_str scope;            /* goes before each name */
    const qp_node *neighbor; /* may be NULL; also gives the device */
    void *state;             /* of the emitter */
} qp_builder;

/* A builder for the same graph. */
qp_builder qp_builder_in(const qp_builder *b, qp_str scope, const qp_node *neighbor);

/* A node with no attributes. */
qp_node *qp_build_node(qp_builder *b, const char *name, qp_op op, const qp_tensor *inputs,
                       size_t count);

/* A node whose attribute T is `dtype`. */
qp_tensor qp_build_typed(qp_builder *b, const char *name, qp_op op, qp_dtype dtype,
                         const qp_tensor *inputs, size_t count);

/* qp_build(b, "sum", QP_OP_ADD, x, y): a node whose attribute T is float32. */
#define QP_INPUTS(...) (qp_tensor[]){ __VA_ARGS__ }, QP_LENGTH(((qp_tensor[]){ __VA_ARGS__ }))
#define qp_build(b, name, op, ...) qp_build_typed(b, name, op, QP_FLOAT32, QP_INPUTS(__VA_ARGS__))

/* A float32 op that takes any number of inputs, and has that number as its attribute N. */
qp_tensor qp_build_variadic(qp_builder *b, const char *name, qp_op op, const qp_tensor *inputs,
                            size_t count);

/* The value's data is borrowed. */
qp_tensor qp_build_constant(qp_builder *b, const char *name, const qp_value *value);
qp_tensor qp_build_scalar(qp_builder *b, const char *name, float value);
qp_tensor qp_build_int64(qp_builder *b, const char *name, int64_t value);
qp_tensor qp_build_filled(qp_builder *b, const char *name, const qp_shape *shape, float value);
qp_tensor qp_build_strings(qp_builder *b, const char *name, const qp_str *strings, size_t count);

/* An int32 vector of the dimensions of `list`: a shape, or axes. */
qp_tensor qp_build_ints(qp_builder *b, const char *name, const qp_shape *list);

qp_tensor qp_build_cast(qp_builder *b, const char *name, qp_tensor x, qp_dtype from, qp_dtype to);
qp_tensor qp_build_reshape(qp_builder *b, const char *name, qp_tensor x, const qp_shape *shape);

/* The tensor as the builder's frame sees it. qp_build_node does this for its inputs. */
qp_tensor qp_build_entered(qp_builder *b, qp_tensor tensor);

/* The output's node steps aside, with a suffix, and an Identity of `value` takes its name. */
void qp_move_output(qp_ctx *ctx, qp_graph *graph, qp_terminal *output, qp_tensor value,
                    qp_str suffix);

#endif
