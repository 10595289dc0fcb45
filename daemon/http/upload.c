#include "daemon/http/upload.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/base/memory.h"

enum {
    LEAST_MEMORY = 256 << 10,
    MOST_MEMORY = 16 << 20,
    SPOOL_BUFFER_SIZE = 1 << 20,
    TIGHT_MEMORY = 32 << 10,
};

static size_t clamp(size_t value, size_t low, size_t high)
{
    if (value < low)
        return low;
    return value > high ? high : value;
}

void qd_upload_init(qd_upload *upload, qd_io_pool *disk, const char *folder, uint64_t declared,
                    size_t memory, void (*on_progress)(void *user), void *user)
{
    /* When the budget is tight, the upload is spooled sooner, and then through smaller buffers. */
    memory = clamp(memory, LEAST_MEMORY, MOST_MEMORY);
    size_t spool_size = clamp(memory, LEAST_MEMORY, SPOOL_BUFFER_SIZE);
    if (!qd_buffers_can_spare(declared > 0 && declared <= memory ? declared : 2 * memory))
        memory = spool_size = qd_buffers_can_spare(4 * spool_size) ? spool_size : TIGHT_MEMORY;
    bool fits = declared <= memory;
    *upload = (qd_upload){
        .disk = disk,
        .folder = folder,
        .on_progress = on_progress,
        .user = user,
        .threshold = fits ? memory + 1 : spool_size,
        .spool_size = spool_size,
        .declared = fits ? declared : 0,
        .descriptor = -1,
    };
}

static void write_buffer(void *data)
{
    qd_upload *upload = data;
    qd_error *error = &upload->error;
    qp_bytes bytes = { upload->writing.data, upload->writing.size };
    upload->writing.size = 0;
    if (upload->descriptor < 0)
        upload->descriptor = qd_file_temporary(upload->folder, error);
    if (upload->descriptor >= 0 &&
        qd_file_write(upload->descriptor, "the upload", &bytes, 1, error) && upload->finished)
        qd_content_load(&upload->content, upload->descriptor, "the upload", error);
}

static void after_write(void *data)
{
    qd_upload *upload = data;
    upload->busy = false;
    upload->on_progress(upload->user);
}

static void start_write(qd_upload *upload)
{
    qd_upload_buffer emptied = upload->writing;
    upload->writing = upload->filling;
    upload->filling = emptied;
    upload->threshold = upload->spool_size;
    upload->spooled = upload->busy = true;
    upload->task = (qd_task){ write_buffer, after_write, .data = upload };
    qd_io_pool_run(upload->disk, &upload->task);
}

static bool check_disk(const qd_upload *upload, qd_error *error)
{
    if (upload->busy || upload->error.code == QD_OK)
        return true;
    *error = upload->error;
    return false;
}

bool qd_upload_add(qd_upload *upload, const void *data, size_t size, qd_error *error)
{
    if (!check_disk(upload, error))
        return false;
    qd_upload_buffer *buffer = &upload->filling;
    size_t needed = buffer->size + size;
    if (needed > buffer->capacity) {
        size_t capacity = needed <= upload->declared ? upload->declared
                                                     : clamp(upload->threshold, needed, 2 * needed);
        if (!qd_buffers_take(&upload->account, capacity - buffer->capacity, error))
            return false;
        uint8_t *grown = realloc(buffer->data, capacity);
        if (!grown)
            return qd_fail_memory(error);
        buffer->data = grown;
        buffer->capacity = capacity;
    }
    memcpy(buffer->data + buffer->size, data, size);
    buffer->size = needed;
    if (needed >= upload->threshold && !upload->busy)
        start_write(upload);
    return true;
}

bool qd_upload_is_behind(const qd_upload *upload)
{
    return upload->busy && upload->filling.size >= upload->threshold;
}

bool qd_upload_finish(qd_upload *upload, qd_error *error)
{
    if (!check_disk(upload, error))
        return false;
    if (upload->spooled && !upload->busy && !upload->finished) {
        upload->finished = true;
        start_write(upload);
    }
    if (upload->finished && !upload->busy)
        qd_upload_free_buffers(upload);
    return true;
}

qp_bytes qd_upload_bytes(const qd_upload *upload)
{
    if (upload->spooled)
        return upload->content.bytes;
    if (!upload->filling.data)
        return (qp_bytes){ (const uint8_t *)"", 0 };
    return (qp_bytes){ upload->filling.data, upload->filling.size };
}

void qd_upload_free_buffers(qd_upload *upload)
{
    free(upload->filling.data);
    free(upload->writing.data);
    upload->filling = upload->writing = (qd_upload_buffer){ 0 };
    qd_buffers_release(&upload->account);
}

void qd_upload_release(qd_upload *upload)
{
    qd_upload_free_buffers(upload);
    qd_content_release(&upload->content);
    if (upload->descriptor >= 0)
        close(upload->descriptor);
}
