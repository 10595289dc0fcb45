/* PNG, through libpng. Alpha is dropped and gamma ignored, as the frameworks' loaders do. */
#ifndef QP_FORMATS_PICTURES_PNG_DECODER_H
#define QP_FORMATS_PICTURES_PNG_DECODER_H

#include "lib/formats/pictures/decoding.h"

qp_decoder qp_png_decode;

#endif
