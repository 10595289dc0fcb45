#include "lib/formats/archive/unpack.h"

#include "lib/base/map.h"
#include "lib/base/unicode.h"
#include "lib/base/wire.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <inttypes.h>

enum {
    MOST_LAYERS = 4,
    MOST_ENTRIES = 100000,
    BLOCK_SIZE = 64 << 10,
    USUAL_RATIO = 64,
    TAR_MARK_OFFSET = 257,
    SHARE_OF_MEMORY = 32,
    LEAST_OFFERED = 32 << 10,
    MARK_DISTANCE = 1 << 20,
};

typedef struct reader {
    qp_ctx *ctx;
    qp_str bytes;
    uint64_t *total;
    bool holds_samples;
    qp_gzip *gzip; /* if the archive is inside one */
    char *block;   /* for the gzip's content */
    uint64_t streamed;
    struct archive *archive;
    locale_t names;
    size_t entries;

    qp_stand_in *stand_in;
    void *stand_in_user;
    uint64_t copied;
    const qp_gzip *mark,
        *next_mark; /* the gzip runs ahead of the tar, which may not have reached the second */
} reader;

static bool is_empty_zip(qp_str bytes)
{
    return qp_str_starts(bytes, QP_STR("PK\5\6"));
}

static bool is_zip(qp_str bytes)
{
    return qp_str_starts(bytes, QP_STR("PK\3\4")) || is_empty_zip(bytes);
}

static bool is_tar(qp_str bytes)
{
    qp_str mark = bytes.size > TAR_MARK_OFFSET ? qp_str_from(bytes, TAR_MARK_OFFSET) : QP_STR("");
    return qp_str_starts(mark, QP_STR("ustar\0")) || qp_str_starts(mark, QP_STR("ustar  \0"));
}

bool qp_is_packed(qp_str bytes)
{
    return qp_is_gzip(bytes) || is_zip(bytes) || is_tar(bytes);
}

static uint64_t size_limit(const reader *r)
{
    return r->ctx->limits[QP_LIMIT_UNPACKED_BYTES];
}

static qp_remedy pack_less(const reader *r, const char *or_else)
{
    return (qp_remedy){ .text = qp_format(r->ctx, "Pack %s%s",
                                          r->holds_samples ? "fewer samples" : "the model alone",
                                          or_else) };
}

static _Noreturn void fail_for_size(const reader *r)
{
    qp_fail_with_remedy(r->ctx, QP_ERR_TOO_LARGE, pack_less(r, ", or raise the limit"),
                        "the %s unpacked size passes the limit of %" PRIu64
                        " bytes (--max-unpacked)",
                        r->holds_samples ? "samples'" : "model's", size_limit(r));
}

static void count_size(const reader *r, uint64_t size)
{
    if (size > size_limit(r) - *r->total)
        fail_for_size(r);
    *r->total += size;
}

/* Deflate packs up to 1,000 to 1, so memory is taken only for a size that is usual or counted. */
static qp_str read_gzip(reader *r)
{
    qp_ctx *ctx = r->ctx;
    /* The last four bytes give the size of the last member, modulo 4 GiB. */
    uint64_t room = size_limit(r) - *r->total;
    size_t capacity = qp_little_endian(r->bytes.data + r->bytes.size - 4, 4);
    if (capacity > room || capacity / USUAL_RATIO > r->bytes.size)
        capacity = 0;
    for (;;) {
        char *content = qp_alloc_raw(ctx, capacity);
        qp_gzip_rewind(r->gzip);
        for (size_t done = 0; done < capacity; done += BLOCK_SIZE) {
            size_t left = capacity - done;
            qp_gzip_read(r->gzip, content + done, left < BLOCK_SIZE ? left : BLOCK_SIZE);
            qp_poll(ctx);
        }
        uint64_t size = qp_gzip_skip(ctx, r->gzip, room);
        if (size > room)
            fail_for_size(r);
        if (size <= capacity) {
            *r->total += size;
            return (qp_str){ content, size };
        }
        qp_release(ctx, content, capacity);
        capacity = size;
    }
}

static la_ssize_t next_block(struct archive *archive, void *argument, const void **block)
{
    (void)archive;
    reader *r = argument;
    size_t size = r->streamed > size_limit(r) ? 0 : qp_gzip_read(r->gzip, r->block, BLOCK_SIZE);
    r->streamed += size;
    *block = r->block;
    return (la_ssize_t)size;
}

static _Noreturn void fail_to_read(const reader *r, const char *cause)
{
    if (r->gzip)
        qp_gzip_check(r->ctx, r->gzip);
    if (r->streamed > size_limit(r))
        fail_for_size(r);
    /* libarchive takes it for damage when zlib has no memory. */
    if (archive_errno(r->archive) == ENOMEM || errno == ENOMEM)
        qp_fail_for_memory(r->ctx);
    cause = cause ? cause : archive_error_string(r->archive);
    qp_str detail = qp_str_trim(qp_str_of(cause ? cause : "no cause is known"));
    qp_fail_with_remedy(r->ctx, QP_ERR_INVALID_MODEL, QP_ADVICE("Copy or pack it again"),
                        "byte %" PRId64 ": the %s archive is truncated or damaged (%.*s)",
                        (int64_t)archive_filter_bytes(r->archive, 0),
                        is_zip(r->bytes) ? "zip" : "tar", QP_SHOW(detail));
}

