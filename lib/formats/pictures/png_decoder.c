#include "lib/formats/pictures/png_decoder.h"

#include "lib/formats/pictures/exif.h"

#include <png.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIGNATURE_SIZE = 8, CHUNK_HEAD = 8, CHECKSUM_SIZE = 4 };

static void on_error(png_structp png, png_const_charp message)
{
    qp_decoding *d = png_get_error_ptr(png);
    snprintf(d->problem, sizeof d->problem, "%s", message);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, png_const_charp message)
{
    (void)png;
    (void)message;
}

static png_voidp allocate(png_structp png, png_alloc_size_t size)
{
    qp_decoding *d = png_get_mem_ptr(png);
    void *memory = malloc(size);
    d->lacks_memory |= !memory;
    return memory;
}

static void take_bytes(png_structp png, png_bytep out, size_t size)
{
    qp_str *rest = png_get_io_ptr(png);
    if (size > rest->size)
        png_error(png, "the file is cut short");
    memcpy(out, rest->data, size);
    *rest = qp_str_from(*rest, size);
}

/* The chunk may follow the pixels, where libpng would find it too late. */
static int find_orientation(qp_str bytes)
{
    for (size_t at = SIGNATURE_SIZE; at + CHUNK_HEAD <= bytes.size;) {
        size_t size = qp_number_at(bytes, at, 4, true), start = at + CHUNK_HEAD;
        if (size <= bytes.size - start && memcmp(bytes.data + at + 4, "eXIf", 4) == 0)
            return qp_exif_orientation((qp_str){ bytes.data + start, size });
        at = start + size + CHECKSUM_SIZE;
    }
    return 0;
}

static void read_rows(qp_decoding *d, png_structp png, png_infop info)
{
    qp_resizer *r = d->resizer;
    png_set_expand(png);
    png_set_scale_16(png);
    png_set_strip_alpha(png);
    png_set_gray_to_rgb(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    d->lacks_memory |= !qp_resizer_start(r, d->header.size, 1);
    for (int pass = 0; pass < passes; pass++)
        for (size_t y = 0; y < d->header.size.height; y++) {
            if (d->lacks_memory || qp_must_stop(d->ctx))
                png_error(png, "stopped");
            /* A pass of an interlaced file writes only its own pixels. */
            memset(r->row, 0, 3 * r->from.width);
            png_read_row(png, r->row, NULL);
            if (passes == 1 || PNG_ROW_IN_INTERLACE_PASS(y, pass))
                qp_resizer_add(r, y);
        }
}

static bool read_guarded(qp_decoding *d, png_structp png, png_infop info, qp_str *rest)
{
    enum { BYTES_PER_COLUMN = 16, ZLIB_STATE = 64 << 10 };
    if (setjmp(png_jmpbuf(png)))
        return false;
    png_set_read_fn(png, rest, take_bytes);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    /* Text and colour profiles are not even inflated. */
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_read_info(png, info);
    qp_picture_size size = { png_get_image_width(png, info), png_get_image_height(png, info) };
    d->header = (qp_picture_header){ size, find_orientation(d->bytes),
                                     BYTES_PER_COLUMN * size.width + ZLIB_STATE };
    if (d->resizer)
        read_rows(d, png, info);
    return true;
}

bool qp_png_decode(qp_decoding *d)
{
    qp_str rest = d->bytes;
    png_structp png =
        png_create_read_struct_2(PNG_LIBPNG_VER_STRING, d, on_error, on_warning, d, allocate, NULL);
    png_infop info = png_create_info_struct(png);
    bool succeeded = info && read_guarded(d, png, info, &rest);
    png_destroy_read_struct(&png, &info, NULL);
    return succeeded;
}
