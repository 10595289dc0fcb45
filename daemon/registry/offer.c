#include "daemon/registry/offer.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/id.h"
#include "daemon/base/json.h"
#include "daemon/registry/job_common.h"
#include "daemon/registry/mlflow/version.h"
#include "daemon/registry/tags.h"

bool qd_registry_takes_model(const qd_registry *registry, const char *name)
{
    for (const char *rest = registry->config->mlflow_models; *rest; rest += strspn(rest, ", ")) {
        char glob[QD_LABEL_SIZE];
        size_t length = strcspn(rest, ",");
        snprintf(glob, sizeof glob, "%.*s", (int)length, rest);
        if (fnmatch(glob, name, 0) == 0)
            return true;
        rest += length;
    }
    return false;
}

/* A copy of a version inherits its tags, and would look done. The tag quantd.stamp tells the two
 * apart: it holds the creation time of the version that was tagged. */
static bool is_done(const json_t *version)
{
    const char *stamp = qd_version_tag(version, QD_TAG_STAMP);
    return qd_version_tag(version, QD_TAG_STATE) &&
           (!stamp || strtoll(stamp, NULL, 10) == qd_mlflow_number(version, "creation_timestamp"));
}

bool qd_registry_takes_version(const qd_registry *registry, const json_t *version)
{
    return qd_registry_takes_model(registry, qd_json_text(version, "name")) &&
           !qd_version_tag(version, QD_TAG_SOURCE) && !is_done(version);
}

/* The job's idempotency key keeps out a second job. If the job with that key has ended, someone has
 * deleted the version's state to have it done again. The next key is then derived from the ended
 * job's id, so that every replica arrives at the same one. */
bool qd_registry_offer_version(qd_queue *queue, const json_t *version, const char *request_id,
                               qd_error *error)
{
    char key[QD_ID_SIZE];
    json_auto_t *options = json_pack("{ss ss sI}", "name", qd_json_text(version, "name"), "version",
                                     qd_json_text(version, "version"), "created",
                                     (json_int_t)qd_mlflow_number(version, "creation_timestamp"));
    if (!options)
        return qd_fail_memory(error);
    qd_submission submission = { QD_KIND_VERSION, request_id, key, .options = options };
    qd_job job = { 0 };
    bool submitted;
    do {
        submitted = qd_version_digest(key, version, job.id, error);
        qd_job_clear(&job);
        submitted = submitted && qd_queue_submit(queue, &submission, &job, error);
    } while (submitted && qd_job_has_ended(&job));
    qd_job_clear(&job);
    return submitted;
}
