/* NumPy's files: one array in a .npy, or several by name in a .npz, which is a zip of those. */
#ifndef QP_CODEC_NPY_H
#define QP_CODEC_NPY_H

#include "lib/execute/samples.h"

/* The arrays borrow from `bytes`, unless they were compressed. Fails with invalid_samples. */
qp_arrays qp_npy_read(qp_ctx *ctx, qp_str bytes);

#endif
