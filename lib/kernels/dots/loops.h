/* Makes a qp_tiles for codes of the including file's add_products. */

INLINE vector finish(vector sums, qp_interval bounds)
{
    (void)bounds;
    return sums;
}

#include "lib/kernels/loops/panels.h"

#define DOTS(type, least_code)                                                                     \
    {                                                                                              \
        LANES, (size_t)PANEL_VECTORS *LANES, sizeof(type), least_code, multiply_panel              \
    }
