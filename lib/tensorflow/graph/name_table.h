/* Finds nodes by name. A rewrite may add millions, so this takes a third of a qp_map's memory: its
 * keys are the nodes' own names. All zeroes is an empty one. */
#ifndef QP_TENSORFLOW_GRAPH_NAME_TABLE_H
#define QP_TENSORFLOW_GRAPH_NAME_TABLE_H

#include "lib/tensorflow/graph/node.h"

typedef struct qp_name_table {
    uint32_t *hashes; /* 0 marks a free place */
    qp_node **nodes;
    size_t count, size;
    uint64_t seed;
} qp_name_table;

/* The node that has this name, or had it when it was removed; NULL if there is none. */
qp_node *qp_name_table_get(const qp_name_table *table, qp_str name);

/* Gives a node this name. False if a node that is not removed has it. */
bool qp_name_table_add(qp_ctx *ctx, qp_name_table *table, qp_node *node, qp_str name);

/* Makes room for this many more names. */
void qp_name_table_reserve(qp_ctx *ctx, qp_name_table *table, size_t more);

#endif
