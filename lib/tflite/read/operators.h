/* How each operator of a .tflite file becomes ops of the IR. */
#ifndef QP_TFLITE_READ_OPERATORS_H
#define QP_TFLITE_READ_OPERATORS_H

#include "lib/tflite/read/translate.h"

/* The last has no names. */
extern const qp_lite_row qp_lite_rows[];

#endif
