/* api/openapi.json against the tables that it describes. */
#include <ctype.h>
#include <string.h>

#include "daemon/base/json.h"
#include "daemon/routes/table.h"
#include "tests/daemon/support.h"

static int load_description(void **state)
{
    static const uint8_t text[] = {
#include "api/openapi.json.inc"
    };
    *state = json_loadb((const char *)text, sizeof text, JSON_REJECT_DUPLICATES, NULL);
    return *state == NULL;
}

static int free_description(void **state)
{
    json_decref(*state);
    return 0;
}

static json_t *operation_of(const json_t *description, const qd_route *route)
{
    char method[16] = "";
    for (size_t i = 0; route->method[i]; i++)
        method[i] = (char)tolower((unsigned char)route->method[i]);
    const json_t *paths = json_object_get(description, "paths");
    json_t *operation = json_object_get(json_object_get(paths, route->path), method);
    if (!operation)
        fail_msg("%s %s is not described", route->method, route->path);
    return operation;
}

static void the_routes_are_those_of_the_table(void **state)
{
    size_t served = 0;
    for (const qd_route *route = qd_routes; route->method; route++, served++)
        assert_int_equal(json_object_get(operation_of(*state, route), "security") != NULL,
                         route->is_public);
    size_t described = 0;
    const char *path;
    json_t *item;
    json_object_foreach (json_object_get(*state, "paths"), path, item)
        described += json_object_size(item) - (json_object_get(item, "parameters") != NULL);
    assert_int_equal(described, served);
}

static json_t *schema_of(const qp_option_info *option)
{
    static const char *const types[] = {
        [QP_OPTION_CHOICE] = "string",   [QP_OPTION_BOOLEAN] = "boolean",
        [QP_OPTION_INTEGER] = "integer", [QP_OPTION_NUMBER] = "number",
        [QP_OPTION_TEXT] = "string",
    };
    const char *type = types[option->type];
    json_t *schema = json_pack("{ss}", "type", type);
    /* A number that is set by default needs a word that unsets it. */
    qp_error ignored;
    qp_options *options = qp_options_new();
    if (option->type == QP_OPTION_NUMBER &&
        qp_options_set(options, option->name, "off", &ignored) == QP_OK)
        json_object_update_new(schema,
                               json_pack("{s[ss] ss}", "type", type, "string", "pattern", "^off$"));
    qp_options_free(options);
    if (option->fallback)
        json_object_set_new(schema, "default",
                            strcmp(type, "string") == 0
                                ? json_string(option->fallback)
                                : json_loads(option->fallback, JSON_DECODE_ANY, NULL));
    if (option->type == QP_OPTION_CHOICE) {
        json_t *choices = json_array();
        for (const char *const *choice = option->choices; *choice; choice++)
            json_array_append_new(choices, json_string(*choice));
        json_object_set_new(schema, "enum", choices);
    }
    return schema;
}

static void check_option(const json_t *description, const qp_option_info *option)
{
    const json_t *all = json_object_get(json_object_get(description, "components"), "parameters");
    json_t *described = json_object_get(json_object_get(all, option->name), "schema");
    json_t *expected = schema_of(option);
    json_object_update_missing(expected, described);
    if (!json_equal(described, expected) ||
        json_number_value(json_object_get(described, "minimum")) != option->low ||
        json_number_value(json_object_get(described, "maximum")) != option->high)
        fail_msg("the option \"%s\" differs from its description", option->name);
    json_decref(expected);
}

static const qp_option_info *find_option(const char *name)
{
    size_t i = 0;
    while (qp_option_at(i) && strcmp(qp_option_at(i)->name, name) != 0)
        i++;
    return qp_option_at(i);
}

static void the_options_are_those_of_the_library(void **state)
{
    for (const qd_route *route = qd_routes; route->method; route++) {
        if (!route->takes_model)
            continue;
        const json_t *parameters = json_object_get(operation_of(*state, route), "parameters");
        size_t count = 0;
        for (size_t i = 0; i < json_array_size(parameters); i++) {
            const char *name = strrchr(qd_json_text(json_array_get(parameters, i), "$ref"), '/');
            if (!name)
                continue;
            const qp_option_info *option = find_option(name + 1);
            assert_non_null(option);
            check_option(*state, option);
            count++;
        }
        assert_null(qp_option_at(count));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_routes_are_those_of_the_table),
        cmocka_unit_test(the_options_are_those_of_the_library),
    };
    return cmocka_run_group_tests(tests, load_description, free_description);
}
