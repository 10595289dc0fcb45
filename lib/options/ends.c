#include "lib/options/ends.h"

#include "lib/options/patterns.h"

#include <stdlib.h>

/* "1x49x10"; "?" and "-1" are unknown dimensions, and no text is a scalar. */
static qp_shape parse_shape(qp_ctx *ctx, qp_str text)
{
    qp_shape shape = QP_SCALAR_SHAPE;
    bool is_valid = !qp_str_ends(text, QP_STR("x"));
    qp_str rest = text;
    for (qp_str part; is_valid && qp_str_split(&rest, 'x', &part);) {
        char *end;
        const char *digits = qp_str_is(part, "?") ? "-1" : qp_concat(ctx, part).data;
        long long size = strtoll(digits, &end, 10);
        is_valid = end > digits && !*end && size >= -1 && size <= INT32_MAX && size != 0 &&
                   shape.rank < QP_MAX_RANK;
        if (is_valid)
            shape.dims[shape.rank++] = size;
    }
    if (!is_valid)
        qp_fail(ctx, QP_ERR_INVALID_OPTION,
                "option \"inputs\": \"%.*s\" is not a shape such as 1x49x10", QP_SHOW(text));
    return shape;
}

qp_named_ends qp_parse_ends(qp_ctx *ctx, qp_str option, bool has_shapes)
{
    qp_named_ends ends = { 0 };
    for (qp_str item; qp_str_split(&option, ',', &item);) {
        qp_str rest = qp_str_trim(item);
        qp_named_end end = { rest, QP_UNKNOWN_SHAPE };
        if (rest.size == 0)
            continue;
        if (has_shapes && memchr(rest.data, '@', rest.size)) {
            qp_str_split(&rest, '@', &end.name);
            end.shape = parse_shape(ctx, rest);
        }
        qp_push(ctx, &ends, end);
    }
    return ends;
}

qp_named_pairs qp_parse_states(qp_ctx *ctx, qp_str option)
{
    qp_named_pairs pairs = { 0 };
    qp_named_ends items = qp_parse_ends(ctx, option, false);
    QP_EACH (item, items) {
        qp_named_pair pair = { .output = item->name };
        qp_str_split(&pair.output, '=', &pair.input);
        pair = (qp_named_pair){ qp_str_trim(pair.input), qp_str_trim(pair.output) };
        if (!pair.input.size || !pair.output.size)
            qp_fail(ctx, QP_ERR_INVALID_OPTION,
                    "option \"states\": \"%.*s\" is not a pair such as INPUT=OUTPUT",
                    QP_SHOW(item->name));
        qp_push(ctx, &pairs, pair);
    }
    return pairs;
}

void qp_require_given_rank(qp_ctx *ctx, qp_str name, int given, int declared)
{
    if (given != declared)
        qp_fail_with_remedy(ctx, QP_ERR_INVALID_OPTION,
                            QP_ADVICE("Give one size for each dimension, the batch too"),
                            "inputs: \"%.*s\" has %d dimensions, but its shape was given with %d",
                            QP_SHOW(name), declared, given);
}

void qp_refuse_unknown_end(qp_ctx *ctx, const qp_setting *option, qp_str name, qp_strs known,
                           const char *kind)
{
    enum { MOST_COMPARED = 100000 };
    qp_str nearest = { 0 };
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < known.count && i < MOST_COMPARED; i++) {
        size_t distance = qp_str_distance(name, known.items[i]);
        qp_spend(ctx, name.size * known.items[i].size);
        if (distance < least) {
            least = distance;
            nearest = known.items[i];
        }
    }
    /* A name that is mostly different is no correction to offer. */
    if (option->name && name.size && nearest.size && least <= (name.size + 1) / 2)
        ctx->remedy = (qp_remedy){
            qp_format(ctx, "Name %.*s in its place", QP_SHOW(nearest)),
            { { option->name, qp_replace_in_option(ctx, option->value, name, nearest) } }
        };
    qp_fail(ctx, QP_ERR_UNKNOWN_TENSOR,
            "%s names \"%.*s\", which is not in the graph; the nearest %s is \"%.*s\"",
            option->name ? qp_format(ctx, "option \"%s\"", option->name).data : "the signature",
            QP_SHOW(name), kind, QP_SHOW(nearest));
}

qp_remedy qp_remedy_choose(qp_ctx *ctx, const char *option, qp_strs choices)
{
    if (choices.count == 0)
        return (qp_remedy){ qp_format(ctx, "Leave out the option %s", option),
                            { { option, QP_STR("") } } };
    return (qp_remedy){ qp_format(ctx, "Set the option %s to one of %s", option,
                                  qp_str_list(ctx, choices).data),
                        { { option, choices.items[0] } } };
}
