#include "lib/formats/pictures/jpeg_decoder.h"

#include "lib/formats/pictures/exif.h"

#include <stdio.h>

#include <jpeglib.h>

#include <jerror.h>

/* Encoders write about ten scans. Each costs a pass over the picture, however few bytes it has. */
enum { MOST_SCANS = 500, MOST_REDUCTION = 8 };

typedef struct reader {
    qp_decoding *decoding;
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
} reader;

static _Noreturn void give_up(reader *r, const char *problem)
{
    snprintf(r->decoding->problem, sizeof r->decoding->problem, "%s", problem);
    longjmp(r->escape, 1);
}

static void on_error(j_common_ptr jpeg)
{
    reader *r = jpeg->client_data;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    r->decoding->lacks_memory |= jpeg->err->msg_code == JERR_OUT_OF_MEMORY;
    give_up(r, message);
}

/* The library would fill what is lost with grey, and only warn. These warnings lose nothing. */
static void on_message(j_common_ptr jpeg, int level)
{
    int code = jpeg->err->msg_code;
    if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR &&
        code != JWRN_ADOBE_XFORM && code != JWRN_NOT_SEQUENTIAL)
        on_error(jpeg);
}

static void on_progress(j_common_ptr jpeg)
{
    reader *r = jpeg->client_data;
    if (r->jpeg.input_scan_number > MOST_SCANS)
        give_up(r, "it has too many progressive scans");
    if (qp_must_stop(r->decoding->ctx))
        give_up(r, "stopped");
}

/* The marker is read in place, so a file of many costs no memory. */
static boolean read_exif(j_decompress_ptr jpeg)
{
    reader *r = jpeg->client_data;
    qp_str rest = { (const char *)jpeg->src->next_input_byte, jpeg->src->bytes_in_buffer };
    size_t size = qp_number_at(rest, 0, 2, true);
    if (size < 2 || size > rest.size)
        give_up(r, "a marker is cut short");
    int *orientation = &r->decoding->header.orientation;
    if (!*orientation)
        *orientation = qp_exif_orientation((qp_str){ rest.data + 2, size - 2 });
    jpeg->src->skip_input_data(jpeg, (long)size);
    return TRUE;
}

/* A file of several scans is held whole, as coefficients. */
static size_t memory_for(j_decompress_ptr jpeg)
{
    enum { BYTES_PER_COLUMN = 256, TABLES = 64 << 10 };
    size_t memory = (size_t)BYTES_PER_COLUMN * jpeg->image_width + TABLES;
    for (int i = 0; jpeg_has_multiple_scans(jpeg) && i < jpeg->num_components; i++)
        memory += sizeof(JBLOCK) * jpeg->comp_info[i].width_in_blocks *
                  jpeg->comp_info[i].height_in_blocks;
    return memory;
}

/* Files with Adobe's marker, which are nearly all, store 255 for no ink. */
static void cmyk_to_rgb(uint8_t *row, size_t width, bool is_inverted)
{
    unsigned flip = is_inverted ? 0 : 255;
    for (size_t x = 0; x < width; x++) {
        unsigned light = row[4 * x + 3] ^ flip;
        for (size_t c = 0; c < 3; c++)
            row[3 * x + c] = (uint8_t)(((row[4 * x + c] ^ flip) * light + 127) / 255);
    }
}

static void read_rows(reader *r)
{
    j_decompress_ptr jpeg = &r->jpeg;
    qp_resizer *resizer = r->decoding->resizer;
    qp_picture_size size = r->decoding->header.size;
    size_t reduction = MOST_REDUCTION;
    while (reduction > 1 && (size.width / reduction < 2 * resizer->to.width ||
                             size.height / reduction < 2 * resizer->to.height))
        reduction /= 2;
    bool is_cmyk = jpeg->out_color_space == JCS_CMYK;
    jpeg->out_color_space = is_cmyk ? JCS_CMYK : JCS_RGB;
    jpeg->scale_denom = (unsigned)reduction;
    r->decoding->lacks_memory |= !qp_resizer_start(resizer, size, reduction);
    if (r->decoding->lacks_memory)
        give_up(r, "stopped");
    jpeg_start_decompress(jpeg);
    for (size_t y = 0; y < jpeg->output_height; y++) {
        jpeg_read_scanlines(jpeg, &resizer->row, 1);
        if (is_cmyk)
            cmyk_to_rgb(resizer->row, jpeg->output_width, jpeg->saw_Adobe_marker);
        qp_resizer_add(resizer, y);
    }
}

static bool read_guarded(reader *r)
{
    qp_decoding *d = r->decoding;
    j_decompress_ptr jpeg = &r->jpeg;
    if (setjmp(r->escape))
        return false;
    jpeg_create_decompress(jpeg);
    jpeg->progress = &r->progress;
    jpeg_mem_src(jpeg, (const unsigned char *)d->bytes.data, d->bytes.size);
    jpeg_set_marker_processor(jpeg, JPEG_APP0 + 1, read_exif);
    jpeg_read_header(jpeg, TRUE);
    d->header.size = (qp_picture_size){ jpeg->image_width, jpeg->image_height };
    d->header.memory = memory_for(jpeg);
    if (d->resizer)
        read_rows(r);
    return true;
}

bool qp_jpeg_decode(qp_decoding *decoding)
{
    reader r = { decoding, .progress.progress_monitor = on_progress };
    r.jpeg.err = jpeg_std_error(&r.errors);
    r.jpeg.client_data = &r;
    r.errors.error_exit = on_error;
    r.errors.emit_message = on_message;
    bool succeeded = read_guarded(&r);
    jpeg_destroy_decompress(&r.jpeg);
    return succeeded;
}
