#include "tests/support/c/codec.h"

#include <archive.h>
#include <archive_entry.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

#define ZLIB_CONST
#include <zlib.h>

qp_ctx *ctx;

int open_context(void **state)
{
    static qp_ctx context;
    (void)state;
    qp_ctx_init(ctx = &context);
    return 0;
}

int close_context(void **state)
{
    (void)state;
    qp_ctx_free(ctx);
    return 0;
}

qp_str fixture(const char *path)
{
    const char *top = getenv("srcdir"); /* set by `make check` */
    FILE *file = fopen(qp_format(ctx, "%s/tests/models/%s", top ? top : ".", path).data, "rb");
    qp_buffer bytes = { 0 };
    assert_non_null(file);
    for (int byte; file && (byte = getc(file)) != EOF;)
        qp_push(ctx, &bytes, (char)byte);
    if (file)
        fclose(file);
    return qp_buffer_str(&bytes);
}

qp_str graph_named(const char *name)
{
    return qp_format(ctx, "node { name: '%s' op: 'NoOp' }\n", name);
}

qp_str gzip_of(qp_str bytes)
{
    z_stream stream = { .next_in = (const Bytef *)bytes.data, .avail_in = (uInt)bytes.size };
    assert_int_equal(deflateInit2(&stream, 6, Z_DEFLATED, MAX_WBITS + 16, 8, Z_RLE), Z_OK);
    stream.avail_out = (uInt)deflateBound(&stream, bytes.size);
    char *packed = qp_alloc_raw(ctx, stream.avail_out);
    stream.next_out = (Bytef *)packed;
    assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
    deflateEnd(&stream);
    return (qp_str){ packed, stream.total_out };
}

static la_ssize_t collect(struct archive *archive, void *out, const void *data, size_t size)
{
    (void)archive;
    qp_buffer_add(ctx, out, (qp_str){ data, size });
    return (la_ssize_t)size;
}

qp_str archive_of(const char *format, qp_files files)
{
    qp_buffer out = { 0 };
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    struct archive *archive = archive_write_new();
    assert_int_equal(archive_write_set_format_by_name(archive, format), ARCHIVE_OK);
    archive_write_set_bytes_in_last_block(archive, 1);
    assert_int_equal(archive_write_open(archive, &out, NULL, collect, NULL), ARCHIVE_OK);
    QP_EACH (file, files) {
        struct archive_entry *entry = archive_entry_new();
        archive_entry_copy_pathname(entry, qp_concat(ctx, file->path).data);
        archive_entry_set_mode(entry, (file->bytes.data ? AE_IFREG : AE_IFLNK) | 0644);
        archive_entry_set_size(entry, (la_int64_t)file->bytes.size);
        archive_entry_set_symlink(entry, file->bytes.data ? NULL : "../blobs/1");
        assert_int_equal(archive_write_header(archive, entry), ARCHIVE_OK);
        if (file->bytes.size)
            archive_write_data(archive, file->bytes.data, file->bytes.size);
        archive_entry_free(entry);
    }
    assert_int_equal(archive_write_free(archive), ARCHIVE_OK);
    setlocale(LC_CTYPE, "C");
    return qp_buffer_str(&out);
}

qp_upload opened(qp_str bytes)
{
    qp_upload upload = { .bytes = bytes };
    qp_upload_open(ctx, &upload);
    return upload;
}

qp_str flipped(qp_str bytes, size_t offset)
{
    qp_str copy = qp_concat(ctx, bytes);
    ((char *)copy.data)[offset] ^= 1;
    return copy;
}

size_t offset_of(qp_str bytes, qp_str part)
{
    const char *found = memmem(bytes.data, bytes.size, part.data, part.size);
    assert_non_null(found);
    return (size_t)(found - bytes.data);
}

typedef struct reading {
    qp_model_request source;
    qp_model model;
} reading;

static void read_step(qp_ctx *context, void *argument)
{
    reading *r = argument;
    r->model = qp_model_read(context, &r->source);
}

qp_model read_source(qp_model_request source)
{
    reading r = { .source = source };
    if (qp_try(ctx, read_step, &r) != QP_OK)
        fail_msg("%s", ctx->error.message);
    return r.model;
}

qp_model read_bytes(qp_str bytes)
{
    return read_source((qp_model_request){ .upload.bytes = bytes });
}

qp_model read_files(qp_files files)
{
    return read_source((qp_model_request){ .upload.files = files });
}

qp_str write_model(qp_model model, qp_container container, qp_encoding encoding)
{
    qp_written written = qp_model_write(ctx, &model, container, encoding);
    qp_buffer bytes = { 0 };
    QP_EACH (piece, written.pieces)
        qp_buffer_add(ctx, &bytes, (qp_str){ (const char *)piece->data, piece->size });
    assert_int_equal(bytes.count, written.size);
    return qp_buffer_str(&bytes);
}

qp_error try_source(qp_model_request source)
{
    return qp_try(ctx, read_step, &(reading){ .source = source }) ? ctx->error : (qp_error){ 0 };
}

qp_error try_bytes(qp_str bytes)
{
    return try_source((qp_model_request){ .upload.bytes = bytes });
}

qp_error try_files(qp_files files)
{
    return try_source((qp_model_request){ .upload.files = files });
}

void assert_bytes(qp_str found, qp_str expected)
{
    assert_int_equal(found.size, expected.size);
    assert_memory_equal(found.data, expected.data, found.size);
}

void assert_error(qp_error error, qp_code code, const char *words)
{
    if (error.code != code || !strstr(error.message, words))
        fail_msg("wanted %s with \"%s\", got %s: %s", qp_code_name(code), words,
                 qp_code_name(error.code), error.message);
}

void assert_warned(const char *code, const char *words)
{
    QP_EACH (warning, ctx->warnings)
        if (strcmp(warning->code, code) == 0 && qp_str_contains(warning->detail, qp_str_of(words)))
            return;
    fail_msg("no warning %s with \"%s\"", code, words);
}

void assert_graph(qp_model model, const char *first_node)
{
    assert_string_equal(qp_concat(ctx, model.graph->nodes.items[0]->name).data, first_node);
}
