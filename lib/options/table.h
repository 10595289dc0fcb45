/* What the rest of lib/run asks of the table of options. */
#ifndef QP_OPTIONS_TABLE_H
#define QP_OPTIONS_TABLE_H

#include "lib/options/options.h"

const char *qp_mode_name(qp_mode mode);

bool qp_option_was_given(const qp_options *options, const char *name);

/* Warns of each option that was given but means nothing in the chosen mode. */
void qp_options_warn_ignored(qp_ctx *ctx, const qp_options *options);

/* A JSON object of the options that apply to the mode, defaults too. */
qp_str qp_options_describe(qp_ctx *ctx, const qp_options *options);

#endif
