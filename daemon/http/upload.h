/* Gathers a request's body. A small one stays in memory. A large one goes to a nameless file, one
 * buffer being written by another thread while the loop fills another, and is then mapped. */
#ifndef QD_HTTP_UPLOAD_H
#define QD_HTTP_UPLOAD_H

#include "daemon/base/file.h"
#include "daemon/base/threads/io_pool.h"
#include "daemon/base/threads/thread.h"

typedef struct qd_upload_buffer {
    uint8_t *data;
    size_t size, capacity;
} qd_upload_buffer;

typedef struct qd_upload {
    qd_io_pool *disk;
    const char *folder;
    void (*on_progress)(void *user);
    void *user;
    size_t threshold;  /* the size at which `filling` goes to the disk */
    size_t spool_size; /* the threshold after the first write */
    size_t declared;   /* if the whole body is to stay in memory; else 0 */
    uint64_t account;  /* of both buffers: see memory.h */
    qd_upload_buffer filling;
    bool spooled, finished;
    bool busy; /* a thread is writing, and owns the members below */

    qd_task task;
    qd_upload_buffer writing;
    int descriptor;
    qd_content content;
    qd_error error;
} qd_upload;

/* `declared` is 0 when unknown. `memory` is this upload's fair share, of which it takes less when
 * the budget is tight. `on_progress` is called on the loop whenever the upload stops being busy. */
void qd_upload_init(qd_upload *upload, qd_io_pool *disk, const char *folder, uint64_t declared,
                    size_t memory, void (*on_progress)(void *user), void *user);

bool qd_upload_add(qd_upload *upload, const void *data, size_t size, qd_error *error);

/* Whether to stop adding until there is progress. */
bool qd_upload_is_behind(const qd_upload *upload);

/* Call it after the last bytes, and again after each progress, until the upload is not busy. */
bool qd_upload_finish(qd_upload *upload, qd_error *error);

qp_bytes qd_upload_bytes(const qd_upload *upload);

/* Frees a finished upload's memory, and with it the bytes unless they were spooled. */
void qd_upload_free_buffers(qd_upload *upload);

/* The upload must not be busy. May wait for the disk if it was spooled. */
void qd_upload_release(qd_upload *upload);

#endif
