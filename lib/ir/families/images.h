/* Ops on the height and width of images, other than convolutions. */
#ifndef QP_IR_FAMILIES_IMAGES_H
#define QP_IR_FAMILIES_IMAGES_H

#include "lib/ir/ir.h"

qp_ir_shape_rule qp_ir_pool_shape, qp_ir_resize_shape, qp_ir_space_to_batch_shape,
    qp_ir_batch_to_space_shape;
qp_ir_kernel qp_ir_pool_run, qp_ir_nearest_run, qp_ir_bilinear_run, qp_ir_blocks_run;

/* The shape of what a window gives as it slides over an image, with the image's channels. */
qp_shape qp_ir_slide(qp_ir *ir, const qp_ir_window *window, const qp_ir_value *image);

/* Sets the padding that TensorFlow calls SAME, for an image of this shape. */
void qp_ir_pad_same(qp_ir_window *window, const qp_shape *image);

/* Whether a window is not padded at all; and whether its padding is SAME. */
bool qp_ir_is_unpadded(const qp_ir_window *window);
bool qp_ir_is_padded_same(const qp_ir_window *window, const qp_shape *image);

/* Adds a window's steps to those since the kernel last asked, and now and then asks whether the job
 * must stop. A row is no measure of time, since a window may be as wide as its image. */
bool qp_ir_stops_after(const qp_ir_call *call, uint64_t steps, uint64_t *since_asked);

#endif
