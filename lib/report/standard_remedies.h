/* The remedies of warnings and refusals that are the same for every model. */
#ifndef QP_REPORT_STANDARD_REMEDIES_H
#define QP_REPORT_STANDARD_REMEDIES_H

#include "lib/base/context.h"

/* By the code of a warning or problem. It has no text if there is none. */
const qp_remedy *qp_standard_remedy(const char *code);

#endif
