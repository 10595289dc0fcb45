/* The program's settings. A new flag is one member here and one row in config.c, which gives it its
 * environment variable, its parsing and its line of help. Sizes are bytes, times are milliseconds,
 * and text that was not given is NULL. Nothing changes once the daemon has started. */
#ifndef QD_BASE_SETTINGS_CONFIG_H
#define QD_BASE_SETTINGS_CONFIG_H

#include <stdio.h>

#include "daemon/base/error.h"
#include "daemon/base/settings/inputs.h"

typedef struct qd_config {
    /* One rewrite */
    uint64_t workers, max_unpacked, max_nodes, max_nesting, max_memory, max_time;

    /* `rewrite` and `inspect` */
    const char *inputs[QD_INPUT_COUNT]; /* paths */
    const char *output, *report;
    bool json;

    /* Serving */
    const char *listen, *data_dir, *log_level;
    uint64_t max_total_memory;
    uint64_t max_upload, max_uploads, max_connections, client_timeout, shutdown_timeout;

    /* Access */
    const char *token_file, *allowed_hosts, *tls_cert, *tls_key;
    bool no_auth;

    /* Jobs */
    uint64_t max_queued, max_attempts, keep_jobs, lease;

    /* Other services */
    const char *database, *blobs, *s3_endpoint, *s3_region, *ca_file;
    const char *mlflow_url, *mlflow_secret_file, *mlflow_models, *mlflow_options, *mlflow_artifacts;
    uint64_t mlflow_attempts, mlflow_poll, mlflow_look_back;
} qd_config;

typedef enum qd_flag_type {
    QD_FLAG_SWITCH,
    QD_FLAG_TEXT,
    QD_FLAG_COUNT,
    QD_FLAG_SIZE,
    QD_FLAG_TIME,
} qd_flag_type;

typedef struct qd_flag {
    const char *name;
    qd_flag_type type;
    size_t offset;           /* of its member in qd_config */
    const char *placeholder; /* stands for the value in --help */
    const char *fallback;    /* the default, as a user would type it; or NULL */
    const char *help;
} qd_flag;

/* The flags of each command. */
typedef enum qd_flag_set { QD_FLAGS_SERVE, QD_FLAGS_REWRITE, QD_FLAGS_INSPECT } qd_flag_set;

/* NULL past the last, or for an unknown name. */
const qd_flag *qd_flag_at(qd_flag_set set, size_t index);
const qd_flag *qd_flag_find(qd_flag_set set, const char *name);

/* Gives every flag its default. */
void qd_config_init(qd_config *config);
/* Text is borrowed, not copied. */
bool qd_config_set(qd_config *config, const qd_flag *flag, const char *value, qd_error *error);
/* Takes --max-upload from QUANTD_MAX_UPLOAD, and so on. An empty variable counts as unset.
 * `rewrite` and `inspect` take only their limits that way. */
bool qd_config_read_environment(qd_config *config, qd_flag_set set, qd_error *error);

/* NULL for a variable that is unset or empty. */
const char *qd_environment(const char *name);

#endif
