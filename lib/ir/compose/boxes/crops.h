/* Samples regions of images on a grid. Each sample is gathered from its neighbouring pixels, so the
 * work grows with the result and not with the image. For constant regions, the indices and weights
 * are constants too. */
#ifndef QP_IR_COMPOSE_BOXES_CROPS_H
#define QP_IR_COMPOSE_BOXES_CROPS_H

#include "lib/ir/build.h"

typedef struct qp_crops {
    qp_ir_value *images; /* [regions]: the image that each lies in */
    /* [regions, samples], along the height and along the width, in pixels. */
    qp_ir_value *places[2];
    bool is_nearest;
    double margin;  /* a sample within this distance of the image counts as lying on its edge */
    double outside; /* the value of one that is farther */
} qp_crops;

/* From [images, height, width, channels] to [regions, samples, samples, channels]. */
qp_ir_value *qp_ir_crop(qp_ir *ir, qp_ir_value *x, qp_crops crops);

#endif