static void free_archive(void *archive)
{
    archive_read_free(archive);
}

static void open_archive(reader *r)
{
    void **handle = qp_defer(r->ctx, free_archive);
    if (!(*handle = r->archive = archive_read_new()))
        qp_fail_for_memory(r->ctx);
    r->entries = 0;
    errno = 0;
    int status = is_zip(r->bytes) ? archive_read_support_format_zip_seekable(r->archive)
                                  : archive_read_support_format_tar(r->archive);
    if (status == ARCHIVE_OK)
        status = r->gzip ? archive_read_open(r->archive, r, NULL, next_block, NULL)
                         : archive_read_open_memory(r->archive, r->bytes.data, r->bytes.size);
    if (status != ARCHIVE_OK)
        fail_to_read(r, is_zip(r->bytes) ? "its list of files is missing" : NULL);
}

typedef struct entry {
    qp_str path, original; /* the second is what a hard link stands for */
    uint64_t size;
    bool is_file, is_link, is_sparse;
} entry;

static bool next_entry(reader *r, entry *next)
{
    /* libarchive turns names into the thread's encoding, and loses those that it cannot hold. */
    struct archive_entry *header;
    locale_t outer = uselocale(r->names);
    errno = 0;
    int status = archive_read_next_header(r->archive, &header);
    bool found = status == ARCHIVE_OK || status == ARCHIVE_WARN;
    const char *path = found ? archive_entry_pathname(header) : NULL;
    const char *original = found ? archive_entry_hardlink(header) : NULL;
    uselocale(outer);

    if (status == ARCHIVE_EOF)
        return false;
    if (!found || archive_entry_size(header) < 0)
        fail_to_read(r, NULL);
    qp_poll(r->ctx);
    if (++r->entries > MOST_ENTRIES)
        qp_fail_with_remedy(r->ctx, QP_ERR_LIMIT_EXCEEDED, pack_less(r, ""),
                            "the archive passes the limit of %d entries", MOST_ENTRIES);
    if (archive_entry_is_encrypted(header))
        qp_fail_with_remedy(r->ctx, QP_ERR_UNSUPPORTED_FORMAT,
                            QP_ADVICE("Pack it again with no password"),
                            "the zip archive is encrypted");
    *next = (entry){ qp_path_clean(r->ctx, qp_str_of(path ? path : "")),
                     qp_path_clean(r->ctx, qp_str_of(original ? original : "")),
                     (uint64_t)archive_entry_size(header),
                     archive_entry_filetype(header) == AE_IFREG && !original,
                     archive_entry_filetype(header) == AE_IFLNK || original,
                     archive_entry_sparse_count(header) > 0 };
    return true;
}

static bool lies_in(qp_str whole, const char *data)
{
    return (uintptr_t)data - (uintptr_t)whole.data < whole.size;
}

/* Reads to the entry's end, where a zip's checksum is verified. A sparse file has gaps. */
static qp_str read_content(reader *r, uint64_t size)
{
    qp_str content = { "", size };
    char *copy = NULL;
    uint64_t done = 0;
    for (int status = ARCHIVE_OK; status != ARCHIVE_EOF; qp_poll(r->ctx)) {
        const void *block = NULL;
        size_t length = 0;
        la_int64_t offset = (la_int64_t)done;
        errno = 0;
        status = archive_read_data_block(r->archive, &block, &length, &offset);
        if (status != ARCHIVE_OK && status != ARCHIVE_EOF)
            fail_to_read(r, NULL);
        uint64_t start = (uint64_t)offset;
        if (length == 0 && (start <= done || start > size))
            continue;
        if (start < done || start > size || length > size - start)
            fail_to_read(r, "a file is larger than its header says");
        if (length == size && lies_in(r->bytes, block)) {
            content.data = block;
        } else {
            content.data = copy = copy ? copy : qp_alloc_raw(r->ctx, size);
            memset(copy + done, 0, start - done);
            if (length)
                memcpy(copy + start, block, length);
        }
        done = start + length;
    }
    if (done != size)
        fail_to_read(r, "a file is smaller than its header says");
    return content;
}

static void advance_marks(reader *r, uint64_t position)
{
    if (r->next_mark && qp_gzip_position(r->next_mark) <= position) {
        r->mark = r->next_mark;
        r->next_mark = NULL;
    }
    if (!r->next_mark && (!r->mark || position - qp_gzip_position(r->mark) >= MARK_DISTANCE))
        r->next_mark = qp_gzip_mark(r->ctx, r->gzip);
}

