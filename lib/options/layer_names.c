#include "lib/options/layer_names.h"

#include "lib/base/map.h"

qp_str qp_without_counter(qp_str name)
{
    size_t end = name.size;
    while (end && (unsigned)(name.data[end - 1] - '0') < 10)
        end--;
    return end && end < name.size && name.data[end - 1] == '_' ? qp_str_head(name, end - 1) : name;
}

/* PyTorch's "layer1" also holds "layer1.0". */
static bool is_or_lies_in(qp_str part, qp_str layer)
{
    return qp_str_starts(part, layer) && (part.size == layer.size || part.data[layer.size] == '.');
}

/* The scopes whose last part is the layer's name, with a counter or without. Each comes once. */
static qp_strs find_scopes(qp_ctx *ctx, qp_str layer, bool is_counted, qp_strs names)
{
    qp_strs scopes = { 0 };
    qp_map seen = { 0 };
    QP_EACH (name, names) {
        qp_spend(ctx, name->size);
        for (qp_str rest = *name, part; qp_str_split(&rest, '/', &part) && rest.size;) {
            if (is_counted
                    ? part.size == layer.size || !qp_str_equal(qp_without_counter(part), layer)
                    : !is_or_lies_in(part, layer))
                continue;
            qp_str scope = qp_str_head(*name, (size_t)(part.data + part.size - name->data));
            void **slot = qp_map_slot(ctx, &seen, scope);
            if (!*slot)
                qp_push(ctx, &scopes, scope);
            *slot = name;
            break;
        }
    }
    return scopes;
}

/* Keras 3 adds a counter to the scope of every layer: "dense" runs in "dense_1", and "dense_1" in
 * "dense_1_2". Keras 2 and PyTorch add none, so there "dense_1" is the scope of another layer. */
static qp_strs find_layer(qp_ctx *ctx, qp_str layer, qp_strs names)
{
    qp_strs plain = find_scopes(ctx, layer, false, names);
    qp_strs counted = find_scopes(ctx, layer, true, names);
    bool has_counter = qp_without_counter(layer).size < layer.size;
    return !plain.count || (has_counter && counted.count) ? counted : plain;
}

static bool matches_any(qp_ctx *ctx, qp_str pattern, bool is_scope, qp_strs names)
{
    QP_EACH (name, names)
        if (is_scope ? qp_is_in_scope(*name, pattern) : qp_glob(ctx, pattern, *name))
            return true;
    return false;
}

typedef enum list_kind { SCOPES, GLOBS, GLOBS_WITH_FORMATS } list_kind;

static void expand(qp_ctx *ctx, qp_str *option, list_kind kind, qp_strs names)
{
    qp_buffer list = { 0 };
    bool changed = false;
    for (qp_str rest = *option, item; qp_str_split(&rest, ',', &item);) {
        const char *colon = kind == GLOBS_WITH_FORMATS ? memrchr(item.data, ':', item.size) : NULL;
        size_t length = colon ? (size_t)(colon - item.data) : item.size;
        qp_str pattern = qp_str_trim(qp_str_head(item, length));
        qp_strs scopes = { 0 };
        if (pattern.size && !matches_any(ctx, pattern, kind == SCOPES, names))
            scopes = find_layer(ctx, pattern, names);
        QP_EACH (scope, scopes)
            qp_buffer_add(ctx, &list,
                          qp_concat(ctx, *scope, kind == SCOPES ? QP_STR("") : QP_STR("/*"),
                                    qp_str_from(item, length), QP_STR(",")));
        if (!scopes.count)
            qp_buffer_add(ctx, &list, qp_concat(ctx, item, QP_STR(",")));
        changed |= scopes.count > 0;
    }
    if (changed)
        *option = (qp_str){ list.items, list.count - 1 };
}

void qp_expand_layer_names(qp_ctx *ctx, qp_options *options, qp_strs names)
{
    expand(ctx, &options->scope, SCOPES, names);
    expand(ctx, &options->exclude, GLOBS, names);
    expand(ctx, &options->precision, GLOBS_WITH_FORMATS, names);
}
