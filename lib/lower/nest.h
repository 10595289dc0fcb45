/* Turns each loop of a quantized model into a WHILE with two subgraphs, which compute the same.
 * On a device without WHILE, it unrolls the loop instead.
 *
 * The executor runs the model with its loops in line. What this returns is the file op for op, for
 * the writer and for all that counts its operators or its memory. */
#ifndef QP_LOWER_NEST_H
#define QP_LOWER_NEST_H

#include "lib/device/device.h"

/* Returns the model itself if it has no loop, and else a copy that shares its constants. */
const qp_ir *qp_nest_loops(const qp_ir *quantized, const qp_device *device);

#endif
