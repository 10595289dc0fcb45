/* Reads a ranges file: the JSON object {"tensor": [min, max], ...}, which may have a byte order
 * mark, trailing commas and # comments. */
#ifndef QP_FORMATS_RANGES_FILE_H
#define QP_FORMATS_RANGES_FILE_H

#include "lib/base/context.h"
#include "lib/base/interval.h"

/* The ends are finite and in order. */
typedef struct qp_named_range {
    qp_str name;
    qp_interval bounds;
} qp_named_range;

typedef QP_VEC(qp_named_range) qp_named_ranges;

/* In the file's order. The caller refuses two ranges for one tensor, which may have two names. */
qp_named_ranges qp_ranges_file_read(qp_ctx *ctx, qp_str bytes);

#endif
