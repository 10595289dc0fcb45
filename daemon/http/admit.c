#include "daemon/http/admit.h"

#include <inttypes.h>
#include <string.h>

#include "daemon/base/memory.h"
#include "daemon/base/settings/query.h"
#include "daemon/base/text.h"
#include "daemon/http/reply.h"
#include "daemon/http/state.h"

enum { SMALL_BODY_SIZE = 1 << 20 };

static bool match_path(const char *pattern, qd_request *request)
{
    const char *path = request->path;
    const char *open = strchr(pattern, '{');
    if (!open)
        return strcmp(pattern, path) == 0;
    size_t before = (size_t)(open - pattern);
    if (strncmp(pattern, path, before) != 0)
        return false;
    size_t length = strcspn(path + before, strcmp(open, "{path}") == 0 ? "" : "/");
    if (length == 0 || strcmp(strchr(open, '}') + 1, path + before + length) != 0)
        return false;
    snprintf(request->path_parameter, sizeof request->path_parameter, "%.*s", (int)length,
             path + before);
    return true;
}

static bool find_route(qd_request *request, char *allowed, size_t allowed_size, qd_error *error)
{
    const char *method = strcmp(request->method, "HEAD") == 0 ? "GET" : request->method;
    for (const qd_route *route = request->server->setup.routes; route->method; route++) {
        if (!match_path(route->path, request))
            continue;
        if (strcmp(route->method, method) == 0) {
            request->route = route;
            return true;
        }
        qd_text_append(allowed, allowed_size, "%s%s", *allowed ? ", " : "", route->method);
    }
    if (*allowed)
        return qd_fail(error, QD_ERR_METHOD_NOT_ALLOWED, "%.200s takes %s, not %s", request->path,
                       allowed, request->method);
    return qd_fail(error, QD_ERR_NOT_FOUND,
                   "there is nothing at %.200s; /v1/openapi.json lists the routes", request->path);
}

static bool check_caller(const qd_request *request, qd_error *error)
{
    if (request->route->is_public)
        return true;
    qd_caller caller = {
        .authorization = qd_request_header(request, "Authorization"),
        .host = qd_request_header(request, "Host"),
        .origin = qd_request_header(request, "Origin"),
        .fetch_site = qd_request_header(request, "Sec-Fetch-Site"),
    };
    return qd_access_check(request->server->setup.access, &caller, error);
}

static bool check_room(qd_request *request, qd_error *error)
{
    const qd_server *server = request->server;
    const qd_config *config = server->setup.config;
    if (request->connection->over_limit && !request->route->is_public)
        return qd_fail(error, QD_ERR_UNAVAILABLE,
                       "%" PRIu64 " connections are open, which is the limit (--max-connections)",
                       config->max_connections);
    /* Taking 0 bytes fails while the buffers are over their budget. Routes that run on the loop,
     * such as the probes, are answered all the same. */
    if (request->route->runs_on != QD_ON_LOOP && !qd_buffers_take(&request->account, 0, error))
        return false;
    if (!request->route->takes_model)
        return true;
    if (server->draining)
        return qd_fail(error, QD_ERR_UNAVAILABLE, "the daemon is stopping");
    return server->upload_count < config->max_uploads ||
           qd_fail(error, QD_ERR_QUEUE_FULL,
                   "%" PRIu64 " uploads are in progress, which is the limit (--max-uploads)",
                   config->max_uploads);
}

bool qd_admit_size(const qd_request *request, uint64_t size, qd_error *error)
{
    bool takes_model = request->route->takes_model;
    uint64_t limit = takes_model ? request->server->setup.config->max_upload : SMALL_BODY_SIZE;
    return size <= limit ||
           qd_fail(error, QD_ERR_TOO_LARGE, "the body is over the limit of %" PRIu64 " bytes (%s)",
                   limit, takes_model ? "--max-upload" : "this route takes no model");
}

static bool parse_query(qd_request *request, const char *text, qd_error *error)
{
    request->query = qd_query_parse(text ? text : "", error);
    return request->query != NULL;
}

/* A proxy may send the whole URL. */
static const char *path_of(const char *target)
{
    const char *authority = *target == '/' ? NULL : strstr(target, "://");
    const char *path = authority ? strchr(authority + 3, '/') : target;
    return path ? path : "/";
}

void qd_admit(qd_request *request, char *target, uint64_t declared_size)
{
    char allowed[64] = "";
    qd_error error;
    request->path = path_of(strsep(&target, "?"));
    if (!find_route(request, allowed, sizeof allowed, &error) || !check_caller(request, &error) ||
        !qd_admit_size(request, declared_size, &error) || !check_room(request, &error) ||
        !parse_query(request, target, &error)) {
        qd_reply_error(request, &error);
        if (error.code == QD_ERR_METHOD_NOT_ALLOWED)
            qd_reply_header(request, "Allow", "%s", allowed);
    } else if (request->route->prepare) {
        request->route->prepare(request);
    }
}
