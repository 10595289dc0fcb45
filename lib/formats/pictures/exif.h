/* The one tag of a picture's EXIF data that changes its pixels. */
#ifndef QP_FORMATS_PICTURES_EXIF_H
#define QP_FORMATS_PICTURES_EXIF_H

#include "lib/base/str.h"

#include <stdint.h>

/* The orientation, from 1 (upright) to 8; 0 if the data has none or is damaged. */
int qp_exif_orientation(qp_str exif);

/* An unsigned number of up to four bytes; 0 if it lies past the end. */
uint32_t qp_number_at(qp_str bytes, size_t offset, size_t size, bool is_big_endian);

#endif
