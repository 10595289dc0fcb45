/* A node, and the tensors that connect nodes. */
#ifndef QP_TENSORFLOW_GRAPH_NODE_H
#define QP_TENSORFLOW_GRAPH_NODE_H

#include "lib/base/context.h"
#include "lib/tensorflow/graph/ops.h"

typedef struct qp_node qp_node;
typedef struct qp_attr qp_attr;

enum { QP_CONTROL = -1 };

/* An output of a node; as an input, the port QP_CONTROL is a control edge. */
typedef struct qp_tensor {
    qp_node *node;
    int32_t port;
} qp_tensor;

/* An input of a node. */
typedef struct qp_edge {
    qp_node *reader;
    uint32_t slot;
} qp_edge;

typedef QP_VEC(qp_node *) qp_nodes;
typedef QP_VEC(qp_tensor) qp_tensors;
typedef QP_VEC(qp_edge) qp_edges;

/* The body of a `while` loop. */
typedef struct qp_frame {
    const qp_node *enter; /* one of its Enter nodes, which holds its name and settings */
    const struct qp_frame *parent;
} qp_frame;

struct qp_node {
    qp_str name, op_name, device;
    qp_tensor *inputs; /* `input_count` tensors, then `control_count` control edges */
    uint32_t input_count, control_count;

    /* The NodeDef that it was read or copied from; empty for a new node. It supplies the attributes
     * that `attrs` does not, and any unknown fields. */
    qp_str wire;
    const qp_attr *attrs;

    /* Where its results live; NULL outside loops. Set by qp_index_build and by the builder. */
    const qp_frame *frame;
    /* For an added node: the node that it was added next to, whose cond and loop contexts it joins
     * in a MetaGraphDef. That one may itself be added, or removed since. */
    const qp_node *neighbor;

    uint32_t head; /* this many bytes of `wire` come before any attribute or unknown field */
    uint32_t id;   /* its position in the graph, which a sweep changes */
    qp_op op : 16;
    bool edited : 1;  /* `wire` is out of date */
    bool renamed : 1; /* so its readers' `wire` is out of date too */
    bool added : 1;   /* it was not in the graph as it was read */
    bool removed : 1;
    bool in_contexts : 1; /* the contexts were rebuilt with it, so `neighbor` is ignored */
};

static inline qp_tensor qp_output(qp_node *node)
{
    return (qp_tensor){ node, 0 };
}

static inline bool qp_tensor_equal(qp_tensor a, qp_tensor b)
{
    return a.node == b.node && a.port == b.port;
}

static inline const qp_op_info *qp_info(const qp_node *node)
{
    return &qp_op_table[node->op];
}

static inline qp_role qp_role_of(const qp_node *node)
{
    return qp_info(node)->role;
}

static inline bool qp_has_trait(const qp_node *node, uint64_t traits)
{
    return (qp_info(node)->traits & traits) != 0;
}

/* Whether a node has this op, or a variant of it. */
static inline bool qp_is(const qp_node *node, qp_op op)
{
    return node->op == op || qp_info(node)->variant_of == op;
}

static inline bool qp_is_switch(const qp_node *node)
{
    return qp_is(node, QP_OP_SWITCH);
}

static inline bool qp_is_merge(const qp_node *node)
{
    return qp_is(node, QP_OP_MERGE);
}

/* Its first input chooses one of its functions, which takes the others. */
static inline bool qp_is_cond(const qp_node *node)
{
    return qp_is(node, QP_OP_IF) || qp_is(node, QP_OP_CASE);
}

static inline qp_tensor qp_control(qp_node *node)
{
    return (qp_tensor){ node, QP_CONTROL };
}

static inline bool qp_is_back_edge(qp_tensor input)
{
    return qp_is(input.node, QP_OP_NEXT_ITERATION);
}

static inline uint32_t qp_edge_count(const qp_node *node)
{
    return node->input_count + node->control_count;
}

/* A node's inputs, without its control edges. */
static inline qp_tensors qp_inputs(const qp_node *node)
{
    return (qp_tensors){ node->inputs, node->input_count, 0 };
}

/* Whether this input carries values that the op works on. */
static inline bool qp_is_operand(const qp_node *node, uint32_t slot)
{
    unsigned operands = qp_info(node)->operands;
    if (operands & (QP_ALL | QP_ALL_BUT_LAST))
        return slot + (operands == QP_ALL_BUT_LAST) < node->input_count;
    return slot < 3 && slot < node->input_count && (operands >> slot & 1);
}

/* Counts a scan of a node's attributes, whose lists may be long and have many readers. */
static inline void qp_spend_on(qp_ctx *ctx, const qp_node *node)
{
    qp_spend(ctx, node->wire.size);
}

/* False where the op has several results, or may have. */
bool qp_has_one_result(const qp_node *node);

/* Follows a tensor back through IdentityN nodes, and through the first input of ops that have one
 * of `traits` and none of `stop_traits`. */
qp_tensor qp_follow(qp_tensor tensor, uint64_t traits, uint64_t stop_traits);

/* Follows a tensor back through ops that only hand it on, within its branch and loop. */
qp_tensor qp_skip_identities(qp_tensor tensor);

/* The same, and also out of branches and loops. */
qp_tensor qp_origin(qp_tensor tensor);

void qp_node_set_op(qp_node *node, qp_op op);
void qp_node_set_input(qp_node *node, uint32_t slot, qp_tensor tensor);

/* Replaces all inputs with a copy of these, in which control edges come last. */
void qp_node_set_inputs(qp_ctx *ctx, qp_node *node, const qp_tensor *inputs, size_t count);

/* Appends tensors and control edges, each after its kind. It copies the list: add all at once. */
void qp_node_add_inputs(qp_ctx *ctx, qp_node *node, const qp_tensor *inputs, size_t count);

/* Lists the node in the problem that the next failure gives. */
void qp_blame(qp_ctx *ctx, const qp_node *node);

#endif
