/* multipart/form-data, as in RFC 7578 and RFC 2046. */
#include "daemon/routes/form.h"

#include <string.h>
#include <strings.h>

#include "daemon/base/text.h"

enum { VALUE_SIZE = 256, HEADERS_SIZE = 4096 };

/* Copies the value of `name` from a header line such as: form-data; name="model"; filename="a;b"
 * False if it is absent or empty, or had to be cut. */
static bool find_parameter(const char *header, const char *name, char value[VALUE_SIZE])
{
    const char *next = header + strcspn(header, ";\r");
    while (*next == ';') {
        const char *key = next + 1 + strspn(next + 1, " \t");
        size_t key_length = strcspn(key, "=;\r");
        next = key + key_length;
        if (*next != '=')
            continue;
        bool quoted = next[1] == '"';
        const char *start = next + 1 + quoted;
        size_t length = strcspn(start, quoted ? "\"\r" : "; \t\r");
        if (key_length == strlen(name) && strncasecmp(key, name, key_length) == 0) {
            snprintf(value, VALUE_SIZE, "%.*s", (int)length, start);
            return length > 0 && length < VALUE_SIZE;
        }
        next = start + length + strcspn(start + length, ";\r");
    }
    return false;
}

static const uint8_t *find(const uint8_t *from, const uint8_t *end, const char *text)
{
    return memmem(from, (size_t)(end - from), text, strlen(text));
}

static bool starts(const uint8_t *at, const uint8_t *end, const char *text)
{
    return (size_t)(end - at) >= strlen(text) && memcmp(at, text, strlen(text)) == 0;
}

static qp_bytes *input_named(qd_inputs *inputs, const char *name)
{
    for (qd_input input = 0; input < QD_INPUT_COUNT; input++)
        if (strcmp(name, qd_input_table[input].name) == 0)
            return &inputs->files[input];
    return NULL;
}

static bool refuse_part(const char *name, qd_error *error)
{
    char known[128] = "";
    for (qd_input input = 0; input < QD_INPUT_COUNT; input++)
        QD_APPEND(known, "%s\"%s\"", *known ? ", " : "", qd_input_table[input].name);
    return qd_fail(error, QD_ERR_INVALID_OPTION,
                   "the form has a part \"%s\", and takes only %s; options go in the URL's query",
                   name, known);
}

/* The part runs from the end of one delimiter to the start of the next. */
static bool take_part(qd_form *form, const uint8_t *start, const uint8_t *end, qd_error *error)
{
    const uint8_t *blank = find(start, end, "\r\n\r\n");
    char headers[HEADERS_SIZE] = "";
    char name[VALUE_SIZE];
    if (blank && blank - start < HEADERS_SIZE)
        memcpy(headers, start, (size_t)(blank - start));
    const char *disposition = strcasestr(headers, "\nContent-Disposition:");
    if (!disposition || !find_parameter(disposition, "name", name))
        return qd_fail(error, QD_ERR_INVALID_MODEL, "a part of the form has no name");

    qp_bytes *part = input_named(&form->inputs, name);
    if (!part)
        return refuse_part(name, error);
    if (part->data)
        return qd_fail(error, QD_ERR_INVALID_OPTION, "the form has two parts \"%s\"", name);
    *part = (qp_bytes){ blank + 4, (size_t)(end - blank - 4) };
    if (part == &form->inputs.files[QD_INPUT_MODEL]) {
        find_parameter(disposition, "filename", form->file_name);
        qd_text_clean(form->file_name);
    }
    return true;
}

static bool split(qd_form *form, const char *boundary, qp_bytes body, qd_error *error)
{
    char delimiter[VALUE_SIZE + 4];
    size_t length = (size_t)snprintf(delimiter, sizeof delimiter, "\r\n--%s", boundary);
    const uint8_t *end = body.data + body.size;

    /* The first delimiter needs no line break before it. */
    const uint8_t *at;
    if (starts(body.data, end, delimiter + 2))
        at = body.data + length - 2;
    else if ((at = find(body.data, end, delimiter)))
        at += length;
    else
        return qd_fail(error, QD_ERR_INVALID_MODEL,
                       "the body lacks the boundary that its Content-Type names");

    while (!starts(at, end, "--")) {
        const uint8_t *next = find(at, end, delimiter);
        if (!next)
            return qd_fail(error, QD_ERR_INVALID_MODEL,
                           "the form is cut short: it ends at byte %zu with no closing boundary",
                           body.size);
        if (!take_part(form, at, next, error))
            return false;
        at = next + length;
    }
    return form->inputs.files[QD_INPUT_MODEL].data ||
           qd_fail(error, QD_ERR_INVALID_MODEL, "the form has no part named \"model\"");
}

static bool is_multipart(const char *type)
{
    static const char multipart[] = "multipart/form-data";
    return type && strncasecmp(type, multipart, strlen(multipart)) == 0;
}

static bool refuse_gzipped_form(qd_error *error)
{
    return qd_fail(error, QD_ERR_UNSUPPORTED_FORMAT,
                   "a form cannot be gzipped as a whole: send it with no Content-Encoding, and "
                   "gzip the model inside it");
}

bool qd_form_check_encoding(const qd_request *request, qd_error *error)
{
    const char *encoding = qd_request_header(request, "Content-Encoding");
    if (!encoding || !*encoding || strcasecmp(encoding, "identity") == 0)
        return true;
    /* A gzipped model is recognised by its content. */
    if (qd_text_is_listed("gzip,x-gzip", encoding))
        return !is_multipart(qd_request_header(request, "Content-Type")) ||
               refuse_gzipped_form(error);
    return qd_fail(
        error, QD_ERR_UNSUPPORTED_FORMAT,
        "Content-Encoding \"%.100s\" is not supported: send the model as it is, or gzipped",
        encoding);
}

static bool looks_like_form(qp_bytes body)
{
    char head[VALUE_SIZE * 2] = "";
    memcpy(head, body.data, body.size < sizeof head ? body.size : sizeof head - 1);
    return qd_text_starts(head, "--") && strcasestr(head, "\nContent-Disposition:");
}

bool qd_form_read(qd_form *form, const char *type, qp_bytes body, qd_error *error)
{
    char boundary[VALUE_SIZE];
    *form = (qd_form){ 0 };
    if (is_multipart(type) && find_parameter(type, "boundary", boundary))
        return starts(body.data, body.data + body.size, "\x1f\x8b")
                   ? refuse_gzipped_form(error)
                   : split(form, boundary, body, error);
    if (looks_like_form(body))
        return qd_fail(error, QD_ERR_INVALID_MODEL,
                       "the body is a form, but its Content-Type is not multipart/form-data with a "
                       "boundary; let the HTTP client set that header itself");
    form->inputs.files[QD_INPUT_MODEL] = body;
    return true;
}
