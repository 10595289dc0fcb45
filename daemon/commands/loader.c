#include "daemon/commands/loader.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/base/text.h"

/* Each file is mapped, and Linux allows a process 65,530 mappings. */
enum { MOST_FILES = 20000, MOST_WITH_SAMPLES = 60000, MOST_LEVELS = 32 };

typedef struct qd_loaded_file {
    struct qd_loaded_file *next;
    qd_content content;
} qd_loaded_file;

bool qd_loader_load(qd_loader *loader, const char *path, qp_bytes *bytes, qd_error *error)
{
    bool is_stdin = strcmp(path, "-") == 0;
    if (is_stdin && loader->has_read_stdin)
        return qd_fail(error, QD_ERR_INVALID_OPTION,
                       "only one of the files can come from standard input");
    if (is_stdin && isatty(STDIN_FILENO))
        return qd_fail(error, QD_ERR_INVALID_OPTION,
                       "standard input is a terminal: name a file, or pipe one in");
    qd_loaded_file *file = calloc(1, sizeof *file);
    if (!file)
        return qd_fail_memory(error);
    file->next = loader->files;
    loader->files = file;
    loader->count++;
    loader->has_read_stdin |= is_stdin;
    bool loaded = is_stdin ? qd_content_load(&file->content, STDIN_FILENO, "standard input", error)
                           : qd_content_open(&file->content, path, error);
    *bytes = file->content.bytes;
    return loaded;
}

typedef struct walk {
    qd_loader *loader;
    qp_job *job;
    qd_input input;
    const char *top;
    const char *stem; /* of a checkpoint, whose files alone are taken; or NULL */
    struct stat ancestors[MOST_LEVELS];
} walk;

static bool is_checkpoint_file(const char *name, const char *stem)
{
    if (!qd_text_starts(name, stem))
        return false;
    const char *ending = name + strlen(stem);
    return qd_text_is_listed(".meta,.meta.gz,.index", ending) || qd_text_starts(ending, ".data-");
}

static bool add_file(const walk *state, const char *path, qd_error *error)
{
    qp_bytes bytes = { 0 };
    if (state->loader->count >= MOST_WITH_SAMPLES)
        return qd_fail(error, QD_ERR_INVALID_OPTION,
                       "with %s, there are more than %d files: send fewer samples", state->top,
                       MOST_WITH_SAMPLES);
    if (state->input == QD_INPUT_MODEL && state->loader->count >= MOST_FILES)
        return qd_fail(error, QD_ERR_INVALID_OPTION,
                       "%s holds more than %d files: name the model's own folder", state->top,
                       MOST_FILES);
    if (!qd_loader_load(state->loader, path, &bytes, error))
        return false;
    qd_input_table[state->input].add(state->job, path + strlen(state->top) + 1, bytes.data,
                                     bytes.size);
    return true;
}

/* Links are followed, unless they lead back to a folder that holds them. */
static bool may_enter(const walk *state, const struct stat *folder, size_t level)
{
    for (size_t i = 0; i <= level; i++)
        if (state->ancestors[i].st_dev == folder->st_dev &&
            state->ancestors[i].st_ino == folder->st_ino)
            return false;
    return !state->stem && level + 1 < MOST_LEVELS;
}

// NOLINTNEXTLINE(misc-no-recursion): MOST_LEVELS bounds it
static bool add_folder(walk *state, const char *folder, size_t level, qd_error *error)
{
    struct dirent **entries;
    int count = stat(folder, &state->ancestors[level]) == 0
                    ? scandir(folder, &entries, NULL, alphasort)
                    : -1;
    if (count < 0)
        return qd_fail_system(error, "cannot read the folder %s", folder);
    bool added = true;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        char path[PATH_MAX];
        struct stat status;
        bool wanted = state->stem ? is_checkpoint_file(name, state->stem)
                                  : !qd_text_is_listed(".,..,.git", name);
        if (added && wanted && (added = qd_path_join(path, folder, name, error)) &&
            stat(path, &status) == 0) {
            if (S_ISREG(status.st_mode))
                added = add_file(state, path, error);
            else if (S_ISDIR(status.st_mode) && may_enter(state, &status, level))
                added = add_folder(state, path, level + 1, error);
        }
        free(entries[i]);
    }
    free((void *)entries);
    return added;
}

static bool exists(const char *path, const char *ending)
{
    char whole[PATH_MAX];
    return snprintf(whole, sizeof whole, "%s%s", path, ending) < (int)sizeof whole &&
           access(whole, F_OK) == 0;
}

