/* Ops on the height and width of images, other than convolutions. */
#ifndef QP_IR_FAMILIES_IMAGES_H
#define QP_IR_FAMILIES_IMAGES_H

#include "lib/ir/ir.h"

qp_ir_shape_rule qp_ir_pool_shape, qp_ir_resize_shape, qp_ir_space_to_batch_shape,
    qp_ir_batch_to_space_shape;
qp_ir_kernel qp_ir_pool_run, qp_ir_nearest_run, qp_ir_bilinear_run, qp_ir_blocks_run;

#endif
