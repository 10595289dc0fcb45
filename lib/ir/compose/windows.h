/* Convolutions and pools in the forms that the IR has no op for. The channels come last, and
 * weights end with their inputs and their outputs. A window along one axis has that axis on side 0.
 */
#ifndef QP_IR_COMPOSE_WINDOWS_H
#define QP_IR_COMPOSE_WINDOWS_H

#include "lib/ir/build.h"

/* A depthwise convolution if each group has one channel. */
qp_ir_value *qp_ir_convolve(qp_ir *ir, qp_ir_value *x, qp_ir_value *weights, qp_ir_window window);

/* The window is that of the convolution from a result of this shape back to the operand. */
qp_ir_value *qp_ir_convolve_transposed(qp_ir *ir, qp_ir_value *x, qp_ir_value *weights,
                                       qp_ir_window window, const qp_shape *shape);

/* The number of places that a window takes along an axis of this size. */
int64_t qp_ir_count_positions(qp_ir *ir, const qp_ir_window *w, int64_t size);

/* For each tap of a window along one axis, what it sees. The padding is `fill`, or else zeros. */
qp_ir_values qp_ir_taps(qp_ir *ir, qp_ir_value *x, int axis, qp_ir_window w, qp_ir_value *fill);

/* A volume is convolved as a batch of frames, with the taps along its depth as more channels. */
qp_ir_value *qp_ir_frames_of(qp_ir *ir, qp_ir_value *volume, int64_t group_size,
                             qp_ir_window depth);
qp_ir_value *qp_ir_frame_weights(qp_ir *ir, qp_ir_value *weights);
qp_ir_value *qp_ir_volume_of(qp_ir *ir, qp_ir_value *frames, int64_t batch);

/* The shape in which a pool sees one axis, or two that follow each other, as an image. */
qp_shape qp_ir_image_of_axes(const qp_shape *shape, int first, int last);

/* Pools such axes. With `pads_first`, the window's padding becomes an op of its own: zeros that an
 * average counts, or values that never are the largest. */
qp_ir_value *qp_ir_pool(qp_ir *ir, qp_ir_code code, qp_ir_value *x, int first, int last,
                        qp_ir_window w, bool pads_first);

#define QP_NEVER_LARGEST (-0x1p127)

#endif
