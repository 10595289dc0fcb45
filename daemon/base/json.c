#include "daemon/base/json.h"

const char *qd_json_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

long long qd_json_integer(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

char *qd_json_dump(const json_t *value)
{
    return json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(9));
}
