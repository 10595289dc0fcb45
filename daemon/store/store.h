/* A store keeps jobs: their records, and their files under the names ID.input, ID.model and so on.
 *
 * Files are written before the record that refers to them, and removed after it. So the worst that
 * a crash leaves is orphans, files with no record, which qd_store_sweep removes. Every call
 * blocks. */
#ifndef QD_STORE_STORE_H
#define QD_STORE_STORE_H

#include <stdatomic.h>

#include "daemon/base/settings/config.h"
#include "daemon/store/job_files.h"
#include "daemon/store/records.h"

typedef struct qd_store {
    qd_records *records;
    qd_files *files;
    bool shared; /* with other replicas */
} qd_store;

/* Calls a method of either half: QD_INVOKE(store->records, find, id, &job, error) */
#define QD_INVOKE(object, method, ...) ((object)->methods->method((object), __VA_ARGS__))

/* A job's files. The first are its inputs, which are kept until the job ends. */
typedef enum qd_part {
    QD_PART_FIRST_UPLOADED,
    QD_PART_LAST_UPLOADED = QD_INPUT_COUNT - 1,
    QD_PART_MODEL, /* the result */
    QD_PART_REPORT,
    QD_PART_PROBLEM, /* only when it is too large for the record */
    QD_PART_COUNT,
} qd_part;

static inline qd_part qd_part_of(qd_input input)
{
    return QD_PART_FIRST_UPLOADED + input;
}

/* Opens the halves that the configuration names; config->data_dir exists and is ours alone. */
bool qd_store_open(qd_store *store, const qd_config *config, qd_error *error);
void qd_store_close(qd_store *store);

bool qd_store_put(qd_store *store, const char *id, qd_part part, const qp_bytes *pieces,
                  size_t count, qd_error *error);
bool qd_store_get(qd_store *store, const char *id, qd_part part, qd_content *content,
                  qd_error *error);

/* Removes the parts from the first up to `last`. What cannot be removed is left to the sweep. */
void qd_store_discard(qd_store *store, const char *id, qd_part last);

/* Removes a job and its files. */
bool qd_store_remove(qd_store *store, const char *id, qd_error *error);

/* Removes the files that no job needs, among those written before the time `written_before`: a
 * younger one may be waiting for its record. Gives up when `*stop` becomes true. */
bool qd_store_sweep(qd_store *store, int64_t written_before, const atomic_bool *stop,
                    qd_error *error);

#endif
