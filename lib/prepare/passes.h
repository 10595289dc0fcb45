/* The steps of flattening and freezing. Each takes a swept graph and leaves it swept. */
#ifndef QP_PREPARE_PASSES_H
#define QP_PREPARE_PASSES_H

#include "lib/graph/branches.h"
#include "lib/prepare/inline/bodies.h"
#include "lib/prepare/prepare.h"

/* flow.c: questions about control flow */

static inline bool qp_is_if(const qp_node *node)
{
    return node->op == QP_OP_IF || node->op == QP_OP_STATELESS_IF;
}

static inline bool qp_is_case(const qp_node *node)
{
    return node->op == QP_OP_CASE || node->op == QP_OP_STATELESS_CASE;
}

/* Its first input chooses one of its functions, which takes the others. */
static inline bool qp_is_cond(const qp_node *node)
{
    return qp_is_if(node) || qp_is_case(node);
}

static inline bool qp_is_while(const qp_node *node)
{
    return node->op == QP_OP_WHILE || node->op == QP_OP_STATELESS_WHILE;
}

static inline qp_tensor qp_control(qp_node *node)
{
    return (qp_tensor){ node, QP_CONTROL };
}

/* A truth value, as the node that it comes from. */
typedef struct qp_predicate {
    qp_node *source;
    bool negated;
} qp_predicate;

qp_predicate qp_predicate_trace(qp_ctx *ctx, qp_tensor tensor);

/* 0 or 1 for a constant; else -1. */
int qp_predicate_value(qp_ctx *ctx, qp_tensor tensor);

/* By id: how deep each node is inside conds and loops made of Switch nodes; 0 outside. A node that
 * is deeper than its data inputs needs a control edge to keep it there. */
uint32_t *qp_flow_depths(qp_ctx *ctx, const qp_graph *graph);

/* Flattening */

/* inline.c: inlines calls, and conds on constants. Lowers the other conds, and the loops, for which
 * `lowers`, which may be NULL, holds. */
typedef bool qp_lowers(const qp_node *node, qp_bodies callees);
bool qp_inline_calls(qp_library *library, qp_lowers *lowers);

/* Why a node's functions cannot be inlined; empty if they can. */
qp_str qp_inline_obstacle(qp_library *library, const qp_node *node);

/* phases.c: makes learning phases constants. */
bool qp_fix_phases(qp_library *library, bool training);

/* Whether a node is dropout's noise, or the part of a batch norm that looks at the batch. */
bool qp_is_training_op(const qp_node *node);

/* switches.c: leaves of each cond on a constant the branch that is taken. */
bool qp_resolve_switches(qp_ctx *ctx, qp_graph *graph);

/* flatten.c: those three, until nothing changes. With the phase left open, only the first. */
typedef enum qp_phase { QP_PHASE_EVAL, QP_PHASE_TRAINING, QP_PHASE_OPEN } qp_phase;
bool qp_flatten(qp_library *library, qp_phase phase, qp_lowers *lowers);

/* Freezing */

/* feeds.c: puts a placeholder in the place of each feed, and returns the tensors that it replaced.
 * Once the graph is pruned, the second step gives the placeholders their names. */
qp_tensors qp_cut_at_feeds(qp_ctx *ctx, qp_graph *graph, qp_feeds *feeds, qp_tensors *outputs);
void qp_name_feeds(qp_ctx *ctx, qp_graph *graph, qp_feeds *feeds, qp_tensors *outputs,
                   qp_tensors sources);

/* dropout.c */
void qp_remove_dropout(qp_ctx *ctx, qp_graph *graph);

/* statistics.c: has the batch norms that the outputs need use their moving statistics. It finds
 * those by their update ops, so it comes before pruning. */
void qp_use_moving_statistics(qp_ctx *ctx, qp_graph *graph, qp_tensors outputs);

/* updates.c: the assignments that running the outputs makes, which freezing drops. The check, after
 * pruning, warns of them, and refuses a model that needs one to remember its inputs. */
typedef struct qp_update {
    const qp_node *assignment;
    const qp_node *state; /* its variable, if the new value depends on an input */
} qp_update;

typedef QP_VEC(qp_update) qp_updates;

qp_updates qp_find_updates(qp_ctx *ctx, const qp_graph *graph, qp_tensors outputs);
void qp_check_updates(qp_ctx *ctx, qp_updates updates);

/* restores.c: what the graph's Savers read from a checkpoint */

typedef struct qp_restores {
    qp_ctx *ctx;
    const qp_graph *graph;
    qp_map by_variable; /* the port of a restore op that each one is assigned */
    qp_map lists;       /* by restore op: its keys and slices */
    qp_map values;      /* by key */
} qp_restores;

/* Before pruning, which drops the Savers. */
qp_restores qp_restores_find(qp_ctx *ctx, const qp_graph *graph);

/* Each is false if the checkpoint lacks the value. */
bool qp_restore_tensor(qp_restores *restores, qp_tensor restored, qp_value *value);
bool qp_restore_variable(qp_restores *restores, const qp_node *variable, qp_value *value);

/* assets.c: puts what ops read from a SavedModel's assets into the graph, as constants. The check,
 * after pruning, refuses a graph that still needs the path of one. */
typedef struct qp_asset_use {
    qp_node *node; /* that holds the path */
    const qp_asset *asset;
    const char *obstacle; /* to a table's being filled from it; NULL if none was met */
} qp_asset_use;

typedef QP_VEC(qp_asset_use) qp_asset_uses;

qp_asset_uses qp_embed_assets(qp_ctx *ctx, qp_graph *graph);
void qp_check_assets(qp_ctx *ctx, qp_asset_uses uses);

/* tables.c: makes the readers of each lookup table wait for the op that fills it, so that the
 * graph needs no init op. The check, after pruning, refuses those for which that cannot work. */
void qp_attach_tables(qp_restores *restores, qp_graph *graph);
void qp_check_tables(qp_ctx *ctx, const qp_graph *graph);

/* variables.c: makes every variable a constant, and mends its readers. */
void qp_freeze_variables(qp_restores *restores, qp_graph *graph);

/* prune.c */

/* Removes the nodes that are not flagged, by id. */
void qp_keep_nodes(qp_ctx *ctx, qp_graph *graph, const bool *kept);

/* Removes the functions that no node names, directly or through other functions. */
void qp_prune_functions(qp_ctx *ctx, qp_graph *graph);

#endif
