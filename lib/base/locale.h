/* Locales that do not depend on the one that the program has set. */
#ifndef QP_BASE_LOCALE_H
#define QP_BASE_LOCALE_H

#include "lib/base/context.h"

#include <locale.h>

/* Its numbers are those of "C", and its characters those of `name`. It is 0, which uselocale
 * ignores, if the system cannot load that one; "C" needs no loading. The job frees it. */
locale_t qp_locale(qp_ctx *ctx, const char *name);

#endif
