#include "daemon/routes/page.h"

#include <string.h>

#include "daemon/base/array.h"

/* A page may run only our scripts, call only us, and make no markup out of a string. */
#define POLICY                                                                                     \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                    \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "            \
    "require-trusted-types-for 'script'; trusted-types 'none'"

/* page.am writes files.inc, with a PAGE_FILE for each file and a TYPE_ for its ending. */
#define PAGE_FILE(name, type, ...)                                                                 \
    { name, type, { (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }) } },
#define TYPE_css "text/css; charset=utf-8"
#define TYPE_html "text/html; charset=utf-8"
#define TYPE_js "text/javascript; charset=utf-8"
#define TYPE_npy "application/octet-stream"
#define TYPE_pb "application/octet-stream"
#define TYPE_svg "image/svg+xml"

static const struct {
    const char *name, *type;
    qp_bytes content;
} files[] = {
#include "daemon/page/files.inc"
};

static void serve(qd_request *request, const char *name)
{
    for (size_t i = 0; i < QD_COUNT(files); i++) {
        if (strcmp(files[i].name, name) != 0)
            continue;
        qd_reply(request, 200, files[i].type, files[i].content.data, files[i].content.size);
        qd_reply_header(request, "Content-Security-Policy", POLICY);
        qd_reply_header(request, "Cache-Control", "no-cache");
        return;
    }
    qd_error error;
    qd_fail(&error, QD_ERR_NOT_FOUND, "the web page has no such file");
    qd_reply_error(request, &error);
}

void qd_handle_page(qd_request *request)
{
    serve(request, "index.html");
}

void qd_handle_page_file(qd_request *request)
{
    serve(request, qd_request_path_parameter(request));
}
