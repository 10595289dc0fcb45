#include "tests/daemon/support.h"

#include <stdlib.h>

#include "daemon/base/id.h"
#include "daemon/base/text.h"

int open_fixture(void **state)
{
    fixture *f = *state = calloc(1, sizeof *f);
    char unique[QD_ID_SIZE];
    qd_id_new(unique);
    snprintf(f->kind, sizeof f->kind, "test-%.16s", unique);
    qd_config_init(&f->config);
    assert_done(qd_config_read_environment(&f->config, QD_FLAGS_SERVE, &f->error));
    assert_done(qd_data_dir_open(&f->folder, NULL, 0, &f->error));
    f->config.data_dir = f->folder.path;
    assert_done(qd_store_open(&f->store, &f->config, &f->error));
    return 0;
}

int close_fixture(void **state)
{
    fixture *f = *state;
    qd_store_close(&f->store);
    qd_data_dir_close(&f->folder);
    free(f);
    return 0;
}

qd_job new_job(const fixture *f, const char *key)
{
    static char options[] = "{\"scope\":\"it's \\\"é\\\"; --\"}";
    qd_job job = {
        .request_id = "request", .fingerprint = "print", .name = "it's é.pb", .options = options
    };
    qd_id_new(job.id);
    QD_COPY(job.kind, f->kind);
    QD_COPY(job.key, key);
    return job;
}

static qd_job without_strings(qd_job job)
{
    free(job.options);
    free(job.result);
    job.options = job.result = NULL;
    return job;
}

qd_job add_job(fixture *f)
{
    qd_job job = new_job(f, NULL);
    qd_job stored = { 0 };
    assert_done(RECORDS(insert, &job, NO_LIMIT, &stored));
    return without_strings(stored);
}

qd_job claim_job(fixture *f, uint64_t lease)
{
    qd_job job = { 0 };
    assert_eventually(RECORDS(claim, f->kind, true, lease, &job));
    return without_strings(job);
}

qd_job find_job(fixture *f, const char *id)
{
    qd_job job = { 0 };
    assert_done(RECORDS(find, id, &job));
    return without_strings(job);
}

void finish_job(fixture *f, qd_job claimed, qd_state state)
{
    static char result[] = "{\"done\":true}";
    claimed.state = state;
    claimed.result = result;
    assert_done(RECORDS(finish, &claimed));
}
