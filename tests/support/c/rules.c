#include "tests/support/c/rules.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static json_t *report;
static char answer[8192];

int forget_report(void **state)
{
    (void)state;
    json_decref(report);
    report = NULL;
    return 0;
}

qp_code try_rewrite(const char *options_text, const char *graph)
{
    qp_options *options = qp_options_new();
    qp_job *job = qp_job_new();
    char settings[256], *rest = settings;
    qp_error error;
    snprintf(settings, sizeof settings, "%s", options_text);
    for (char *value; (value = strsep(&rest, "&")) && *value;) {
        const char *name = strsep(&value, "=");
        assert_int_equal(qp_options_set(options, name, value, &error), QP_OK);
    }
    qp_job_set_model(job, graph, strlen(graph));
    qp_code code = qp_job_rewrite(job, options);
    forget_report(NULL);
    report =
        json_loads(code == QP_OK ? qp_job_report(job, NULL) : qp_job_problem(job, NULL), 0, NULL);
    qp_job_free(job);
    qp_options_free(options);
    assert_non_null(report);
    return code;
}

void rewrite(const char *options, const char *graph)
{
    if (try_rewrite(options, graph) != QP_OK)
        fail_msg("%s", reported("detail"));
}

static const char *append(const json_t *value)
{
    char *dumped = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    size_t used = strlen(answer);
    snprintf(answer + used, sizeof answer - used, "%s%s", used ? " " : "",
             json_is_string(value) ? json_string_value(value)
             : dumped              ? dumped
                                   : "none");
    free(dumped);
    return answer;
}

const char *reported(const char *path)
{
    char parts[256], *rest = parts;
    const json_t *value = report;
    snprintf(parts, sizeof parts, "%s", path);
    for (const char *part; (part = strsep(&rest, "."));)
        value = json_is_array(value) ? json_array_get(value, strtoul(part, NULL, 10))
                                     : json_object_get(value, part);
    answer[0] = '\0';
    return append(value);
}

const char *each_of(const char *list, const char *field)
{
    const json_t *items = json_object_get(report, list);
    assert_true(json_is_array(items));
    answer[0] = '\0';
    for (size_t i = 0; i < json_array_size(items); i++)
        append(json_object_get(json_array_get(items, i), field));
    return answer;
}

const char *field_of(const char *list, const char *key, const char *value, const char *field)
{
    const json_t *items = json_object_get(report, list);
    assert_true(json_is_array(items));
    answer[0] = '\0';
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        if (strcmp(json_string_value(json_object_get(item, key)), value) == 0)
            return append(json_object_get(item, field));
    }
    return "none";
}
