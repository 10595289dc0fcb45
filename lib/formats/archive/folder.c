#include "lib/formats/archive/folder.h"

static bool stays_inside(qp_str path, qp_str clean)
{
    if (!clean.size || strchr("/\\", path.data[0]) || memchr(path.data, '\0', path.size))
        return false;
    for (qp_str part; qp_str_split(&clean, '/', &part);)
        if (qp_str_is(part, ".."))
            return false;
    return true;
}

static qp_str ask_reader(qp_ctx *ctx, qp_folder *folder, qp_str path, const char **problem)
{
    qp_file *file = qp_map_get(&folder->read, path);
    if (!file) {
        qp_bytes content = { 0 };
        *problem = folder->upload.reader(folder->upload.reader_user, path.data, &content);
        if (*problem)
            return (qp_str){ 0 };
        file = qp_new(ctx, qp_file);
        *file = (qp_file){ path, { content.size ? (const char *)content.data : "", content.size } };
        *qp_map_slot(ctx, &folder->read, path) = file;
    }
    return qp_file_content(ctx, file);
}

qp_str qp_folder_read(qp_ctx *ctx, qp_folder *folder, qp_str path, const char **problem)
{
    qp_str clean = qp_path_clean(ctx, path), top = folder->model_path;
    *problem = "is not inside the model's folder";
    if (!stays_inside(path, clean))
        return (qp_str){ 0 };
    while (top.size && top.data[top.size - 1] != '/')
        top.size--;
    path = qp_concat(ctx, top, clean);
    /* A model that came out of an archive has its files in that archive. */
    if (folder->upload.reader && !folder->upload.layers)
        return ask_reader(ctx, folder, path, problem);
    const qp_file *file = qp_files_find(folder->upload.files, path);
    *problem = "is missing";
    return file ? qp_file_content(ctx, file) : (qp_str){ 0 };
}