/* Returns the last name in `path`, and writes the folder that holds it. */
static const char *split_path(const char *path, char folder[PATH_MAX])
{
    const char *slash = strrchr(path, '/');
    if (slash)
        snprintf(folder, PATH_MAX, "%.*s", slash == path ? 1 : (int)(slash - path), path);
    else
        qd_text_copy(folder, PATH_MAX, ".");
    return slash ? slash + 1 : path;
}

/* A checkpoint goes by its prefix, by that and the dot that a shell completes, or by the name of
 * its index or of a shard. */
static bool find_prefix(const char *path, char prefix[PATH_MAX])
{
    qd_text_copy(prefix, PATH_MAX, path);
    if (!exists(path, "") && (exists(path, ".index") || exists(path, ".meta")))
        return true;
    char *dot = strrchr(prefix, '.');
    if (!dot || !(qd_text_is_listed(".,.index", dot) || qd_text_starts(dot, ".data-")))
        return false;
    *dot = '\0';
    return exists(prefix, ".index");
}

static bool lies_in(const char *real_path, const char *folder)
{
    char real[PATH_MAX];
    return realpath(folder, real) && qd_text_starts(real_path, real) &&
           (real_path[strlen(real)] == '/' || strcmp(real, "/") == 0);
}

/* A model's file may be a link itself, as in Hugging Face's cache. Then the folder that it really
 * lies in counts as its own too. */
static const char *read_beside_model(void *user, const char *name, qp_bytes *content)
{
    qd_loader *loader = user;
    char named[PATH_MAX], behind_link[PATH_MAX], path[PATH_MAX], real[PATH_MAX];
    qd_error error = { 0 };
    struct stat status;
    if (!realpath(loader->model, real))
        return "is missing";
    split_path(loader->model, named);
    split_path(real, behind_link);
    const char *folder = loader->is_folder ? loader->model : named;
    if (!qd_path_join(path, folder, name, &error) || !realpath(path, real))
        return "is missing";
    if (!lies_in(real, folder) && (loader->is_folder || !lies_in(real, behind_link)))
        return "is a link that leads out of the model's folder";
    if (loader->count >= MOST_WITH_SAMPLES)
        return "is one of too many files";
    bool is_file = stat(real, &status) == 0 && S_ISREG(status.st_mode);
    return is_file && qd_loader_load(loader, real, content, &error) ? NULL : "cannot be read";
}

bool qd_loader_add_model(qd_loader *loader, qp_job *job, const char *path, qd_error *error)
{
    char folder[PATH_MAX], prefix[PATH_MAX];
    walk state = { .loader = loader, .job = job, .top = path };
    if (strcmp(path, "-") != 0) {
        bool is_folder = qd_loader_takes_folder(QD_INPUT_MODEL, path);
        loader->model = path;
        loader->is_folder = is_folder;
        qp_job_set_file_reader(job, read_beside_model, loader);
        if (!is_folder && find_prefix(path, prefix)) {
            state.stem = split_path(prefix, folder);
            state.top = folder;
        }
        if (state.stem || is_folder)
            return add_folder(&state, state.top, 0, error);
    }
    qp_bytes bytes = { 0 };
    if (!qd_loader_load(loader, path, &bytes, error))
        return false;
    qp_job_set_model(job, bytes.data, bytes.size);
    return true;
}

bool qd_loader_takes_folder(qd_input input, const char *path)
{
    struct stat status;
    return qd_input_table[input].add && strcmp(path, "-") != 0 && stat(path, &status) == 0 &&
           S_ISDIR(status.st_mode);
}

bool qd_loader_add_folder(qd_loader *loader, qp_job *job, qd_input input, const char *path,
                          qd_error *error)
{
    size_t before = loader->count;
    return add_folder(&(walk){ loader, job, input, .top = path }, path, 0, error) &&
           (loader->count > before ||
            qd_fail(error, QD_ERR_INVALID_OPTION, "the folder %s holds no files", path));
}

void qd_loader_release(qd_loader *loader)
{
    for (qd_loaded_file *file; (file = loader->files); free(file)) {
        loader->files = file->next;
        qd_content_release(&file->content);
    }
}

bool qd_find_whole_model(const char *path, char whole[PATH_MAX])
{
    if (qd_text_starts(split_path(path, whole), "saved_model.pb"))
        return exists(whole, "/variables");
    if (!qd_text_ends(path, ".meta"))
        return false;
    snprintf(whole, PATH_MAX, "%.*s", (int)(strlen(path) - strlen(".meta")), path);
    return exists(whole, ".index");
}
