/* The bytes of a .tflite file. */
#ifndef QP_TFLITE_WRITE_WRITE_H
#define QP_TFLITE_WRITE_WRITE_H

#include "lib/ir/ir.h"

/* The IR is one that qp_lower made. The file has one signature, serving_default. */
qp_str qp_tflite_write(const qp_ir *file);

#endif
