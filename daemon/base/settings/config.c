#include "daemon/base/settings/config.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "daemon/base/array.h"
#include "daemon/base/machine.h"

#define SWITCH(member) QD_FLAG_SWITCH, offsetof(qd_config, member), ""
#define TEXT(member, placeholder) QD_FLAG_TEXT, offsetof(qd_config, member), placeholder
#define COUNT(member) QD_FLAG_COUNT, offsetof(qd_config, member), "N"
#define SIZE(member) QD_FLAG_SIZE, offsetof(qd_config, member), "SIZE"
#define TIME(member) QD_FLAG_TIME, offsetof(qd_config, member), "TIME"

// clang-format off
static const qd_flag serve_flags[] = {
    { "listen", TEXT(listen, "HOST:PORT"), "127.0.0.1:8421", "where to listen; port 0 picks a free one" },
    { "data-dir", TEXT(data_dir, "DIR"), NULL, "where jobs and large uploads are kept (default: ~/.local/state/quantd/PORT)" },
    { "log-level", TEXT(log_level, "LEVEL"), "info", "info, warning or error" },
    { "token-file", TEXT(token_file, "FILE"), NULL, "bearer tokens, one a line; read again on SIGHUP. QUANTD_TOKEN gives one token" },
    { "no-auth", SWITCH(no_auth), NULL, "listen beyond loopback without a token" },
    { "allowed-hosts", TEXT(allowed_hosts, "NAMES"), NULL, "comma-separated host names by which a daemon with no token may be called" },
    { "tls-cert", TEXT(tls_cert, "FILE"), NULL, "serve HTTPS with this PEM certificate chain" },
    { "tls-key", TEXT(tls_key, "FILE"), NULL, "the certificate's PEM key" },
    { "max-total-memory", SIZE(max_total_memory), NULL, "memory for all rewrites, uploads and unread replies together (default: three quarters of the cgroup's limit, or of the machine)" },
    { "max-upload", SIZE(max_upload), "2GiB", "the largest request body" },
    { "max-uploads", COUNT(max_uploads), "1024", "requests with a model that may be in progress at once" },
    { "max-connections", COUNT(max_connections), "4096", "open connections" },
    { "client-timeout", TIME(client_timeout), "30s", "how long a client may be idle, or transfer under 1 KiB a second" },
    { "shutdown-timeout", TIME(shutdown_timeout), "20s", "how long work may go on after SIGTERM" },
    { "max-queued", COUNT(max_queued), "10000", "jobs that may wait in the queue" },
    { "max-attempts", COUNT(max_attempts), "5", "how many crashes of the daemon, or internal errors, a job may meet before it fails" },
    { "keep-jobs", TIME(keep_jobs), "7d", "how long finished jobs are kept" },
    { "lease", TIME(lease), "30s", "how long a replica that has stopped answering keeps its jobs" },
    { "database", TEXT(database, "URL"), NULL, "share jobs with other replicas: postgresql://USER@HOST/NAME. Needs --blobs" },
    { "blobs", TEXT(blobs, "URL"), NULL, "where replicas keep the jobs' files: s3://BUCKET/PREFIX" },
    { "s3-endpoint", TEXT(s3_endpoint, "URL"), NULL, "the S3 server (default: AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL, or Amazon's for the region)" },
    { "s3-region", TEXT(s3_region, "NAME"), NULL, "the bucket's region (default: AWS_REGION, or us-east-1)" },
    { "ca-file", TEXT(ca_file, "FILE"), NULL, "PEM certificates to trust for S3 and MLflow" },
    { "mlflow-url", TEXT(mlflow_url, "URL"), NULL, "quantize the models that are registered in this MLflow server" },
    { "mlflow-secret-file", TEXT(mlflow_secret_file, "FILE"), NULL, "the secret of MLflow's webhook; without it, new versions are found only by polling" },
    { "mlflow-models", TEXT(mlflow_models, "GLOBS"), "*", "comma-separated patterns for the names of the models to quantize" },
    { "mlflow-options", TEXT(mlflow_options, "QUERY"), NULL, "the default options of a rewrite, which a version's tag quantd.options overrides; with no mode in either, it is tflite for a version with samples, and else weights" },
    { "mlflow-artifacts", TEXT(mlflow_artifacts, "PATH"), NULL, "the artifact folder for results (default: quantd, in the source's experiment)" },
    { "mlflow-attempts", COUNT(mlflow_attempts), "10", "how often a version is tried after transient errors, before it is tagged as failed" },
    { "mlflow-poll", TIME(mlflow_poll), "60s", "how often to search MLflow for versions that no webhook announced" },
    { "mlflow-look-back", TIME(mlflow_look_back), "7d", "how far back that search looks" },
};

