#include "daemon/store/store.h"

#include <string.h>

#include "daemon/base/id.h"
#include "daemon/base/text.h"

enum { NAME_SIZE = QD_ID_SIZE + 16 };

static const char *ending_of(qd_part part)
{
    static const char *const results[QD_PART_COUNT] = {
        [QD_PART_MODEL] = "model",
        [QD_PART_REPORT] = "report",
        [QD_PART_PROBLEM] = "problem",
    };
    return part <= QD_PART_LAST_UPLOADED ? qd_input_table[part].stored_as : results[part];
}

bool qd_store_open(qd_store *store, const qd_config *config, qd_error *error)
{
    *store = (qd_store){ .shared = config->database != NULL };
    /* With one half shared, a replica would claim jobs whose files it cannot read, or sweep away
     * the files of jobs that it cannot see. */
    if (!config->database != !config->blobs)
        return qd_fail(error, QD_ERR_INVALID_OPTION,
                       "give both --database and --blobs, or neither");
    store->records = store->shared ? qd_postgres_open(config->database, error)
                                   : qd_sqlite_open(config->data_dir, error);
    if (store->records)
        store->files =
            store->shared ? qd_s3_open(config, error) : qd_folder_open(config->data_dir, error);
    if (store->files)
        return true;
    qd_store_close(store);
    return false;
}

void qd_store_close(qd_store *store)
{
    if (store->files)
        store->files->methods->close(store->files);
    if (store->records)
        store->records->methods->close(store->records);
    *store = (qd_store){ 0 };
}

static const char *name_file(char name[NAME_SIZE], const char *id, qd_part part)
{
    snprintf(name, NAME_SIZE, "%s.%s", id, ending_of(part));
    return name;
}

bool qd_store_put(qd_store *store, const char *id, qd_part part, const qp_bytes *pieces,
                  size_t count, qd_error *error)
{
    char name[NAME_SIZE];
    return QD_INVOKE(store->files, put, name_file(name, id, part), pieces, count, error);
}

bool qd_store_get(qd_store *store, const char *id, qd_part part, qd_content *content,
                  qd_error *error)
{
    char name[NAME_SIZE];
    return QD_INVOKE(store->files, get, name_file(name, id, part), content, error);
}

void qd_store_discard(qd_store *store, const char *id, qd_part last)
{
    char name[NAME_SIZE];
    qd_error error;
    for (qd_part part = 0; part <= last; part++)
        if (!QD_INVOKE(store->files, remove, name_file(name, id, part), &error))
            return;
}

bool qd_store_remove(qd_store *store, const char *id, qd_error *error)
{
    bool removed = QD_INVOKE(store->records, remove, id, error);
    if (!removed && error->code != QD_ERR_STORAGE_FULL)
        return false;
    /* On a full disk the files go first, to make room for the record's removal. */
    qd_store_discard(store, id, QD_PART_COUNT - 1);
    return removed || QD_INVOKE(store->records, remove, id, error);
}

typedef struct sweep {
    qd_store *store;
    int64_t written_before;
    const atomic_bool *stop;
} sweep;

static bool is_needed(const qd_job *job, const char *ending)
{
    for (qd_part part = 0; part <= QD_PART_LAST_UPLOADED; part++)
        if (strcmp(ending, ending_of(part)) == 0)
            return !qd_job_has_ended(job);
    return !qd_text_ends(ending, ".tmp");
}

static bool sweep_file(void *user, const char *name, int64_t written_at, qd_error *error)
{
    const sweep *state = user;
    if (atomic_load(state->stop))
        return qd_fail(error, QD_ERR_UNAVAILABLE, "the daemon is stopping");
    char id[QD_ID_SIZE];
    QD_COPY(id, name);
    bool is_ours = qd_id_is_valid(id) && name[QD_ID_SIZE - 1] == '.';
    if (!is_ours || written_at >= state->written_before)
        return true;

    qd_job job = { 0 };
    bool found = QD_INVOKE(state->store->records, find, id, &job, error);
    bool needed = found && is_needed(&job, name + QD_ID_SIZE);
    qd_job_clear(&job);
    if (!found && error->code != QD_ERR_NOT_FOUND)
        return false;
    return needed || QD_INVOKE(state->store->files, remove, name, error);
}

bool qd_store_sweep(qd_store *store, int64_t written_before, const atomic_bool *stop,
                    qd_error *error)
{
    sweep state = { store, written_before, stop };
    return QD_INVOKE(store->files, list, sweep_file, &state, error);
}
