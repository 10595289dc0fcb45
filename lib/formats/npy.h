/* NumPy's files: one array in a .npy, or several by name in a .npz, which is a zip of those. */
#ifndef QP_FORMATS_NPY_H
#define QP_FORMATS_NPY_H

#include "lib/base/types.h"

/* An array as a file stores it. The data is borrowed, at any alignment. */
typedef struct qp_array {
    qp_str name;
    qp_dtype dtype;
    const char *content; /* if `dtype` is QP_NO_TYPE: what it holds, for messages */
    qp_shape shape;
    bool is_big_endian, is_column_major;
    const char *data;
} qp_array;

typedef QP_VEC(qp_array) qp_arrays;

bool qp_is_npy(qp_str bytes);

/* The array of a .npy file, which borrows from `bytes`. Fails with invalid_samples. */
qp_array qp_npy_read(qp_ctx *ctx, qp_str name, qp_str bytes);

#endif
