#include "lib/formats/archive/files.h"

#include "lib/base/map.h"
#include "lib/base/unicode.h"

#include <stdlib.h>

qp_str qp_path_clean(qp_ctx *ctx, qp_str path)
{
    char *clean = qp_alloc_raw(ctx, path.size + 1);
    size_t size = 0;
    for (qp_str run; qp_str_split(&path, '/', &run);) {
        for (qp_str part; qp_str_split(&run, '\\', &part);) {
            if (part.size == 0 || qp_str_is(part, "."))
                continue;
            if (size)
                clean[size++] = '/';
            memcpy(clean + size, part.data, part.size);
            size += part.size;
        }
    }
    return (qp_str){ clean, size };
}

bool qp_path_is_junk(qp_str path)
{
    static const char *const junk[] = {
        "__MACOSX",    "._*",  ".DS_Store",          "Thumbs.db",
        "desktop.ini", ".git", ".ipynb_checkpoints", "events.out.tfevents.*",
        "@eaDir",
    };
    for (qp_str part; qp_str_split(&path, '/', &part);)
        for (size_t i = 0; i < QP_LENGTH(junk); i++)
            if (qp_str_glob(qp_str_of(junk[i]), part))
                return true;
    return false;
}

bool qp_file_is_named(const qp_file *file, const char *globs)
{
    const char *slash = memrchr(file->path.data, '/', file->path.size);
    qp_str leaf = qp_str_from(file->path, slash ? (size_t)(slash + 1 - file->path.data) : 0);
    for (qp_str rest = qp_str_of(globs), glob; qp_str_split(&rest, ' ', &glob);)
        if (qp_str_glob(glob, leaf))
            return true;
    return false;
}

static int compare_paths(const void *a, const void *b)
{
    return qp_str_compare(((const qp_file *)a)->path, ((const qp_file *)b)->path);
}

qp_files qp_files_tidy(qp_ctx *ctx, qp_files files)
{
    qp_files tidy = { 0 };
    qp_map seen = { 0 };
    for (size_t i = files.count; i--;) {
        qp_str path = qp_path_clean(ctx, files.items[i].path);
        if (!qp_path_is_junk(path) && qp_map_add(ctx, &seen, path))
            qp_push(ctx, &tidy, (qp_file){ path, files.items[i].bytes });
    }
    if (tidy.count)
        qsort(tidy.items, tidy.count, sizeof *tidy.items, compare_paths);
    return tidy;
}

const qp_file *qp_files_find(qp_files files, qp_str path)
{
    const qp_file key = { .path = path };
    return files.count ? bsearch(&key, files.items, files.count, sizeof key, compare_paths) : NULL;
}

qp_str qp_files_top(qp_files files)
{
    if (!files.count)
        return QP_STR("");
    qp_str top = files.items[0].path, last = files.items[files.count - 1].path;
    while (top.size && (top.data[top.size - 1] != '/' || !qp_str_starts(last, top)))
        top.size--;
    return top;
}

static const struct pointer {
    qp_str mark;
    const char *name, *advice;
} pointers[] = {
    { QP_STR_INIT("version https://git-lfs"), "a Git LFS pointer",
      "Run `git lfs pull` to get the file that it stands for" },
    { QP_STR_INIT("/annex/objects/"), "a git-annex pointer",
      "Run `git annex get` to get the file that it stands for" },
};

static const struct pointer *find_pointer(qp_ctx *ctx, qp_str bytes)
{
    qp_str text = qp_first_text(ctx, bytes);
    for (size_t i = 0; i < QP_LENGTH(pointers); i++)
        if (qp_str_starts(text, pointers[i].mark))
            return &pointers[i];
    return NULL;
}

bool qp_is_pointer(qp_ctx *ctx, qp_str bytes)
{
    return find_pointer(ctx, bytes);
}

void qp_refuse_format(qp_ctx *ctx, qp_str path, const char *name, const char *advice)
{
    qp_fail_with_remedy(ctx, QP_ERR_UNSUPPORTED_FORMAT, (qp_remedy){ .text = qp_str_of(advice) },
                        "%s is %s, which quantd does not read",
                        path.size ? qp_format(ctx, "\"%.*s\"", QP_SHOW(path)).data : "the input",
                        name);
}

qp_str qp_file_content(qp_ctx *ctx, const qp_file *file)
{
    if (!file->bytes.data)
        qp_fail_with_remedy(ctx, QP_ERR_INVALID_MODEL,
                            QP_ADVICE("Pack the files themselves, as `tar -h` does"),
                            "\"%.*s\" is a link, and links are not followed", QP_SHOW(file->path));
    const struct pointer *pointer = find_pointer(ctx, file->bytes);
    if (pointer)
        qp_refuse_format(ctx, file->path, pointer->name, pointer->advice);
    return file->bytes;
}
