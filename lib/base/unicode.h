/* Text as editors and shells save it: UTF-8, or UTF-16 with a byte order mark. */
#ifndef QP_BASE_UNICODE_H
#define QP_BASE_UNICODE_H

#include <locale.h>

#include "lib/base/context.h"

/* UTF-8 with no byte order mark. Any other bytes come back as they are. The start of a file is
 * enough: a last character that is cut short is left out. */
qp_str qp_to_utf8(qp_ctx *ctx, qp_str bytes);

/* The same, but text in another of Unicode's encodings fails with `code`. `file` names it. */
qp_str qp_require_utf8(qp_ctx *ctx, qp_str bytes, qp_code code, const char *file);

/* Other than white space. Text has none. */
bool qp_has_control_bytes(qp_str bytes);

/* The first few lines of a file, in UTF-8 and trimmed: enough to tell what it is. */
qp_str qp_first_text(qp_ctx *ctx, qp_str bytes);

/* A locale that does not depend on the one that the program has set. Its numbers are those of "C",
 * and its characters those of `name`. It is 0, which uselocale ignores, if the system cannot load
 * that one; "C" needs no loading. The job frees it. */
locale_t qp_locale(qp_ctx *ctx, const char *name);

#endif
