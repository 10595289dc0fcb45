#include "lib/onnx/node_names.h"

/* The name of a numbered module starts with that of its list, which may be the scope before it. */
static qp_str module_of_path(qp_ctx *ctx, qp_str path)
{
    qp_buffer module = { 0 };
    for (qp_str scope, before = { 0 }; qp_str_split(&path, '/', &scope); before = scope) {
        bool continues = before.size && qp_str_starts(scope, before) &&
                         qp_str_starts(qp_str_from(scope, before.size), QP_STR("."));
        qp_buffer_add(ctx, &module, module.count && !continues ? QP_STR(".") : QP_STR(""));
        qp_buffer_add(ctx, &module, continues ? qp_str_from(scope, before.size) : scope);
    }
    return qp_buffer_str(&module);
}

/* The last item is the op. */
static qp_str module_of_scopes(qp_str scopes)
{
    qp_str module = { 0 }, last = { 0 };
    for (qp_str between, item;
         qp_str_split(&scopes, '\'', &between) && qp_str_split(&scopes, '\'', &item);) {
        module = last;
        last = item;
    }
    return module;
}

qp_str qp_onnx_node_name(qp_ctx *ctx, qp_str written, qp_str scopes, qp_str weights)
{
    qp_str module = module_of_scopes(scopes), leaf = written;
    const qp_str parameter = QP_STR(".weight");
    if (!scopes.size && qp_str_starts(written, QP_STR("node_")) && qp_str_ends(weights, parameter))
        module = qp_str_head(weights, weights.size - parameter.size);
    if (qp_str_starts(written, QP_STR("/"))) {
        size_t end =
            (size_t)((const char *)memrchr(written.data, '/', written.size) - written.data);
        module = module_of_path(ctx, qp_str_head(written, end));
        leaf = qp_str_from(written, end + 1);
    }
    return module.size ? qp_concat(ctx, module, QP_STR("/"), leaf) : written;
}
