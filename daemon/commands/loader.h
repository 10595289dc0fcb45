/* Gives a job the files that the command line names. They are mapped, so a folder costs only what
 * the library reads of it. */
#ifndef QD_COMMANDS_LOADER_H
#define QD_COMMANDS_LOADER_H

#include "daemon/base/file.h"
#include "daemon/base/settings/inputs.h"

/* Holds what a job borrows. All zeros is an empty one. */
typedef struct qd_loader {
    struct qd_loaded_file *files;
    size_t count;
    bool has_read_stdin;
    const char *model; /* its path, as it was given */
    bool is_folder;
} qd_loader;

/* `path` is a file, a folder, a checkpoint's prefix or "-". */
bool qd_loader_add_model(qd_loader *loader, qp_job *job, const char *path, qd_error *error);
/* Whether `path` is a folder, and this input may be one. */
bool qd_loader_takes_folder(qd_input input, const char *path);
bool qd_loader_add_folder(qd_loader *loader, qp_job *job, qd_input input, const char *path,
                          qd_error *error);
/* Loads one file, or "-". The bytes last until the input is released. */
bool qd_loader_load(qd_loader *loader, const char *path, qp_bytes *bytes, qd_error *error);
void qd_loader_release(qd_loader *loader);

/* For a file that holds a graph without its variables, finds the path that names both: the
 * checkpoint's prefix for a .meta file, or the folder for a saved_model.pb. */
bool qd_find_whole_model(const char *path, char whole[PATH_MAX]);

#endif
