#include "lib/options/options.h"

bool qp_is_in_scope(qp_str name, qp_str scopes)
{
    for (qp_str scope; qp_str_split(&scopes, ',', &scope);) {
        scope.size -= qp_str_ends(scope, QP_STR("/"));
        if (qp_str_starts(name, scope) && (name.size == scope.size || name.data[scope.size] == '/'))
            return true;
    }
    return false;
}

bool qp_options_exclude(qp_ctx *ctx, const qp_options *options, qp_str node_name)
{
    qp_str rest = options->exclude;
    for (qp_str glob; qp_str_split(&rest, ',', &glob);) {
        qp_spend(ctx, glob.size);
        if (qp_glob(ctx, qp_str_trim(glob), node_name))
            return true;
    }
    return false;
}

bool qp_options_select(qp_ctx *ctx, const qp_options *options, qp_str node_name)
{
    qp_spend(ctx, options->scope.size);
    return (!options->scope.size || qp_is_in_scope(node_name, options->scope)) &&
           !qp_options_exclude(ctx, options, node_name);
}
