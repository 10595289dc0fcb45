/* Reads the elements of arrays as files store them: of any numeric type, at any alignment. */
#ifndef QP_KERNELS_ELEMENTS_H
#define QP_KERNELS_ELEMENTS_H

#include "lib/base/types.h"

/* `bits` holds the element in its low bytes. NaN for a type that is no number. */
double qp_element_value(qp_dtype dtype, uint64_t bits);

/* Reads `count` elements that lie `step` elements apart. */
void qp_read_elements(qp_dtype dtype, bool is_big_endian, const char *from, size_t step,
                      size_t count, double *out);

/* An integer as an integer type holds it, after it has wrapped around. */
int64_t qp_wrap_integer(qp_dtype dtype, int64_t whole);

/* The least and the greatest value of an integer type, or of bool. */
double qp_dtype_least(qp_dtype dtype);
double qp_dtype_greatest(qp_dtype dtype);

#endif
