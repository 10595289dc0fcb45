/* Finds a graph's Savers. A bare GraphDef does not list them, and a SaverDef names only one, so a
 * Saver is taken to be the save and restore ops that share a file name tensor. */
#ifndef QP_TENSORFLOW_GRAPH_SAVERS_H
#define QP_TENSORFLOW_GRAPH_SAVERS_H

#include "lib/tensorflow/graph/index.h"

/* The inputs of a save or restore op. A save op's tensors follow them. */
enum { QP_SAVER_FILE, QP_SAVER_KEYS, QP_SAVER_SLICES };

/* A part that the Saver lacks is NULL. */
typedef struct qp_saver {
    qp_node *write, *read;         /* its first SaveV2 and its first RestoreV2 */
    qp_node *save_op, *restore_op; /* what a caller runs */
    size_t size;                   /* how many assignments restore it */
    bool is_declared;              /* by the model's SaverDef */
    bool is_saver; /* false for a lone restore op, such as an initializer that reads a file */
} qp_saver;

typedef struct qp_savers {
    QP_VEC(qp_saver *) all;
    const qp_saver *main;  /* the declared one, or else the largest */
    qp_saver **restoring;  /* by id: whose restore ops a node comes after; NULL if none's do */
    const qp_index *index; /* NULL, as all the above, in a graph with no save or restore op */
} qp_savers;

/* The graph must be swept. `index` may be NULL, and is then built only if it is needed. */
qp_savers qp_savers_find(qp_ctx *ctx, const qp_graph *graph, const qp_index *index);

static inline const qp_saver *qp_restoring_saver(const qp_savers *savers, const qp_node *node)
{
    return savers->restoring ? savers->restoring[node->id] : NULL;
}

#endif
