/* Runs quantized layers, with exact sums.
 *
 * Convolutions and dense layers multiply bytes with the processor's dot products, and codes of 16
 * bits as two such digits. The other layers go to their float kernel, since float sums of whole
 * numbers are exact below 2^24. Where a sum could pass that, they too run once for each digit. */
#ifndef QP_EXECUTE_INTEGER_LAYERS_H
#define QP_EXECUTE_INTEGER_LAYERS_H

#include "lib/ir/ir.h"

/* It also prepares the float kernel, if that is used. */
qp_ir_preparer qp_integer_layer_prepare;
qp_ir_kernel qp_integer_layer_run;

#endif
