/* Reads a .tflite file whose activations are float. */
#ifndef QP_TFLITE_READ_FRONT_END_H
#define QP_TFLITE_READ_FRONT_END_H

#include "lib/source/source.h"

extern const qp_front_end qp_tflite_front_end;

#endif
