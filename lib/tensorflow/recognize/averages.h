/* Follows a batch's statistics to the variables that keep their moving averages. */
#ifndef QP_TENSORFLOW_RECOGNIZE_AVERAGES_H
#define QP_TENSORFLOW_RECOGNIZE_AVERAGES_H

#include "lib/tensorflow/recognize/kinds.h"

/* The mean of squares that a batch's variance is computed from, or NULL. */
qp_node *qp_squares_behind(const qp_kinds *kinds, qp_tensor variance);

typedef struct qp_average {
    qp_node *variable;  /* NULL if there is none */
    qp_node *update;    /* the assignment to it */
    qp_node *statistic; /* the batch's own value, in the variable's shape */
} qp_average;

/* Finds the variable that averages what is computed from `start`, short of the node `stop`. */
qp_average qp_find_average(const qp_kinds *kinds, qp_tensor start, const qp_node *stop);

#endif
