#include "lib/plan/options.h"

static bool is_under(qp_str name, qp_str scope)
{
    if (qp_str_ends(scope, QP_STR("/")))
        scope.size--;
    return qp_str_starts(name, scope) && (name.size == scope.size || name.data[scope.size] == '/');
}

bool qp_options_select(const qp_options *options, qp_str node_name)
{
    if (options->scope.size && !is_under(node_name, options->scope))
        return false;
    qp_str rest = options->exclude;
    for (qp_str glob; qp_str_split(&rest, ',', &glob);)
        if (qp_str_glob(qp_str_trim(glob), node_name))
            return false;
    return true;
}
