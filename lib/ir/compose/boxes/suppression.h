/* Non-maximum suppression, padded to its largest count.
 *
 * Quantized scores are often equal, and the runtime's operator takes equal ones in no fixed order.
 * So the boxes are sorted first, with the lower index ahead, and the operator sees only their
 * ranks. A box under the score threshold comes after all that pass it, and so is simply dropped
 * afterwards.
 */
#ifndef QP_IR_COMPOSE_BOXES_SUPPRESSION_H
#define QP_IR_COMPOSE_BOXES_SUPPRESSION_H

#include "lib/ir/build.h"

typedef struct qp_suppression {
    int64_t most;       /* boxes that are kept */
    double overlap;     /* a box goes if its intersection over union with a kept one is larger */
    double least_score; /* and unless its score is larger than this */
} qp_suppression;

/* Vectors of one length. Where `is_valid` is false, the others hold some other box. */
typedef struct qp_detections {
    qp_ir_value *indices, *scores, *is_valid;
} qp_detections;

#define QP_SOFT_SUPPRESSION "soft suppression is not supported"

/* Of boxes [n, 4] by their corners, and n scores. The results are TensorFlow's: the indices of the
 * kept boxes, the best first; their scores, if asked for; and their number. The padding is zeros.
 */
qp_ir_values qp_ir_suppress(qp_ir *ir, qp_ir_value *boxes, qp_ir_value *scores, qp_suppression how,
                            bool gives_scores);

/* `most` detections for each row of scores [classes, n], one class after another. The boxes are
 * [n, classes, 4], or [n, 1, 4] if the classes share them. */
qp_detections qp_ir_suppress_classes(qp_ir *ir, qp_ir_value *boxes, qp_ir_value *scores,
                                     qp_suppression how);

/* The positions of the first `count` true elements, and after them those of false ones. */
qp_ir_value *qp_ir_valid_first(qp_ir *ir, qp_ir_value *is_valid, int64_t count);

/* x, with `fill` in its rows that are not valid; and the number of valid ones, as an int32. */
qp_ir_value *qp_ir_fill_invalid(qp_ir *ir, qp_ir_value *is_valid, qp_ir_value *x, double fill);
qp_ir_value *qp_ir_count_valid(qp_ir *ir, qp_ir_value *is_valid);

/* For lowering, in float. The runtime's operator keeps a box with no area again and again, until
 * its result is full. So each such box becomes one that lies far off, and overlaps no other either.
 */
qp_ir_value *qp_ir_replace_empty_boxes(qp_ir *ir, qp_ir_value *boxes, qp_ir_value *ranks);

#endif
