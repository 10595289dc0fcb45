/* Errors, and the one table that gives each code its HTTP status. */
#include "daemon/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/array.h"
#include "daemon/base/json.h"
#include "daemon/base/text.h"

typedef struct code_info {
    const char *name;
    int status;
    const char *title;
} code_info;

static const code_info codes[] = {
    [QD_OK] = { "ok", 200, "OK" },
    [QD_ERR_INVALID_OPTION] = { "invalid_option", 400, "Bad Request" },
    [QD_ERR_INVALID_MODEL] = { "invalid_model", 400, "Bad Request" },
    [QD_ERR_INVALID_RANGES] = { "invalid_ranges", 400, "Bad Request" },
    [QD_ERR_INVALID_SAMPLES] = { "invalid_samples", 400, "Bad Request" },
    [QD_ERR_UNAUTHORIZED] = { "unauthorized", 401, "Unauthorized" },
    [QD_ERR_FORBIDDEN] = { "forbidden", 403, "Forbidden" },
    [QD_ERR_NOT_FOUND] = { "not_found", 404, "Not Found" },
    [QD_ERR_METHOD_NOT_ALLOWED] = { "method_not_allowed", 405, "Method Not Allowed" },
    [QD_ERR_NOT_FINISHED] = { "not_finished", 409, "Conflict" },
    [QD_ERR_TOO_LARGE] = { "too_large", 413, "Content Too Large" },
    [QD_ERR_UNSUPPORTED_FORMAT] = { "unsupported_format", 415, "Unsupported Media Type" },
    [QD_ERR_LIMIT_EXCEEDED] = { "limit_exceeded", 422, "Unprocessable Content" },
    [QD_ERR_IDEMPOTENCY_KEY_REUSED] = { "idempotency_key_reused", 422, "Unprocessable Content" },
    [QD_ERR_QUEUE_FULL] = { "queue_full", 429, "Too Many Requests" },
    [QD_ERR_INTERNAL] = { "internal", 500, "Internal Server Error" },
    [QD_ERR_UNAVAILABLE] = { "unavailable", 503, "Service Unavailable" },
    [QD_ERR_STORAGE_FULL] = { "storage_full", 507, "Insufficient Storage" },
};

/* For the library's codes that have no row above: each refuses a model that could be read. */
static const code_info model_refused = { NULL, 422, "Unprocessable Content" };

bool qd_fail(qd_error *error, qd_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->detail, sizeof error->detail, format, arguments);
    va_end(arguments);
    qd_text_clean(error->detail);
    error->code = code;
    return false;
}

static qd_code code_of_errno(int number)
{
    switch (number) {
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
        return QD_ERR_STORAGE_FULL;
    case ENOMEM:
    case EMFILE:
    case ENFILE:
    case EAGAIN:
        return QD_ERR_UNAVAILABLE;
    default:
        return QD_ERR_INTERNAL;
    }
}

bool qd_fail_system(qd_error *error, const char *format, ...)
{
    int number = errno;
    char action[768];
    char cause[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(action, sizeof action, format, arguments);
    va_end(arguments);
    return qd_fail(error, code_of_errno(number), "%s: %s", action,
                   strerror_r(number, cause, sizeof cause));
}

bool qd_fail_memory(qd_error *error)
{
    return qd_fail(error, QD_ERR_UNAVAILABLE, "out of memory");
}

void *qd_allocate(size_t size, qd_error *error)
{
    void *memory = calloc(1, size);
    if (!memory)
        qd_fail_memory(error);
    return memory;
}

const char *qd_code_name(qd_code code)
{
    return codes[code].name;
}

static json_t *new_problem(const char *code, const char *detail)
{
    const code_info *info = &model_refused;
    for (size_t i = 0; i < QD_COUNT(codes); i++)
        if (strcmp(codes[i].name, code) == 0)
            info = &codes[i];
    return json_pack("{ss si ss ss}", "title", info->title, "status", info->status, "code", code,
                     "detail", detail);
}

json_t *qd_problem_from_error(const qd_error *error)
{
    return new_problem(qd_code_name(error->code), error->detail);
}

json_t *qd_problem_from_job(qp_job *failed)
{
    const qp_error *error = qp_job_error(failed);
    if (error->code == QP_ERR_NO_MEMORY || error->code == QP_ERR_CANCELLED)
        return new_problem(qd_code_name(QD_ERR_UNAVAILABLE), error->message);

    json_t *problem = new_problem(qp_code_name(error->code), error->message);
    json_t *particulars = json_loads(qp_job_problem(failed, NULL), JSON_ALLOW_NUL, NULL);
    json_object_update_missing(problem, particulars);
    json_decref(particulars);
    return problem;
}

unsigned qd_problem_status(const json_t *problem)
{
    json_int_t status = json_integer_value(json_object_get(problem, "status"));
    return (unsigned)(status ? status : codes[QD_ERR_INTERNAL].status);
}

bool qd_problem_is_transient(const json_t *problem)
{
    int status = (int)qd_problem_status(problem);
    return status == codes[QD_ERR_QUEUE_FULL].status || status == codes[QD_ERR_UNAVAILABLE].status;
}

const char *qd_problem_code(const json_t *problem)
{
    return qd_json_text(problem, "code");
}

const char *qd_problem_detail(const json_t *problem)
{
    return qd_json_text(problem, "detail");
}
