/* Writes the option `precision` that gives tensors more bits. The format is "w8a16" or "float". */
#ifndef QP_TUNE_RAISE_H
#define QP_TUNE_RAISE_H

#include "lib/measure/harm.h"

/* Adds rules for the ops that compute the tensors and for those that read them: a tensor is no
 * finer than either. An op that the recipe has in float stays so. */
qp_str qp_raise_precision(const qp_recipe *recipe, qp_str precision, qp_harms tensors,
                          const char *format);

/* Gives every op the format, but keeps the rules that put ops in float. */
qp_str qp_raise_all(qp_ctx *ctx, qp_str precision, const char *format);

/* Adds rules that make these inputs and outputs float. Their `node` is their key. */
qp_str qp_raise_ends(qp_ctx *ctx, qp_str precision, qp_harms ends);

#endif
