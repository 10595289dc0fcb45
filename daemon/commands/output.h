/* Writes the files that the command line names. The path "-" is standard output. */
#ifndef QD_COMMANDS_OUTPUT_H
#define QD_COMMANDS_OUTPUT_H

#include "daemon/base/error.h"

/* A regular file is replaced whole or not at all. */
bool qd_output_write(const char *path, const qp_bytes *pieces, size_t count, qd_error *error);
/* The same, and ends the line. */
bool qd_output_write_json(const char *path, qp_bytes text, qd_error *error);

/* Whether writing to the two paths would write the same file. */
bool qd_output_is_same(const char *first, const char *second);

#endif