/* `start` is where the entry's data lies in the archive. A zip has other methods than deflate, so
 * there it is tried. */
static bool find_deflated(reader *r, uint64_t start, qp_str content, qp_deflated *found)
{
    if (r->gzip) {
        advance_marks(r, start);
        *found = (qp_deflated){ r->mark, .offset = r->mark ? start - qp_gzip_position(r->mark) : 0,
                                content.size };
        return r->mark;
    }
    *found = (qp_deflated){ .stream = qp_str_from(r->bytes, start < r->bytes.size ? start : 0),
                            .size = content.size };
    char *trial = qp_alloc_raw(r->ctx, content.size);
    bool is_same = qp_inflate(found, trial) && memcmp(trial, content.data, content.size) == 0;
    qp_release(r->ctx, trial, content.size);
    return is_same;
}

static qp_str read_file(reader *r, const entry *file)
{
    uint64_t start = (uint64_t)archive_filter_bytes(r->archive, 0);
    qp_str content = read_content(r, file->size), kept = content;
    if (lies_in(r->bytes, content.data))
        return content;
    qp_deflated deflated;
    if (r->stand_in && content.size >= LEAST_OFFERED && !file->is_sparse &&
        r->copied > qp_memory_limit(r->ctx) / SHARE_OF_MEMORY &&
        find_deflated(r, start, content, &deflated))
        kept = r->stand_in(r->ctx, r->stand_in_user, content, &deflated);
    if (kept.data != content.data)
        qp_release(r->ctx, (char *)content.data, content.size);
    r->copied += kept.size;
    return kept;
}

static qp_files read_archive(reader *r)
{
    qp_ctx *ctx = r->ctx;
    r->names = qp_locale(ctx, "C.UTF-8");

    /* Where headers can be read with no unpacking, all sizes are counted first. */
    entry each;
    if (!r->gzip)
        for (open_archive(r); next_entry(r, &each);)
            count_size(r, each.size);

    qp_files files = { 0 };
    qp_map contents = { 0 };
    for (open_archive(r); next_entry(r, &each);) {
        if (r->gzip)
            count_size(r, each.size);
        if (!(each.is_file || each.is_link) || qp_path_is_junk(each.path))
            continue;
        qp_str *content = qp_new(ctx, qp_str);
        const qp_str *original = each.original.size ? qp_map_get(&contents, each.original) : NULL;
        if (each.is_file || original)
            *content = original ? *original : read_file(r, &each);
        *qp_map_slot(ctx, &contents, each.path) = content;
        qp_push(ctx, &files, (qp_file){ each.path, *content });
    }
    if (r->gzip && qp_gzip_skip(ctx, r->gzip, size_limit(r)) > size_limit(r))
        fail_for_size(r);
    return files;
}

static void unpack_layer(qp_ctx *ctx, qp_upload *upload)
{
    if (upload->layers++ == MOST_LAYERS)
        qp_fail_with_remedy(ctx, QP_ERR_LIMIT_EXCEEDED, QP_ADVICE("Unpack it"),
                            "the upload passes the limit of %d archives inside each other",
                            MOST_LAYERS);
    /* libarchive keeps its address until the job is freed. */
    reader *r = qp_clone(ctx, (reader){ .ctx = ctx,
                                        .bytes = upload->bytes,
                                        .total = &upload->unpacked,
                                        .holds_samples = upload->holds_samples,
                                        .stand_in = upload->stand_in,
                                        .stand_in_user = upload->stand_in_user });
    upload->bytes = (qp_str){ 0 };
    if (qp_is_gzip(r->bytes)) {
        r->gzip = qp_gzip_open(ctx, r->bytes);
        r->block = qp_alloc_raw(ctx, BLOCK_SIZE);
        qp_str start = { r->block, qp_gzip_read(r->gzip, r->block, BLOCK_SIZE) };
        qp_gzip_check(ctx, r->gzip);
        qp_gzip_rewind(r->gzip);
        if (!is_tar(start))
            upload->bytes = read_gzip(r);
    }
    if (!upload->bytes.data && !is_empty_zip(r->bytes))
        upload->files = read_archive(r);
}

void qp_upload_open(qp_ctx *ctx, qp_upload *upload)
{
    if (upload->files.count)
        upload->bytes = (qp_str){ 0 };
    else if (!upload->bytes.data && !upload->layers)
        upload->bytes = QP_STR("");
    for (;; unpack_layer(ctx, upload)) {
        qp_files files = upload->files = qp_files_tidy(ctx, upload->files);
        if (files.count == 1 && qp_is_packed(files.items[0].bytes))
            qp_upload_choose(ctx, upload, files.items);
        if (!upload->bytes.data || !qp_is_packed(upload->bytes))
            return;
    }
}

void qp_upload_choose(qp_ctx *ctx, qp_upload *upload, const qp_file *file)
{
    upload->bytes = qp_file_content(ctx, file);
    upload->path = file->path;
    upload->files = (qp_files){ 0 };
}
