#include "lib/formats/archive/gzip.h"

#define ZLIB_CONST
#include <sys/param.h>
#include <zlib.h>

enum {
    GZIP_WINDOW = MAX_WBITS + 16,
    LONGEST_STEP = 1 << 30,
    SCRATCH_SIZE = 256 << 10,
    STATE_SIZE = 40 << 10
};

struct qp_gzip {
    z_stream stream;
    qp_str whole, rest;
    uint64_t given;
    int status;
};

bool qp_is_gzip(qp_str bytes)
{
    return qp_str_starts(bytes, QP_STR("\x1f\x8b\x08"));
}

static void release(void *stream)
{
    inflateEnd(stream);
}

qp_gzip *qp_gzip_open(qp_ctx *ctx, qp_str bytes)
{
    qp_gzip *gzip = qp_new(ctx, qp_gzip);
    void **handle = qp_defer(ctx, release);
    gzip->whole = gzip->rest = bytes;
    gzip->status = inflateInit2(&gzip->stream, GZIP_WINDOW);
    qp_gzip_check(ctx, gzip);
    *handle = &gzip->stream;
    return gzip;
}

void qp_gzip_rewind(qp_gzip *gzip)
{
    gzip->rest = gzip->whole;
    gzip->given = 0;
    gzip->status = inflateReset(&gzip->stream);
}

static bool is_padding(qp_str rest)
{
    for (size_t i = 0; i < rest.size; i++)
        if (rest.data[i] != '\0' && rest.data[i] != '\r' && rest.data[i] != '\n')
            return false;
    return true;
}

size_t qp_gzip_read(qp_gzip *gzip, char *out, size_t size)
{
    z_stream *stream = &gzip->stream;
    size_t done = 0;
    while (done < size && gzip->status == Z_OK) {
        stream->next_in = (const Bytef *)gzip->rest.data;
        stream->avail_in = (uInt)MIN(gzip->rest.size, (size_t)LONGEST_STEP);
        stream->next_out = (Bytef *)out + done;
        stream->avail_out = (uInt)MIN(size - done, (size_t)LONGEST_STEP);
        gzip->status = inflate(stream, Z_NO_FLUSH);
        done = (size_t)((char *)stream->next_out - out);
        gzip->rest =
            qp_str_from(gzip->rest, (size_t)((const char *)stream->next_in - gzip->rest.data));
        /* A file may be several members in a row. */
        if (gzip->status == Z_STREAM_END && !is_padding(gzip->rest))
            gzip->status = inflateReset(stream);
    }
    gzip->given += done;
    return done;
}

void qp_gzip_check(qp_ctx *ctx, const qp_gzip *gzip)
{
    if (gzip->status == Z_OK || gzip->status == Z_STREAM_END)
        return;
    if (gzip->status == Z_MEM_ERROR)
        qp_fail_for_memory(ctx);
    qp_fail_with_remedy(ctx, QP_ERR_INVALID_MODEL, QP_ADVICE("Copy or pack it again"),
                        "byte %zu: the gzip file is %s (%s)", gzip->whole.size - gzip->rest.size,
                        gzip->status == Z_BUF_ERROR ? "truncated" : "damaged",
                        gzip->stream.msg ? gzip->stream.msg : "it ends in the middle");
}

uint64_t qp_gzip_skip(qp_ctx *ctx, qp_gzip *gzip, uint64_t most)
{
    char *scratch = qp_alloc_raw(ctx, SCRATCH_SIZE);
    while (gzip->given <= most && qp_gzip_read(gzip, scratch, SCRATCH_SIZE))
        qp_poll(ctx);
    qp_release(ctx, scratch, SCRATCH_SIZE);
    qp_gzip_check(ctx, gzip);
    return gzip->given;
}

uint64_t qp_gzip_position(const qp_gzip *gzip)
{
    return gzip->given;
}

static bool copy_state(qp_gzip *copy, const qp_gzip *gzip)
{
    *copy = (qp_gzip){ .whole = gzip->whole, gzip->rest, gzip->given, gzip->status };
    return inflateCopy(&copy->stream, (z_stream *)&gzip->stream) == Z_OK;
}

const qp_gzip *qp_gzip_mark(qp_ctx *ctx, const qp_gzip *gzip)
{
    /* zlib keeps the window outside the arena. The unused room counts it against the job. */
    qp_gzip *mark = qp_alloc_raw(ctx, sizeof *mark + STATE_SIZE);
    void **handle = qp_defer(ctx, release);
    if (!copy_state(mark, gzip))
        qp_fail_for_memory(ctx);
    *handle = &mark->stream;
    return mark;
}

bool qp_inflate(const qp_deflated *deflated, char *out)
{
    qp_gzip gzip = { .rest = deflated->stream };
    if (!(deflated->mark ? copy_state(&gzip, deflated->mark)
                         : inflateInit2(&gzip.stream, -MAX_WBITS) == Z_OK))
        return false;
    for (uint64_t left = deflated->offset; left && gzip.status == Z_OK;)
        left -= qp_gzip_read(&gzip, out, MIN(left, deflated->size));
    bool is_whole = qp_gzip_read(&gzip, out, deflated->size) == deflated->size;
    inflateEnd(&gzip.stream);
    return is_whole;
}
