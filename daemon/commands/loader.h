/* Gives a job the files that the command line names. They are mapped, so a folder costs only what
 * the library reads of it. */
#ifndef QD_COMMANDS_LOADER_H
#define QD_COMMANDS_LOADER_H

#include "daemon/base/file.h"

/* Holds what a job borrows. All zeros is an empty one. */
typedef struct qd_input {
    struct qd_input_file *files;
    size_t count;
    bool has_read_stdin;
} qd_input;

/* `path` is a file, a folder, a checkpoint's prefix or "-". */
bool qd_input_add_model(qd_input *input, qp_job *job, const char *path, qd_error *error);
/* Loads one file, or "-". The bytes last until the input is released. */
bool qd_input_load(qd_input *input, const char *path, qp_bytes *bytes, qd_error *error);
void qd_input_release(qd_input *input);

/* Finds the checkpoint's prefix for its .meta file, or the folder for a saved_model.pb. */
bool qd_input_find_whole(const char *path, char whole[PATH_MAX]);

#endif
