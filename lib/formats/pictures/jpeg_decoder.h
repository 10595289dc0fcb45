/* JPEG, through libjpeg-turbo. A large picture is decoded at a half, a quarter or an eighth of its
 * size, as long as that leaves twice the size that is wanted. */
#ifndef QP_FORMATS_PICTURES_JPEG_DECODER_H
#define QP_FORMATS_PICTURES_JPEG_DECODER_H

#include "lib/formats/pictures/decoding.h"

qp_decoder qp_jpeg_decode;

#endif
