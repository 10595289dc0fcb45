/* The in-memory graph, with what a MetaGraphDef says about it. It borrows from the input's bytes.
 */
#ifndef QP_TENSORFLOW_GRAPH_GRAPH_H
#define QP_TENSORFLOW_GRAPH_GRAPH_H

#include "lib/base/map.h"
#include "lib/tensorflow/graph/attr.h"
#include "lib/tensorflow/graph/names.h"
#include "lib/tensorflow/graph/node.h"

/* A NodeDef whose inputs are still names: the body of a function is made of these. */
typedef struct qp_node_def {
    qp_str name, op_name, device, wire;
    qp_strs inputs;
    uint32_t head; /* as in a node */
} qp_node_def;

typedef struct qp_argument {
    qp_str name;
    qp_dtype dtype;
    qp_str source; /* of a result: the tensor that it returns, as "node:argument:index" */
} qp_argument;

typedef struct qp_function {
    qp_str name;
    qp_str wire; /* the FunctionDef, which is written as it came */
    QP_VEC(qp_argument) arguments, results;
    qp_strs control_results; /* nodes that every call must run */
    QP_VEC(qp_node_def) nodes;
    qp_str gradient; /* the function that the library gives as its gradient, if any */
    qp_str op_name;  /* if it is set, a call is not inlined but becomes this op */
    bool removed;
} qp_function;

typedef enum qp_collection_kind {
    QP_COLLECTION_NODES, /* names of nodes or tensors */
    QP_COLLECTION_BYTES, /* encoded messages, such as VariableDefs */
    QP_COLLECTION_OTHER, /* one value: the whole CollectionDef */
} qp_collection_kind;

typedef struct qp_collection {
    qp_str name;
    qp_collection_kind kind;
    qp_strs values;
    size_t
        fresh; /* this many at the end were added since the last sweep, and name no removed node */
} qp_collection;

/* A SaverDef's names; all empty if the model has none. */
typedef struct qp_saver_def {
    qp_str filename_tensor, save_tensor, restore_op;
} qp_saver_def;

/* An input or output of a signature. */
typedef struct qp_binding {
    qp_str key, tensor;
    qp_dtype dtype;
    qp_shape shape;
} qp_binding;

typedef QP_VEC(qp_binding) qp_bindings;

typedef struct qp_signature {
    qp_str name; /* empty if the model has none */
    qp_bindings inputs, outputs;
} qp_signature;

/* The values of a trained model's variables. `read` is false if the key is absent, and fails the
 * job if its data is damaged. A partitioned variable comes whole. */
typedef struct qp_checkpoint {
    bool (*read)(qp_ctx *ctx, void *state, qp_str key, qp_value *value);
    void *state;
} qp_checkpoint;

/* A file of a SavedModel, whose path the loader feeds to a tensor. */
typedef struct qp_asset {
    qp_str tensor, path;
    qp_str bytes; /* its `data` is NULL if the file was not sent */
} qp_asset;

/* Finds nodes by name. A rewrite may add millions, so this takes a third of a qp_map's memory: its
 * keys are the nodes' own names. All zeroes is an empty one. */
typedef struct qp_name_table {
    uint32_t *hashes; /* 0 marks a free place */
    qp_node **nodes;
    size_t count, size;
    uint64_t seed;
} qp_name_table;

typedef struct qp_graph {
    qp_nodes nodes;
    qp_name_table by_name;
    qp_map ops_by_name;
    qp_map next_counters; /* by taken name: the counter to try first */
    qp_map replacements;  /* by the name of a removed node */
    size_t unswept;       /* removed nodes that are still in `nodes` */
    bool lost_names;      /* a node was removed, and collections may still name it */

    QP_VEC(qp_function *) functions;
    qp_map functions_by_name;
    int64_t producer; /* the GraphDef version that wrote it; 0 if it does not say */
    qp_str op_list;   /* a MetaGraphDef's stripped OpList, if it has one */

    bool has_collections; /* false for a bare GraphDef, until they are built */
    QP_VEC(qp_collection *) collections;
    qp_map collections_by_name;
    qp_saver_def saver;
    qp_signature signature;   /* the chosen one */
    qp_checkpoint checkpoint; /* `read` is NULL if there is none */
    QP_VEC(qp_asset) assets;
} qp_graph;

qp_graph *qp_graph_new(qp_ctx *ctx);

qp_op qp_graph_op(const qp_graph *graph, qp_str op_name);

/* NULL if there is no such node. */
qp_node *qp_graph_find(const qp_graph *graph, qp_str name);
qp_tensor qp_graph_find_tensor(const qp_graph *graph, qp_str tensor_name);

/* A signature's keys are the names that its callers know. Returns the binding with this key, or
 * NULL if there is none or if a node has that name. */
const qp_binding *qp_graph_find_binding(qp_ctx *ctx, const qp_graph *graph, qp_bindings bindings,
                                        qp_str key);

/* What the shape of one of this graph's placeholders or variables means. Old graphs write an
 * unknown shape as a scalar's. */
qp_shape qp_graph_shape(const qp_graph *graph, qp_shape written);

/* Makes room for this many more nodes. */
void qp_graph_reserve(qp_ctx *ctx, qp_graph *graph, size_t more);

/* Adds a node with no inputs or attributes. A taken name gets a counter, as in "name_1". */
qp_node *qp_graph_add(qp_ctx *ctx, qp_graph *graph, qp_str name, qp_op op);

/* The same for a Const, which borrows the value's data. */
qp_node *qp_graph_add_constant(qp_ctx *ctx, qp_graph *graph, qp_str name, const qp_value *value);

/* The same for a node of the input or of a function's body, which keeps its attributes and device.
 * If the result is not `edited`, it got the name that it asked for and is written as it came. */
qp_node *qp_graph_add_def(qp_ctx *ctx, qp_graph *graph, qp_str name, const qp_node_def *def);

/* The same for a copy of a node, with its inputs. */
qp_node *qp_graph_add_copy(qp_ctx *ctx, qp_graph *graph, qp_str name, const qp_node *original);

/* The first of "name", "name_1", ... that no node has. */
qp_str qp_graph_free_name(qp_ctx *ctx, qp_graph *graph, qp_str name);

void qp_graph_rename(qp_ctx *ctx, qp_graph *graph, qp_node *node, qp_str name);

/* Frees the node's name at once. `replacement`, which may be NULL, takes its places in collections.
 */
void qp_graph_remove(qp_ctx *ctx, qp_graph *graph, qp_node *node, const qp_node *replacement);

/* Drops removed nodes, which nothing may read any more, and renumbers the rest. Updates the
 * collections of names and the colocations that mention them. */
void qp_graph_sweep(qp_ctx *ctx, qp_graph *graph);

/* NULL if there is none. */
qp_collection *qp_graph_collection(const qp_graph *graph, qp_str name);

/* The collection of this name, added if there is none. */
qp_collection *qp_graph_add_collection(qp_ctx *ctx, qp_graph *graph, qp_str name,
                                       qp_collection_kind kind);

/* Removes the nodes that are not flagged, by id, and sweeps. */
void qp_keep_nodes(qp_ctx *ctx, qp_graph *graph, const bool *kept);

#endif
