/* A rewrite in this process: what `rewrite` and `inspect` share. */
#ifndef QD_COMMANDS_LOCAL_H
#define QD_COMMANDS_LOCAL_H

#include "daemon/commands/commands.h"
#include "daemon/jobs/rewrite.h"

#define QD_INPUT_HELP                                                                              \
    "IN is a GraphDef or MetaGraphDef (binary or text), a SavedModel's folder, a checkpoint's "    \
    "folder or prefix, a tar or zip of either, or - for standard input. Files may be gzipped."

/* Called after the run, whether or not the model was refused. */
typedef bool qd_result_writer(const qd_config *config, qd_rewrite *rewrite, qd_error *error);

/* Reads the input, rewrites it, writes the results and reports any failure. */
qd_exit qd_local_run(const qd_arguments *arguments, qd_result_writer *write_results);

#endif
