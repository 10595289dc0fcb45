/* What the translations of convolutions and pools share: data formats, and windows. A volume is an
 * image with a depth before its height, and so has rank 5. */
#ifndef QP_TENSORFLOW_IMPORT_OPS_IMAGE_OPERANDS_H
#define QP_TENSORFLOW_IMPORT_OPS_IMAGE_OPERANDS_H

#include "lib/tensorflow/import/operands.h"

/* An operand with its channels last; and such a result back in the node's data_format. */
qp_ir_value *qp_in_image(qp_translator *t, size_t slot, int rank);
qp_ir_value *qp_to_node_format(qp_translator *t, qp_ir_value *y);

/* A window as a node's attributes give it, for every axis, but with the channels last. */
typedef struct qp_node_window {
    int32_t size[5], stride[5], dilation[5];
} qp_node_window;

/* `sizes` and `dilations` name attributes. Where the op has none, "" gives ones. */
qp_node_window qp_read_node_window(qp_translator *t, int rank, const char *sizes,
                                   const char *dilations);

/* The IR's window for two of its axes, with the node's padding. `second` may be -1 for none. */
qp_ir_window qp_window_of_axes(qp_translator *t, const qp_node_window *window, int first,
                               int second, const qp_shape *image);

#endif
