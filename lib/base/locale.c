#include "lib/base/locale.h"

static void release(void *locale)
{
    freelocale(locale);
}

locale_t qp_locale(qp_ctx *ctx, const char *name)
{
    void **locale = qp_defer(ctx, release);
    return *locale = newlocale(LC_CTYPE_MASK, name, NULL);
}
