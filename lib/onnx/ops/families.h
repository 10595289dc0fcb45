/* The table of ops: each family's file has the rows for its own. */
#ifndef QP_ONNX_OPS_FAMILIES_H
#define QP_ONNX_OPS_FAMILIES_H

#include "lib/onnx/operands.h"

extern const qp_onnx_row qp_onnx_activation_rows[], qp_onnx_arithmetic_rows[],
    qp_onnx_attention_rows[], qp_onnx_control_rows[], qp_onnx_movement_rows[],
    qp_onnx_product_rows[], qp_onnx_quantizer_rows[], qp_onnx_recurrent_rows[],
    qp_onnx_reduction_rows[], qp_onnx_resize_rows[], qp_onnx_slice_rows[], qp_onnx_window_rows[],
    qp_onnx_box_rows[], qp_onnx_spectrum_rows[], qp_onnx_table_rows[];

#endif
