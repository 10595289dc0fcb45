/* Makes a job durable: its files first, and then the record that refers to them. */
#include <stdlib.h>
#include <string.h>

#include "daemon/base/array.h"
#include "daemon/base/hash.h"
#include "daemon/base/id.h"
#include "daemon/base/json.h"
#include "daemon/base/text.h"
#include "daemon/jobs/state.h"

/* A hash of the options and the files, by which a repeated idempotency key is checked. The order of
 * the options does not count, nor the job's name, nor whether the files came in a form.
 * Fingerprints are stored, so a later release must give the same request the same one. */
static bool take_fingerprint(const qd_submission *submission, qd_job *job, qd_error *error)
{
    char *options = json_dumps(submission->options, JSON_COMPACT | JSON_SORT_KEYS);
    if (!options)
        return qd_fail_memory(error);
    const qp_bytes *files = submission->inputs.files;
    /* The sizes say where each file ends, and the samples take the rest. An input that comes after
     * them counts only if it was given. */
    char sizes[QD_INPUT_COUNT * 48] = "";
    for (qd_input input = QD_INPUT_SAMPLES + 1; input < QD_INPUT_COUNT; input++)
        if (files[input].data)
            QD_APPEND(sizes, "%s=%zu ", qd_input_table[input].stored_as, files[input].size);
    QD_APPEND(sizes, "%zu %zu ", files[QD_INPUT_MODEL].size, files[QD_INPUT_RANGES].size);
    qp_bytes pieces[2 + QD_INPUT_COUNT] = { { (uint8_t *)options, strlen(options) },
                                            { (uint8_t *)sizes, strlen(sizes) } };
    memcpy(pieces + 2, files, sizeof submission->inputs.files);
    bool taken =
        qd_hash(job->fingerprint, sizeof job->fingerprint, pieces, QD_COUNT(pieces), error);
    free(options);
    return taken;
}

static bool fill_record(const qd_submission *submission, qd_job *job, qd_error *error)
{
    qd_id_new(job->id);
    QD_COPY(job->kind, submission->kind);
    QD_COPY(job->request_id, submission->request_id);
    QD_COPY(job->key, submission->key);
    QD_COPY(job->name, submission->name);
    job->options = qd_json_dump(submission->settled ? submission->settled : submission->options);
    if (!job->options)
        return qd_fail_memory(error);
    return !*job->key || take_fingerprint(submission, job, error);
}

/* Refuses before any file is written. With a key, the job may be in the queue already, which only
 * the insert finds out. */
static bool check_room(qd_queue *queue, const qd_job *job, qd_error *error)
{
    uint64_t queued;
    uint64_t running;
    uint64_t limit = queue->config->max_queued;
    return *job->key || (QD_INVOKE(queue->store->records, count, &queued, &running, error) &&
                         (queued < limit || qd_fail_queue_full(error, limit)));
}

static bool put_inputs(qd_store *store, const char *id, const qd_inputs *inputs, qd_error *error)
{
    for (qd_input input = 0; input < QD_INPUT_COUNT; input++)
        if (inputs->files[input].data &&
            !qd_store_put(store, id, qd_part_of(input), &inputs->files[input], 1, error))
            return false;
    return true;
}

static bool store_job(qd_queue *queue, const qd_submission *submission, const qd_job *fresh,
                      qd_job *job, qd_error *error)
{
    qd_store *store = queue->store;
    const qd_inputs *inputs = &submission->inputs;
    bool stored = put_inputs(store, fresh->id, inputs, error) &&
                  QD_INVOKE(store->records, insert, fresh, queue->config->max_queued, job, error);
    /* After any other failure the record may exist all the same, so the sweep must decide. */
    bool unused = stored ? strcmp(job->id, fresh->id) != 0
                         : error->code == QD_ERR_QUEUE_FULL || error->code == QD_ERR_STORAGE_FULL;
    if (unused && inputs->files[QD_INPUT_MODEL].data)
        qd_store_discard(store, fresh->id, QD_PART_LAST_UPLOADED);
    return stored;
}

bool qd_queue_submit(qd_queue *queue, const qd_submission *submission, qd_job *job, qd_error *error)
{
    qd_job fresh = { 0 };
    qd_writer writer;
    *job = (qd_job){ 0 };
    qd_upkeep_begin_writing(queue->upkeep, &writer);
    bool submitted = fill_record(submission, &fresh, error) && check_room(queue, &fresh, error) &&
                     store_job(queue, submission, &fresh, job, error);
    qd_upkeep_end_writing(queue->upkeep, &writer);
    if (submitted && strcmp(job->fingerprint, fresh.fingerprint) != 0) {
        submitted = qd_fail(error, QD_ERR_IDEMPOTENCY_KEY_REUSED,
                            "job %s was submitted with this Idempotency-Key, but with another "
                            "model, other samples or other options; use a new key",
                            job->id);
        qd_job_clear(job);
    }
    qd_job_clear(&fresh);
    return submitted;
}
