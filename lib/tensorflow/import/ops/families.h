/* The tables of TensorFlow's ops that the IR can express, one for each family in this folder. A new
 * table must also be listed in qp_translator_new. */
#ifndef QP_TENSORFLOW_IMPORT_OPS_FAMILIES_H
#define QP_TENSORFLOW_IMPORT_OPS_FAMILIES_H

#include "lib/tensorflow/import/operands.h"

extern const qp_translation qp_arithmetic_translations[], qp_convolution_translations[],
    qp_image_translations[], qp_index_translations[], qp_list_translations[],
    qp_matrix_translations[], qp_movement_translations[], qp_quantizer_translations[],
    qp_reduction_translations[], qp_resize_translations[], qp_slice_translations[];

/* Those in the folder "processing", which are listed in qp_translator_for_import. */
extern const qp_translation qp_angle_translations[], qp_box_translations[], qp_cell_translations[],
    qp_scatter_translations[], qp_spectrum_translations[], qp_table_translations[];

#endif
