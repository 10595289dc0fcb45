#include "daemon/http/upload.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LEAST_MEMORY = 256 << 10, MOST_MEMORY = 16 << 20, SPOOL_BUFFER_SIZE = 1 << 20 };

static size_t clamp(size_t value, size_t low, size_t high)
{
    if (value < low)
        return low;
    return value > high ? high : value;
}

void qd_upload_init(qd_upload *upload, qd_crew *disk, const char *folder, uint64_t declared,
                    size_t memory, void (*on_progress)(void *user), void *user)
{
    memory = clamp(memory, LEAST_MEMORY, MOST_MEMORY);
    bool fits = declared <= memory;
    *upload = (qd_upload){
        .disk = disk,
        .folder = folder,
        .on_progress = on_progress,
        .user = user,
        .expected = fits ? declared : 0,
        .threshold = fits ? memory + 1 : clamp(memory, LEAST_MEMORY, SPOOL_BUFFER_SIZE),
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
    upload->threshold = clamp(upload->threshold, LEAST_MEMORY, SPOOL_BUFFER_SIZE);
    upload->spooled = upload->busy = true;
    upload->task = (qd_task){ write_buffer, after_write, .data = upload };
    qd_crew_run(upload->disk, &upload->task);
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
        size_t capacity = needed <= upload->expected ? upload->expected : 2 * needed;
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

void qd_upload_release(qd_upload *upload)
{
    free(upload->filling.data);
    free(upload->writing.data);
    qd_content_release(&upload->content);
    if (upload->descriptor >= 0)
        close(upload->descriptor);
}
