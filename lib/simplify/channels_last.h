/* The option channels_last, for a model whose ops have their channels last and whose transposes
 * show which of its ends have them first, as in TensorFlow's NCHW graphs and in .tflite files.
 *
 * An input moves if its axis 1 is transposed to the end for a convolution or a pool. An output
 * moves if its axis 1 lies last until the transpose that gives it. State does not move. */
#ifndef QP_SIMPLIFY_CHANNELS_LAST_H
#define QP_SIMPLIFY_CHANNELS_LAST_H

#include "lib/ir/rewrite.h"

/* By position. */
typedef struct qp_moved_ends {
    bool *inputs, *outputs;
} qp_moved_ends;

/* For a pruned IR. */
qp_moved_ends qp_find_channels_first(const qp_ir *ir);

/* Puts a transpose at each of these ends, which cancels the model's own when it is simplified. */
void qp_move_channels_last(qp_ir *ir, qp_moved_ends ends);

#endif
