/* The ops that move a constant's values without changing them, each as a change of view. */
#ifndef QP_PREPARE_FREEZE_MOVEMENT_H
#define QP_PREPARE_FREEZE_MOVEMENT_H

#include "lib/graph/attr.h"
#include "lib/numbers/view.h"

typedef struct qp_evaluation {
    qp_ctx *ctx;
    const qp_node *node;
    int32_t port;
    const qp_value *inputs;
    qp_value result;
} qp_evaluation;

/* Turns a view of the operand into one of the result. False if the other inputs do not fit. An op
 * that only reshapes sets the shape alone. */
typedef bool qp_movement(const qp_evaluation *e, qp_view *view);

qp_movement qp_move_reshape, qp_move_expand, qp_move_squeeze;
qp_movement qp_move_transpose, qp_move_reverse, qp_move_broadcast;
qp_movement qp_move_slice, qp_move_strided_slice, qp_move_split, qp_move_unpack;

/* An axis, counted from the end if negative; -1 if there is no such axis. */
int qp_axis_of(double number, int rank);

/* A list of axes as a bit for each. */
bool qp_read_axes(const qp_value *list, int rank, unsigned *axes);

/* Adds an axis of size 1. False if there is no room. */
bool qp_shape_insert(qp_shape *shape, int axis);

#endif
