/* ONNX's front end. */
#ifndef QP_ONNX_FRONT_END_H
#define QP_ONNX_FRONT_END_H

#include "lib/source/source.h"

extern const qp_front_end qp_onnx_front_end;

#endif
