#include "daemon/base/settings/query.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/json.h"
#include "daemon/base/text.h"

/* Decodes in place. An escaped NUL fails. */
static bool decode(char *text)
{
    qd_text_replace(text, '+', ' ');
    size_t length = MHD_http_unescape(text);
    return length == strlen(text);
}

static bool add_pair(json_t *query, char *pair, qd_error *error)
{
    char *value = pair;
    char *name = strsep(&value, "=");
    if (!decode(name) || (value && !decode(value)))
        return qd_fail(error, QD_ERR_INVALID_OPTION, "option \"%.100s\" contains a NUL (%%00)",
                       name);
    return qd_query_add(query, name, value ? value : "true", error);
}

json_t *qd_query_parse(const char *text, qd_error *error)
{
    json_t *query = json_object();
    char *copy = strdup(text);
    bool valid = (query && copy) || qd_fail_memory(error);
    for (char *rest = copy; valid && rest;) {
        char *pair = strsep(&rest, "&");
        valid = !*pair || add_pair(query, pair, error);
    }
    free(copy);
    if (valid)
        return query;
    json_decref(query);
    return NULL;
}

bool qd_query_add(json_t *query, const char *name, const char *value, qd_error *error)
{
    if (json_object_get(query, name))
        return qd_fail(error, QD_ERR_INVALID_OPTION,
                       "option \"%.100s\" is given twice; give it once, with commas between the "
                       "items of a list",
                       name);
    if (json_object_set_new(query, name, json_string(value)) != 0)
        return qd_fail(error, QD_ERR_INVALID_OPTION, "option \"%.100s\" is not valid UTF-8", name);
    return true;
}

bool qd_query_allow(json_t *query, const char *const *names, qd_error *error)
{
    const char *given;
    json_t *value;
    json_object_foreach (query, given, value) {
        if (qd_text_is_among(names, given))
            continue;
        char known[128] = "";
        for (const char *const *name = names; *name; name++)
            QD_APPEND(known, "%s\"%s\"", *known ? ", " : "", *name);
        return qd_fail(error, QD_ERR_INVALID_OPTION,
                       "unknown option \"%.100s\"; this route takes %s", given, known);
    }
    return true;
}

bool qd_query_number(json_t *query, qd_number_parameter *number, qd_error *error)
{
    const char *text = qd_json_text(query, number->name);
    char *end;
    double value = strtod(text, &end);
    if (!*text)
        return true;
    if (*end || !(value >= number->low && value <= number->high) ||
        (number->whole && value != (double)(int64_t)value))
        return qd_fail(error, QD_ERR_INVALID_OPTION,
                       "\"%s\" takes a%s number from %g to %g, not \"%.100s\"", number->name,
                       number->whole ? " whole" : "", number->low, number->high, text);
    number->value = value;
    return true;
}

static qp_code set_options(qp_options *options, json_t *query, qp_error *error)
{
    const char *name;
    json_t *value;
    json_object_foreach (query, name, value) {
        qp_code code = qp_options_set(options, name, json_string_value(value), error);
        if (code != QP_OK)
            return code;
    }
    return qp_options_check(options, error);
}

/* With no mode, the files decide between the library's default and tflite. Options that suit either
 * must therefore pass here; the run checks them again once it knows the mode. */
static bool may_suit_tflite(json_t *query)
{
    qp_error ignored;
    qp_options *options = json_object_get(query, "mode") ? NULL : qp_options_new();
    bool suits = options && qp_options_set(options, "mode", "tflite", &ignored) == QP_OK &&
                 set_options(options, query, &ignored) == QP_OK;
    qp_options_free(options);
    return suits;
}

qp_options *qd_query_to_options(json_t *query, qd_error *error)
{
    qp_error cause = { 0 };
    qp_options *options = qp_options_new();
    qp_code code = options ? set_options(options, query, &cause) : QP_ERR_NO_MEMORY;
    if (code == QP_OK || (code == QP_ERR_INVALID_OPTION && may_suit_tflite(query)))
        return options;
    if (code == QP_ERR_NO_MEMORY)
        qd_fail_memory(error);
    else
        qd_fail(error, QD_ERR_INVALID_OPTION, "%s", cause.message);
    qp_options_free(options);
    return NULL;
}

bool qd_query_check(json_t *query, qd_error *error)
{
    qp_options *options = qd_query_to_options(query, error);
    bool valid = options != NULL;
    qp_options_free(options);
    return valid;
}
