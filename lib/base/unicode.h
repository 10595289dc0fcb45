/* Text as editors and shells save it. */
#ifndef QP_BASE_UNICODE_H
#define QP_BASE_UNICODE_H

#include "lib/base/vec.h"

/* UTF-8 with no byte order mark, from UTF-8, UTF-16 or UTF-32 of either byte order, with a mark or
 * without. Any other bytes come back as they are. */
qp_str qp_to_utf8(qp_ctx *ctx, qp_str bytes);

/* Appends a character. The low half of a surrogate pair joins the high half before it. */
void qp_put_utf8(qp_ctx *ctx, qp_buffer *out, uint32_t code);

/* The first few lines of a file, in UTF-8 and trimmed: enough to tell what it is. */
qp_str qp_first_text(qp_ctx *ctx, qp_str bytes);

#endif
