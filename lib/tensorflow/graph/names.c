#include "lib/tensorflow/graph/names.h"

#include "lib/base/wire.h"

#include <inttypes.h>

static size_t trailing_digits(qp_str text)
{
    size_t count = 0;
    while (count < text.size && (unsigned)(text.data[text.size - 1 - count] - '0') < 10)
        count++;
    return count;
}

qp_str qp_name_split_number(qp_str name, char separator, int32_t *number)
{
    enum { MOST_DIGITS = 9 };
    *number = 0;
    size_t digits = trailing_digits(name), start = name.size - digits;
    if (digits == 0 || digits > MOST_DIGITS || start == 0 || name.data[start - 1] != separator)
        return name;
    for (size_t i = start; i < name.size; i++)
        *number = *number * 10 + (name.data[i] - '0');
    return qp_str_head(name, start - 1);
}

qp_str qp_name_split(qp_str tensor_name, int32_t *port)
{
    if (!qp_str_starts(tensor_name, QP_STR("^")))
        return qp_name_split_number(tensor_name, ':', port);
    *port = QP_CONTROL;
    return qp_str_from(tensor_name, 1);
}

qp_str qp_tensor_name(qp_ctx *ctx, qp_tensor tensor)
{
    if (tensor.port <= 0)
        return tensor.node->name;
    return qp_concat(ctx, tensor.node->name, qp_format(ctx, ":%" PRId32, tensor.port));
}

qp_str qp_full_tensor_name(qp_ctx *ctx, qp_tensor tensor)
{
    return tensor.port > 0 ? qp_tensor_name(ctx, tensor)
                           : qp_concat(ctx, tensor.node->name, QP_STR(":0"));
}

void qp_put_tensor_name(qp_ctx *ctx, qp_buffer *out, uint32_t number, qp_tensor tensor)
{
    qp_put_bytes(ctx, out, number, qp_full_tensor_name(ctx, tensor));
}

qp_str qp_name_leaf(qp_str name)
{
    size_t scope = qp_name_scope(name).size;
    return qp_str_from(name, scope ? scope + 1 : 0);
}

qp_str qp_name_scope(qp_str name)
{
    const char *slash = name.size ? memrchr(name.data, '/', name.size) : NULL;
    return qp_str_head(name, slash ? (size_t)(slash - name.data) : 0);
}

qp_str qp_name_in(qp_ctx *ctx, qp_str scope, qp_str leaf)
{
    return scope.size ? qp_concat(ctx, scope, QP_STR("/"), leaf) : leaf;
}

bool qp_name_counts_from(qp_str part, qp_str stem)
{
    if (!qp_str_starts(part, stem))
        return false;
    qp_str counter = qp_str_from(part, stem.size);
    return counter.size == 0 || (counter.size > 1 && counter.data[0] == '_' &&
                                 trailing_digits(counter) == counter.size - 1);
}

bool qp_name_is_gradient(qp_str name)
{
    qp_str scope = qp_name_scope(name);
    if (!qp_str_contains(scope, QP_STR("gradient")))
        return false;
    for (qp_str part; qp_str_split(&scope, '/', &part);)
        if (qp_name_counts_from(part, QP_STR("gradients")) || qp_str_is(part, "gradient_tape"))
            return true;
    return false;
}