#define INPUT_FLAGS \
    { "samples", TEXT(inputs[QD_INPUT_SAMPLES], "FILE"), NULL, "sample inputs, as NumPy's .npy or .npz, or as a folder, tar or zip of PNG and JPEG files; they make the mode tflite, unless it is given" }, \
    { "validation", TEXT(inputs[QD_INPUT_VALIDATION], "FILE"), NULL, "other samples, on which a .tflite file is measured (default: a share of --samples, held out)" }, \
    { "ranges", TEXT(inputs[QD_INPUT_RANGES], "FILE"), NULL, "for --mode convert or tflite: JSON of the form {\"name\": [min, max]}" }

static const qd_flag rewrite_flags[] = {
    { "output", TEXT(output, "OUT"), NULL, "where the model goes; - is standard output. A name that ends in .tflite makes the mode tflite" },
    { "report", TEXT(report, "FILE"), NULL, "also write the report, as JSON" },
    INPUT_FLAGS,
};

static const qd_flag inspect_flags[] = {
    { "json", SWITCH(json), NULL, "print the whole report as JSON" },
    INPUT_FLAGS,
};

/* Every command takes these after its own. */
static const qd_flag limit_flags[] = {
    { "workers", COUNT(workers), NULL, "threads that rewrite (default: one for each processor, within the cgroup's CPU quota)" },
    { "max-unpacked", SIZE(max_unpacked), "4GiB", "the size of a model once it is unpacked" },
    { "max-nodes", COUNT(max_nodes), "5000000", "nodes in a graph, after inlining" },
    { "max-nesting", COUNT(max_nesting), "100", "levels of nested messages" },
    { "max-memory", SIZE(max_memory), "4GiB", "memory for one rewrite" },
    { "max-time", TIME(max_time), "300s", "time for one rewrite" },
};

static const struct {
    const qd_flag *flags;
    size_t count;
} sets[] = {
    [QD_FLAGS_SERVE] = { serve_flags, QD_COUNT(serve_flags) },
    [QD_FLAGS_REWRITE] = { rewrite_flags, QD_COUNT(rewrite_flags) },
    [QD_FLAGS_INSPECT] = { inspect_flags, QD_COUNT(inspect_flags) },
};

static const struct {
    qd_flag_type type;
    const char *name;
    double factor;
} units[] = {
    { QD_FLAG_COUNT, "", 1 },
    { QD_FLAG_SIZE, "", 1 },       { QD_FLAG_SIZE, "B", 1 },
    { QD_FLAG_SIZE, "K", 0x1p10 }, { QD_FLAG_SIZE, "KiB", 0x1p10 }, { QD_FLAG_SIZE, "KB", 1e3 },
    { QD_FLAG_SIZE, "M", 0x1p20 }, { QD_FLAG_SIZE, "MiB", 0x1p20 }, { QD_FLAG_SIZE, "MB", 1e6 },
    { QD_FLAG_SIZE, "G", 0x1p30 }, { QD_FLAG_SIZE, "GiB", 0x1p30 }, { QD_FLAG_SIZE, "GB", 1e9 },
    { QD_FLAG_TIME, "", 1e3 },     { QD_FLAG_TIME, "ms", 1 },       { QD_FLAG_TIME, "s", 1e3 },
    { QD_FLAG_TIME, "m", 60e3 },   { QD_FLAG_TIME, "h", 3600e3 },   { QD_FLAG_TIME, "d", 86400e3 },
};

