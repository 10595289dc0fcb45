/* Stands for the PostgreSQL and S3 stores in a build that leaves them out. */
#include "daemon/store/store.h"

static void *refuse(qd_error *error)
{
    qd_fail(error, QD_ERR_INVALID_OPTION,
            "--database and --blobs need a quantd that was built with libpq, libcurl and libxml2");
    return NULL;
}

qd_records *qd_postgres_open(const char *url, qd_error *error)
{
    (void)url;
    return refuse(error);
}

qd_files *qd_s3_open(const qd_config *config, qd_error *error)
{
    (void)config;
    return refuse(error);
}
