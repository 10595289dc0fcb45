#include "lib/formats/archive/pack.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>

enum { STEP = 1 << 20, MOST_OVERHEAD = 4096, LARGEST_DEFLATED = 2 << 20 };

typedef struct writer {
    qp_ctx *ctx;
    struct archive *archive;
    struct archive_entry *entry;
    char *memory;
    size_t size, capacity;
} writer;

static la_ssize_t collect(struct archive *archive, void *argument, const void *data, size_t size)
{
    (void)archive;
    writer *w = argument;
    if (size > w->capacity - w->size)
        return -1;
    memcpy(w->memory + w->size, data, size);
    w->size += size;
    return (la_ssize_t)size;
}

/* Freeing an unfinished archive writes the rest of it, until it meets a full output.
 * archive_write_fail would stop that too, but leaks the buffers. */
static void release(void *argument)
{
    writer *w = argument;
    w->capacity = w->size;
    archive_write_free(w->archive);
    archive_entry_free(w->entry);
}

static void check(const writer *w, bool succeeded)
{
    if (succeeded)
        return;
    if (archive_errno(w->archive) == ENOMEM)
        qp_fail_for_memory(w->ctx);
    const char *cause = archive_error_string(w->archive);
    qp_fail(w->ctx, QP_ERR_INTERNAL, "cannot write the archive: %s", cause ? cause : "");
}

static void write_member(const writer *w, qp_member *member)
{
    bool is_folder = qp_str_ends(member->path, QP_STR("/"));
    archive_entry_copy_pathname(w->entry, qp_concat(w->ctx, member->path).data);
    archive_entry_set_mode(w->entry, is_folder ? AE_IFDIR | 0755 : AE_IFREG | 0644);
    archive_entry_set_size(w->entry, (la_int64_t)member->content.size);
    check(w, archive_write_header(w->archive, w->entry) == ARCHIVE_OK);
    qp_strs pieces = qp_rope_pieces(w->ctx, &member->content);
    QP_EACH (piece, pieces) {
        for (size_t done = 0; done < piece->size; done += STEP) {
            size_t size = piece->size - done < STEP ? piece->size - done : STEP;
            check(w, archive_write_data(w->archive, piece->data + done, size) == (la_ssize_t)size);
            qp_poll(w->ctx);
        }
    }
}

qp_rope qp_pack(qp_ctx *ctx, qp_members members)
{
    /* The most that headers and deflate can make of them; what is not used is never touched. */
    size_t capacity = MOST_OVERHEAD;
    QP_EACH (member, members)
        capacity +=
            member->content.size + member->content.size / 256 + member->path.size + MOST_OVERHEAD;
    char *memory = qp_alloc_raw(ctx, capacity);

    writer *w = qp_new(ctx, writer);
    *qp_defer(ctx, release) = w;
    *w = (writer){ ctx, archive_write_new(), archive_entry_new(), memory, 0, capacity };
    if (!w->archive || !w->entry)
        qp_fail_for_memory(ctx);
    /* A large model is nearly all weights, which deflate is slow on and barely shrinks. */
    const char *options = capacity > LARGEST_DEFLATED ? "gzip:!timestamp,gzip:compression-level=0"
                                                      : "gzip:!timestamp,gzip:compression-level=1";
    check(w, archive_write_set_format_gnutar(w->archive) == ARCHIVE_OK &&
                 archive_write_add_filter_gzip(w->archive) == ARCHIVE_OK &&
                 archive_write_set_options(w->archive, options) == ARCHIVE_OK &&
                 archive_write_set_bytes_in_last_block(w->archive, 1) == ARCHIVE_OK &&
                 archive_write_open(w->archive, w, NULL, collect, NULL) == ARCHIVE_OK);
    QP_EACH (member, members)
        write_member(w, member);
    check(w, archive_write_close(w->archive) == ARCHIVE_OK);

    qp_rope packed = { 0 };
    qp_rope_add(ctx, &packed, (qp_str){ memory, w->size });
    return packed;
}
