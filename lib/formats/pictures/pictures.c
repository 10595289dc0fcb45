#include "lib/formats/pictures/pictures.h"

#include "lib/formats/pictures/jpeg_decoder.h"
#include "lib/formats/pictures/png_decoder.h"

#include <strings.h>

enum { MOST_PIXELS = 120000000, LONGEST_SIDE = 65500 };

static const struct format {
    const char *name;
    qp_str mark;
    size_t offset;
    qp_decoder *decode;
} formats[] = {
    { "PNG", QP_STR_INIT("\x89PNG"), 0, qp_png_decode },
    { "JPEG", QP_STR_INIT("\xff\xd8\xff"), 0, qp_jpeg_decode },
    { "GIF", QP_STR_INIT("GIF8"), 0, NULL },
    { "WebP", QP_STR_INIT("WEBPVP8"), 8, NULL },
    { "TIFF", QP_STR_INIT("II*\0"), 0, NULL },
    { "TIFF", QP_STR_INIT("MM\0*"), 0, NULL },
    { "HEIC", QP_STR_INIT("ftyphei"), 4, NULL },
    { "AVIF", QP_STR_INIT("ftypavif"), 4, NULL },
};

/* A file with one of these endings is meant as a picture, whatever it holds. */
static const char *const endings[] = { "png", "jpg",  "jpeg", "jpe",  "jfif", "bmp", "gif", "webp",
                                       "tif", "tiff", "heic", "heif", "avif", "jxl", "jp2", "ppm",
                                       "pgm", "pbm",  "pnm",  "tga",  "dcm",  "dng", "exr", "psd" };

static const struct format *format_of(qp_str bytes)
{
    for (const struct format *f = formats; f < formats + QP_LENGTH(formats); f++)
        if (bytes.size > f->offset && qp_str_starts(qp_str_from(bytes, f->offset), f->mark))
            return f;
    return NULL;
}

static bool is_named_as_picture(qp_str path)
{
    const char *dot = path.size ? memrchr(path.data, '.', path.size) : NULL;
    size_t size = dot ? (size_t)(path.data + path.size - dot - 1) : 0;
    for (size_t i = 0; dot && i < QP_LENGTH(endings); i++)
        if (strlen(endings[i]) == size && strncasecmp(dot + 1, endings[i], size) == 0)
            return true;
    return false;
}

qp_str qp_picture_name(qp_ctx *ctx, const qp_file *file)
{
    return file->path.size ? qp_format(ctx, "the picture \"%.*s\"", QP_SHOW(file->path))
                           : QP_STR("the picture");
}

void qp_refuse_picture(qp_ctx *ctx, const qp_file *file, const qp_decoding *decoding)
{
    qp_poll(ctx);
    if (decoding->lacks_memory)
        qp_fail_for_memory(ctx);
    qp_fail_with_remedy(ctx, QP_ERR_INVALID_SAMPLES, QP_ADVICE("Remove it, or save it again"),
                        "%s is broken (%s)", qp_picture_name(ctx, file).data, decoding->problem);
}

static _Noreturn void refuse_format(qp_ctx *ctx, const qp_file *file, const struct format *format)
{
    qp_str name = qp_picture_name(ctx, file);
    if (!file->bytes.data)
        qp_fail_with_remedy(ctx, QP_ERR_INVALID_SAMPLES,
                            QP_ADVICE("Pack the files themselves, as `tar -h` does"),
                            "%s is a link, and links are not followed", name.data);
    qp_str content = qp_file_content(ctx, file);
    qp_fail_with_remedy(ctx, QP_ERR_INVALID_SAMPLES,
                        QP_ADVICE("Save it as PNG or JPEG, or remove it"), "%s is %s", name.data,
                        format         ? qp_format(ctx, "a %s file", format->name).data
                        : content.size ? "neither a PNG nor a JPEG file"
                                       : "an empty file");
}

/* A picture that stays compressed goes by a name such as this, and its number. */
#define PACKED "\x89packed picture "

qp_str qp_leave_picture_packed(qp_ctx *ctx, void *packed, qp_str content,
                               const qp_deflated *deflated)
{
    const struct format *format = format_of(content);
    qp_decoding d = { ctx, content, .resizer = NULL };
    if (!format || !format->decode || !format->decode(&d))
        return content;
    qp_str name = qp_format(ctx, PACKED "%zu", ((qp_map *)packed)->entries.count);
    qp_picture *picture =
        qp_clone(ctx, (qp_picture){ .decode = format->decode, d.header, *deflated });
    *qp_map_slot(ctx, packed, name) = picture;
    return name;
}

/* It has no decoder if the file is no picture. */
static qp_picture read_header(qp_ctx *ctx, const qp_map *packed, const qp_file *file)
{
    const qp_picture *known = packed && qp_str_starts(file->bytes, QP_STR(PACKED))
                                  ? qp_map_get(packed, file->bytes)
                                  : NULL;
    if (known)
        return (qp_picture){ *file, known->decode, known->header, known->deflated };
    const struct format *format = format_of(file->bytes);
    if (!format && !is_named_as_picture(file->path))
        return (qp_picture){ 0 };
    if (!format || !format->decode)
        refuse_format(ctx, file, format);
    qp_decoding d = { ctx, file->bytes, .resizer = NULL };
    if (!format->decode(&d))
        qp_refuse_picture(ctx, file, &d);
    return (qp_picture){ *file, format->decode, .header = d.header };
}

static void add_picture(qp_ctx *ctx, qp_pictures *pictures, const qp_upload *upload,
                        const qp_file *file)
{
    qp_picture picture = read_header(ctx, upload->stand_in_user, file);
    qp_picture_size size = picture.header.size;
    if (size.width > LONGEST_SIDE || size.height > LONGEST_SIDE ||
        size.width * size.height > MOST_PIXELS)
        qp_fail_with_remedy(ctx, QP_ERR_LIMIT_EXCEEDED, QP_ADVICE("Shrink it, or remove it"),
                            "%s has %zux%zu pixels, past the limit of %d in all and %d a side",
                            qp_picture_name(ctx, file).data, size.width, size.height, MOST_PIXELS,
                            LONGEST_SIDE);
    if (picture.decode)
        qp_push(ctx, pictures, picture);
    qp_poll(ctx);
}

qp_pictures qp_pictures_find(qp_ctx *ctx, const qp_upload *upload)
{
    qp_pictures pictures = { 0 };
    if (upload->bytes.data)
        add_picture(ctx, &pictures, upload, &(qp_file){ upload->path, upload->bytes });
    qp_str top = qp_files_top(upload->files);
    QP_EACH (file, upload->files) {
        qp_str below = qp_str_from(file->path, top.size);
        if (!qp_str_starts(below, QP_STR(".")) && !qp_str_contains(below, QP_STR("/.")))
            add_picture(ctx, &pictures, upload, file);
    }
    return pictures;
}
