/* Folds channel shuffles into weights, as a ShuffleNet or a pixel shuffle has them.
 *
 * Reshapes, transposes, slices and concats only copy channels, so each channel that a layer reads
 * can be traced to the op that computed it.
 *
 *     layer(shuffle(x), w)   ->  layer(x, w with its inputs permuted)
 *     shuffle(layer(x, w))   ->  layer(x, w with its outputs permuted)
 *
 * In the first form, the layer may read a part of a shuffled concat. Its operand then becomes a
 * concat of slices, and a grouped layer's channels stay in their groups. In both forms, ops that
 * treat each channel on its own may lie in between, and their constants are permuted too. A shuffle
 * stays if anything else reads it, or if a layer would need too many slices. */
#ifndef QP_SIMPLIFY_SHUFFLES_H
#define QP_SIMPLIFY_SHUFFLES_H

#include "lib/ir/rewrite.h"

void qp_fold_shuffles(qp_ir *ir);

#endif
