/* Runs a convolution or a dense layer as matrix products, on a band of the result's lines at a
 * time.
 *
 * The products read the patches where they lie in the image. Only an operand that needs padding, or
 * whose codes must become bytes, is copied first, a band at a time so that it stays in the cache.
 */
#ifndef QP_IR_BANDS_H
#define QP_IR_BANDS_H

#include "lib/ir/ir.h"

typedef struct qp_ir_bands {
    const qp_tiles *dots; /* NULL for floats */
    qp_ir_window window;
    size_t images, height, width;   /* of the operand; a pointwise layer's is one long column */
    size_t out_height, out_width;   /* likewise */
    size_t groups, inputs, outputs; /* the channels are those of one group */
    size_t depth, stretch;          /* of a patch: its elements, and those that lie side by side */
    size_t most_lines;              /* of a band */
    size_t copy_width;              /* in pixels; 0 if nothing is copied */
    size_t scratch_size;            /* in whole cache lines */
    size_t packed_size;             /* of one group's weights, in floats */

    size_t line, lines; /* the present band, among the lines of all images */
} qp_ir_bands;

/* Whether each patch is one pixel of the operand. */
bool qp_ir_is_pointwise(const qp_ir_op *layer);

qp_ir_bands qp_ir_bands_of(const qp_simd *simd, const qp_ir_op *layer, const qp_tiles *dots);

/* Moves to the first band, or to the next. False after the last, and if the job must stop. */
bool qp_ir_next_band(const qp_ir_call *call, qp_ir_bands *bands);

/* Writes the band's pixels of the result. With dots, it multiplies one `digit` of the codes, and
 * `bias` and the result are int32_t. */
void qp_ir_multiply_band(const qp_ir_call *call, const qp_ir_bands *bands, const qp_digit *digit,
                         const void *bias);

#endif
