/* How each operator of a .tflite file becomes ops of the IR. Each family's file has the rows for
 * its own. */
#ifndef QP_TFLITE_READ_OPERATORS_FAMILIES_H
#define QP_TFLITE_READ_OPERATORS_FAMILIES_H

#include "lib/tflite/read/operands.h"

#define ROW(names, ...)                                                                            \
    {                                                                                              \
        names, .translate = __VA_ARGS__                                                            \
    }

/* The last row of each has no names. */
extern const qp_lite_row qp_lite_arithmetic_rows[], qp_lite_control_rows[], qp_lite_layer_rows[],
    qp_lite_movement_rows[];

#endif
