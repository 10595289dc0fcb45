/* The geometry of a window that slides over an image, as in a convolution or a pool. Side 0 is the
 * height, and side 1 the width. */
#ifndef QP_IR_WINDOW_H
#define QP_IR_WINDOW_H

#include "lib/ir/ir.h"

/* Refuses the op unless the value is a batch of images that is not empty. */
void qp_ir_require_image(qp_ir *ir, const qp_ir_value *image);

/* The pixels from the window's first tap to its last, with its dilation. */
int64_t qp_ir_window_reach(const qp_ir_window *window, int side);

/* The shape of the result, with the image's channels. Refuses the op if the window does not fit. */
qp_shape qp_ir_slide(qp_ir *ir, const qp_ir_window *window, const qp_ir_value *image);

/* Sets the padding that TensorFlow calls SAME, for an image of this shape. */
void qp_ir_pad_same(qp_ir_window *window, const qp_shape *image);

bool qp_ir_is_unpadded(const qp_ir_window *window);

/* Whether its padding gives the same result as SAME. */
bool qp_ir_is_padded_same(const qp_ir_window *window, const qp_shape *image);

#endif
