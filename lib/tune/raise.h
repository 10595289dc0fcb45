/* Writes the option `precision` that gives a tensor more bits. */
#ifndef QP_TUNE_RAISE_H
#define QP_TUNE_RAISE_H

#include "lib/tune/measure/harm.h"

/* Adds rules to `precision` that give this format, "w8a16" or "float", to the op that computes the
 * tensor and to those that read it: a tensor is no finer than either. */
qp_str qp_raise_precision(const qp_recipe *recipe, qp_str precision, const qp_harm *tensor,
                          const char *format);

#endif
