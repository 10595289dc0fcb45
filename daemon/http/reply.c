/* Builds a request's response, on whichever thread has the request. When memory runs out there is
 * a status and no response, and the connection is dropped. */
#include "daemon/http/reply.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/json.h"
#include "daemon/base/memory.h"
#include "daemon/base/text.h"
#include "daemon/http/state.h"

/* libmicrohttpd 0.9.75 stalls on responses made of iovecs, so large bodies pass through a block of
 * this size, which stays in the cache. It is smaller when the memory budget is tight. */
enum { BLOCK_SIZE = 256 << 10, TIGHT_BLOCK_SIZE = 16 << 10 };

static void set_response(qd_request *request, unsigned status, const char *type,
                         struct MHD_Response *response)
{
    request->status = status;
    request->response = response;
    if (type)
        qd_reply_header(request, "Content-Type", "%s", type);
}

/* Takes `body`, which came from malloc. */
static void reply_owned(qd_request *request, unsigned status, const char *type, void *body,
                        size_t size)
{
    struct MHD_Response *response =
        body ? MHD_create_response_from_buffer(size, body, MHD_RESPMEM_MUST_FREE) : NULL;
    if (!response)
        free(body);
    request->body.size = size;
    qd_buffers_overdraw(&request->account, size);
    set_response(request, status, type, response);
}

void qd_reply(qd_request *request, unsigned status, const char *type, const void *body, size_t size)
{
    request->body.size = size;
    qd_buffers_overdraw(&request->account, size);
    set_response(request, status, type,
                 MHD_create_response_from_buffer(size, (void *)body, MHD_RESPMEM_MUST_COPY));
}

static void reply_dumped(qd_request *request, unsigned status, const char *type, const json_t *body)
{
    char *text = qd_json_dump(body);
    size_t size = text ? strlen(text) : 0;
    if (text)
        text[size++] = '\n';
    reply_owned(request, status, type, text, size);
}

void qd_reply_json(qd_request *request, unsigned status, json_t *body)
{
    reply_dumped(request, status, "application/json", body);
    json_decref(body);
}

void qd_reply_problem(qd_request *request, const json_t *problem)
{
    unsigned status = qd_problem_status(problem);
    reply_dumped(request, status, "application/problem+json", problem);
    QD_COPY(request->problem_code, qd_problem_code(problem));
    if (status >= MHD_HTTP_INTERNAL_SERVER_ERROR)
        request->problem_detail = strdup(qd_problem_detail(problem));
    if (status == MHD_HTTP_UNAUTHORIZED)
        qd_reply_header(request, "WWW-Authenticate", "Bearer realm=\"quantd\"");
    if (qd_problem_is_transient(problem))
        qd_reply_header(request, "Retry-After", "1");
}

void qd_reply_error(qd_request *request, const qd_error *error)
{
    json_t *problem = qd_problem_from_error(error);
    qd_reply_problem(request, problem);
    json_decref(problem);
}

static ssize_t read_block(void *body, uint64_t position, char *block, size_t size)
{
    (void)position;
    return (ssize_t)qd_body_read(body, block, size);
}

void qd_reply_sections(qd_request *request, const char *type, const qd_section *sections,
                       size_t count)
{
    qd_body *body = &request->body;
    qd_body_init(body, sections, count);
    size_t block_size = qd_buffers_can_spare(BLOCK_SIZE) ? BLOCK_SIZE : TIGHT_BLOCK_SIZE;
    if (body->size > block_size) {
        qd_buffers_overdraw(&request->account, block_size);
        set_response(
            request, MHD_HTTP_OK, type,
            MHD_create_response_from_callback(body->size, block_size, read_block, body, NULL));
        return;
    }
    /* In one buffer, it leaves in the same system call as its headers. */
    char *whole = malloc(body->size + 1);
    reply_owned(request, MHD_HTTP_OK, type, whole,
                whole ? qd_body_read(body, whole, body->size) : 0);
}

void qd_reply_header(qd_request *request, const char *name, const char *format, ...)
{
    char value[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(value, sizeof value, format, arguments);
    va_end(arguments);
    if (request->response)
        MHD_add_response_header(request->response, name, value);
}
