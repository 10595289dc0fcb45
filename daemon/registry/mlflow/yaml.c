#include "daemon/registry/mlflow/yaml.h"

#include <yaml.h>

enum { MOST_DEPTH = 100 };

typedef struct builder {
    json_t *root;
    json_t *open[MOST_DEPTH]; /* the arrays and objects being filled */
    size_t depth;
    json_t *key; /* whose value comes next */
} builder;

/* Adds a value, and takes over its reference. Like the next two functions, it returns what is
 * wrong, or NULL. */
static const char *add(builder *b, json_t *value)
{
    json_t *parent = b->depth ? b->open[b->depth - 1] : NULL;
    int failure = !value;
    if (!parent) {
        b->root = value;
    } else if (json_is_array(parent)) {
        failure = json_array_append_new(parent, value);
    } else if (!b->key) {
        b->key = value;
        if (value && !json_is_string(value))
            return "a key is not text";
    } else {
        failure = json_object_set_new(parent, json_string_value(b->key), value);
        json_decref(b->key);
        b->key = NULL;
    }
    return failure ? "a value cannot be stored" : NULL;
}

static const char *begin(builder *b, json_t *container)
{
    const char *problem = add(b, container);
    if (problem || b->depth == MOST_DEPTH)
        return problem ? problem : "it is nested too deeply";
    b->open[b->depth++] = container;
    return NULL;
}

static const char *take(builder *b, const yaml_event_t *event)
{
    switch (event->type) {
    case YAML_SCALAR_EVENT:
        return add(b, json_string((const char *)event->data.scalar.value));
    case YAML_ALIAS_EVENT:
        return add(b, json_null());
    case YAML_SEQUENCE_START_EVENT:
        return begin(b, json_array());
    case YAML_MAPPING_START_EVENT:
        return begin(b, json_object());
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT:
        b->depth--;
        return NULL;
    default:
        return NULL;
    }
}

json_t *qd_yaml_parse(qp_bytes text, const char *name, qd_error *error)
{
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser)) {
        qd_fail_memory(error);
        return NULL;
    }
    yaml_parser_set_input_string(&parser, text.data, text.size);
    builder b = { 0 };
    const char *problem = NULL;
    for (bool ended = false; !ended && !problem;) {
        yaml_event_t event;
        if (yaml_parser_parse(&parser, &event))
            problem = take(&b, &event);
        else
            problem = parser.problem ? parser.problem : "memory ran out";
        ended = event.type == YAML_DOCUMENT_END_EVENT || event.type == YAML_STREAM_END_EVENT;
        yaml_event_delete(&event);
    }
    if (problem || !json_is_object(b.root)) {
        qd_fail(error, QD_ERR_INVALID_MODEL, "%s cannot be read, near line %zu: %s", name,
                parser.mark.line + 1, problem ? problem : "it is not a mapping");
        json_decref(b.root);
        b.root = NULL;
    }
    json_decref(b.key);
    yaml_parser_delete(&parser);
    return b.root;
}
