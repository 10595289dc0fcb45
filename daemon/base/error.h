/* How the daemon fails: a stable code for programs and a detail for people.
 *
 * A function that can fail returns false or NULL and fills the caller's qd_error, whose content
 * means nothing after a success. Over HTTP, and in a job's record, a failure is a "problem": an RFC
 * 9457 object with the code and the detail. */
#ifndef QD_BASE_ERROR_H
#define QD_BASE_ERROR_H

#include <jansson.h>

#include "lib/qp.h"

/* Each has a row in error.c, with its name and its HTTP status. */
typedef enum qd_code {
    QD_OK,
    QD_ERR_INVALID_OPTION,
    QD_ERR_INVALID_MODEL,
    QD_ERR_INVALID_RANGES,
    QD_ERR_INVALID_SAMPLES,
    QD_ERR_UNAUTHORIZED,
    QD_ERR_FORBIDDEN,
    QD_ERR_NOT_FOUND,
    QD_ERR_METHOD_NOT_ALLOWED,
    QD_ERR_NOT_FINISHED,
    QD_ERR_TOO_LARGE,
    QD_ERR_UNSUPPORTED_FORMAT,
    QD_ERR_LIMIT_EXCEEDED,
    QD_ERR_IDEMPOTENCY_KEY_REUSED,
    QD_ERR_QUEUE_FULL,
    QD_ERR_INTERNAL,
    QD_ERR_UNAVAILABLE, /* transient: worth another try */
    QD_ERR_STORAGE_FULL,
} qd_code;

typedef struct qd_error {
    qd_code code;
    char detail[1024]; /* valid UTF-8 with no control characters */
} qd_error;

/* Each of these fills `error` and returns false. */
__attribute__((format(printf, 3, 4))) bool qd_fail(qd_error *error, qd_code code,
                                                   const char *format, ...);
/* Takes the code from errno, and appends errno's text. */
__attribute__((format(printf, 2, 3))) bool qd_fail_system(qd_error *error, const char *format, ...);
bool qd_fail_memory(qd_error *error);

/* calloc, which fills `error` when it returns NULL. */
void *qd_allocate(size_t size, qd_error *error);

const char *qd_code_name(qd_code code);

/* The caller owns a problem; NULL when out of memory. */
json_t *qd_problem_from_error(const qd_error *error);
json_t *qd_problem_from_job(qp_job *failed);

unsigned qd_problem_status(const json_t *problem);
/* Whether the same request may succeed later: the status is 429 or 503. */
bool qd_problem_is_transient(const json_t *problem);
const char *qd_problem_code(const json_t *problem);
const char *qd_problem_detail(const json_t *problem);

#endif
