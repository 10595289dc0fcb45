#include "lib/formats/pictures/classes.h"

#include <stdlib.h>
#include <strings.h>

static int compare_names(const void *a, const void *b)
{
    return qp_str_compare(*(const qp_str *)a, *(const qp_str *)b);
}

static const qp_str *find(qp_strs sorted, qp_str name)
{
    return sorted.count ? bsearch(&name, sorted.items, sorted.count, sizeof name, compare_names)
                        : NULL;
}

/* Empty for a picture that lies in the top folder itself. */
static qp_str folder_of(const qp_picture *picture, qp_str top)
{
    qp_str below = qp_str_from(picture->file.path, top.size);
    const char *slash = below.size ? memchr(below.data, '/', below.size) : NULL;
    return qp_str_head(below, slash ? (size_t)(slash - below.data) : 0);
}

static bool names_a_split(qp_str name)
{
    static const char *const splits[] = { "train", "training",   "test", "testing",
                                          "val",   "validation", "valid" };
    for (size_t i = 0; i < QP_LENGTH(splits); i++)
        if (strlen(splits[i]) == name.size && strncasecmp(splits[i], name.data, name.size) == 0)
            return true;
    return false;
}

qp_classes qp_classes_of(qp_ctx *ctx, qp_pictures pictures, qp_strs known)
{
    qp_classes c = { 0 };
    qp_file ends[] = { pictures.items[0].file, pictures.items[pictures.count - 1].file };
    qp_str top = qp_files_top((qp_files){ ends, QP_LENGTH(ends), 0 });
    qp_map listed = { 0 };
    const qp_picture *loose = NULL;
    QP_EACH (picture, pictures) {
        qp_str folder = folder_of(picture, top);
        if (folder.size)
            qp_add_once(ctx, &c.names, &listed, folder);
        else
            loose = picture;
    }
    if (!c.names.count)
        return c;
    qsort(c.names.items, c.names.count, sizeof *c.names.items, compare_names);
    if (!QP_ANY(name, c.names, !find(known, *name)))
        c.names = known;
    if (loose)
        c.problem = qp_format(ctx, "%s lies outside the subfolders",
                              qp_picture_name(ctx, &loose->file).data);
    else if (!QP_ANY(name, c.names, !names_a_split(*name)))
        c.problem = qp_format(ctx, "the subfolders %s are splits of a data set, and not classes",
                              qp_str_list(ctx, c.names).data);

    uint32_t *indices = qp_new_array(ctx, uint32_t, pictures.count);
    for (size_t i = 0; !loose && i < pictures.count; i++)
        indices[i] = (uint32_t)(find(c.names, folder_of(&pictures.items[i], top)) - c.names.items);
    c.array = (qp_array){ QP_STR("subfolders"), QP_UINT32, .shape = QP_VECTOR_SHAPE(pictures.count),
                          .data = (const char *)indices };
    return c;
}
