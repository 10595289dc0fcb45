#include "daemon/registry/mlflow/bundle.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "daemon/base/json.h"
#include "daemon/base/text.h"
#include "daemon/registry/mlflow/location.h"

enum { MOST_ENTRIES = 10000, ALIGNMENT = 64 };

/* The files are listed, and each is given its extent, before any is downloaded. */
typedef struct listing {
    qd_bundle *bundle;
    const qd_config *config;
    qd_file_filter filter;
    json_t *folders; /* each "" or ending with '/'; grows while it is walked */
    size_t entries;
} listing;

static bool add_file(listing *walk, const char *path, uint64_t size, qd_error *error)
{
    qd_bundle *bundle = walk->bundle;
    uint64_t offset = (bundle->size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (walk->filter.max_size && size > walk->filter.max_size)
        return qd_fail(error, QD_ERR_TOO_LARGE, "%.300s is over %" PRIu64 " bytes", path,
                       walk->filter.max_size);
    if (size > walk->config->max_upload || offset + size > walk->config->max_upload)
        return qd_fail(error, QD_ERR_TOO_LARGE,
                       "with %.300s, the version's files are over the limit of %" PRIu64
                       " bytes (--max-upload)",
                       path, walk->config->max_upload);
    bundle->size = size ? offset + size : bundle->size;
    json_t *extent = json_pack("[II]", (json_int_t)offset, (json_int_t)size);
    return json_object_set_new(bundle->extents, path, extent) == 0 || qd_fail_memory(error);
}

static bool add_entry(listing *walk, const char *parent, const json_t *entry, qd_error *error)
{
    char path[PATH_MAX];
    bool is_folder = json_is_true(json_object_get(entry, "is_dir"));
    snprintf(path, sizeof path, "%s%s", parent, qd_json_text(entry, "path"));
    if ((walk->filter.only && (is_folder || !qd_text_is_among(walk->filter.only, path))) ||
        (walk->filter.except && qd_text_is_among(walk->filter.except, path)))
        return true;
    if (!qd_location_is_plain(path))
        return qd_fail(error, QD_ERR_INVALID_MODEL, "\"%.300s\" is not a plain path", path);
    if (++walk->entries > MOST_ENTRIES)
        return qd_fail(error, QD_ERR_TOO_LARGE, "the model has over %d files", MOST_ENTRIES);
    if (!is_folder)
        return add_file(walk, path, (uint64_t)qd_mlflow_number(entry, "file_size"), error);
    return json_array_append_new(walk->folders, json_sprintf("%s/", path)) == 0 ||
           qd_fail_memory(error);
}

static bool list_folders(listing *walk, const qd_mlflow *mlflow, const char *root, qd_error *error)
{
    for (size_t next = 0; next < json_array_size(walk->folders); next++) {
        const char *parent = json_string_value(json_array_get(walk->folders, next));
        char path[PATH_MAX];
        if (!qd_path_join(path, root, parent, error))
            return false;
        path[strlen(path) - 1] = '\0';
        json_auto_t *entries = qd_mlflow_list(mlflow, path, error);
        if (!entries)
            return false;
        size_t i;
        json_t *entry;
        json_array_foreach (entries, i, entry)
            if (!add_entry(walk, parent, entry, error))
                return false;
    }
    return true;
}

static uint64_t number_at(const json_t *extent, size_t index)
{
    return (uint64_t)json_integer_value(json_array_get(extent, index));
}

static bool download(qd_bundle *bundle, const qd_mlflow *mlflow, const char *root, int descriptor,
                     qd_error *error)
{
    const char *name;
    json_t *extent;
    json_object_foreach (bundle->extents, name, extent) {
        char path[PATH_MAX];
        if (lseek(descriptor, (off_t)number_at(extent, 0), SEEK_SET) < 0)
            return qd_fail_system(error, "cannot store a download");
        if (!qd_path_join(path, root, name, error) ||
            !qd_mlflow_download(mlflow, path, number_at(extent, 1), descriptor, error))
            return false;
    }
    return qd_content_load(&bundle->content, descriptor, "a download", error);
}

bool qd_bundle_fetch(qd_bundle *bundle, const qd_mlflow *mlflow, const qd_config *config,
                     const char *folder, qd_file_filter filter, qd_error *error)
{
    *bundle = (qd_bundle){ .extents = json_object() };
    json_auto_t *folders = json_pack("[s]", "");
    if (!bundle->extents || !folders)
        return qd_fail_memory(error);
    listing walk = { bundle, config, filter, .folders = folders };
    if (!list_folders(&walk, mlflow, folder, error))
        return false;
    int descriptor = qd_file_temporary(config->data_dir, error);
    if (descriptor < 0)
        return false;
    bool fetched = download(bundle, mlflow, folder, descriptor, error);
    close(descriptor);
    return fetched;
}

void qd_bundle_release(qd_bundle *bundle)
{
    json_decref(bundle->extents);
    qd_content_release(&bundle->content);
    *bundle = (qd_bundle){ 0 };
}

qp_bytes qd_bundle_file(const qd_bundle *bundle, const char *path)
{
    const json_t *extent = json_object_get(bundle->extents, path);
    size_t size = number_at(extent, 1);
    if (size == 0)
        return (qp_bytes){ extent ? (const uint8_t *)"" : NULL, 0 };
    return (qp_bytes){ bundle->content.bytes.data + number_at(extent, 0), size };
}