static const struct {
    const char *expected;
    double most;
} types[] = {
    [QD_FLAG_SWITCH] = { "true or false", 0 },
    [QD_FLAG_TEXT] = { "some text", 0 },
    [QD_FLAG_COUNT] = { "a whole number from 1 to 2000000000", 2e9 },
    [QD_FLAG_SIZE] = { "a size above 0, such as 1048576, 500MB or 2GiB", 1e15 },
    [QD_FLAG_TIME] = { "a time above 0, such as 250ms, 30s, 5m, 12h or 7d", 1e13 },
};
// clang-format on

const qd_flag *qd_flag_at(qd_flag_set set, size_t index)
{
    if (index < sets[set].count)
        return &sets[set].flags[index];
    index -= sets[set].count;
    return index < QD_COUNT(limit_flags) ? &limit_flags[index] : NULL;
}

const qd_flag *qd_flag_find(qd_flag_set set, const char *name)
{
    const qd_flag *flag;
    for (size_t i = 0; (flag = qd_flag_at(set, i)); i++)
        if (strcmp(flag->name, name) == 0)
            break;
    return flag;
}

static bool parse_quantity(qd_flag_type type, const char *text, uint64_t *value)
{
    char *unit;
    double number = strtod(text, &unit);
    for (size_t i = 0; i < QD_COUNT(units); i++) {
        if (units[i].type != type || strcasecmp(unit, units[i].name) != 0)
            continue;
        double scaled = number * units[i].factor;
        if (!(scaled >= 1 && scaled <= types[type].most))
            return false;
        *value = (uint64_t)scaled;
        return type != QD_FLAG_COUNT || (double)*value == scaled;
    }
    return false;
}

static bool parse(qd_config *config, const qd_flag *flag, const char *value)
{
    void *member = (char *)config + flag->offset;
    switch (flag->type) {
    case QD_FLAG_SWITCH:
        /* --no-auth="$UNSET" must not turn the switch on. */
        return *value && qp_parse_truth(value, member);
    case QD_FLAG_TEXT:
        *(const char **)member = value;
        return *value != '\0';
    default:
        return parse_quantity(flag->type, value, member);
    }
}

void qd_config_init(qd_config *config)
{
    *config = (qd_config){ .workers = qd_machine_processors(""),
                           .max_total_memory = qd_machine_memory("") / 4 * 3 };
    const qd_flag *flag;
    for (qd_flag_set set = 0; set < QD_COUNT(sets); set++)
        for (size_t i = 0; (flag = qd_flag_at(set, i)); i++)
            if (flag->fallback)
                parse(config, flag, flag->fallback);
}

bool qd_config_set(qd_config *config, const qd_flag *flag, const char *value, qd_error *error)
{
    return parse(config, flag, value) ||
           qd_fail(error, QD_ERR_INVALID_OPTION, "--%s takes %s, not \"%.100s\"", flag->name,
                   types[flag->type].expected, value);
}

const char *qd_environment(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

bool qd_config_read_environment(qd_config *config, qd_flag_set set, qd_error *error)
{
    const qd_flag *flag;
    for (size_t i = set == QD_FLAGS_SERVE ? 0 : sets[set].count; (flag = qd_flag_at(set, i)); i++) {
        char variable[64];
        snprintf(variable, sizeof variable, "QUANTD_%s", flag->name);
        for (char *c = variable; *c; c++)
            *c = (char)(*c == '-' ? '_' : toupper((unsigned char)*c));
        const char *value = qd_environment(variable);
        if (value && !parse(config, flag, value))
            return qd_fail(error, QD_ERR_INVALID_OPTION, "%s takes %s, not \"%.100s\"", variable,
                           types[flag->type].expected, value);
    }
    return true;
}
