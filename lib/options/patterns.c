#include "lib/options/patterns.h"

#include "lib/options/layer_names.h"
#include "lib/options/precision.h"

enum { MOST_SUGGESTIONS = 16, MOST_COMPARED = 100000 };

/* Consecutive parts of a node's name, such as "conv/Relu" in "model/conv/Relu/y". */
typedef struct span {
    qp_str name, text;
    size_t cost;
} span;

qp_str qp_replace_in_option(qp_ctx *ctx, qp_str value, qp_str part, qp_str replacement)
{
    size_t start = (size_t)(part.data - value.data);
    return qp_concat(ctx, qp_str_head(value, start), replacement,
                     qp_str_from(value, start + part.size));
}

static qp_str without_outer_wildcards(qp_str pattern)
{
    while (pattern.size && (pattern.data[0] == '*' || pattern.data[0] == '/'))
        pattern = qp_str_from(pattern, 1);
    while (qp_str_ends(pattern, QP_STR("*")) || qp_str_ends(pattern, QP_STR("/")))
        pattern.size--;
    return pattern;
}

static size_t count_slashes(qp_str text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += text.data[i] == '/';
    return count;
}

/* Keras exports the layer "conv" under the scope "conv_1", so a counter costs half an edit. */
static size_t cost_of(qp_str wanted, qp_str text)
{
    qp_str stem = qp_without_counter(text);
    size_t whole = 2 * qp_str_distance(wanted, text);
    size_t uncounted = stem.size < text.size ? 2 * qp_str_distance(wanted, stem) + 1 : whole;
    return uncounted < whole ? uncounted : whole;
}

/* The start of `text`, up to the end of the part that follows this many slashes. */
static qp_str first_parts(qp_str text, size_t slashes)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] == '/' && slashes-- == 0)
            return qp_str_head(text, i);
    return text;
}

static span find_nearest(qp_ctx *ctx, qp_str pattern, qp_strs names)
{
    qp_str wanted = without_outer_wildcards(pattern), previous = { 0 };
    size_t slashes = count_slashes(wanted), compared = 0;
    span nearest = { .cost = SIZE_MAX };
    for (size_t i = 0; i < names.count && compared < MOST_COMPARED; i++) {
        qp_str name = names.items[i], rest = name, part;
        do {
            qp_str text = first_parts(rest, slashes);
            qp_spend(ctx, name.size);
            /* Neighbours share most of their scopes, which need comparing only once. */
            size_t end = name.size - rest.size + text.size;
            if (end < name.size && qp_str_starts(previous, qp_str_head(name, end + 1)))
                continue;
            size_t cost = cost_of(wanted, text);
            compared++;
            if (cost < nearest.cost)
                nearest = (span){ name, text, cost };
        } while (compared < MOST_COMPARED && qp_str_split(&rest, '/', &part) && rest.size);
        previous = name;
        qp_poll(ctx);
    }
    return nearest;
}

static qp_str nearest_pattern(qp_ctx *ctx, qp_str pattern, qp_strs names, bool is_scope)
{
    span found = find_nearest(ctx, pattern, names);
    size_t start = (size_t)(found.text.data - found.name.data), end = start + found.text.size;
    if (is_scope)
        return qp_str_head(found.name, end);
    return qp_concat(ctx, start ? QP_STR("*/") : QP_STR(""), found.text,
                     end < found.name.size ? QP_STR("/*") : QP_STR(""));
}

typedef struct checker {
    qp_ctx *ctx;
    qp_strs names;
    size_t suggestions;
} checker;

static void check(checker *c, const char *option, qp_str value, qp_str pattern)
{
    qp_ctx *ctx = c->ctx;
    bool is_scope = strcmp(option, "scope") == 0;
    if (pattern.size == 0)
        return;
    qp_poll(ctx);
    QP_EACH (name, c->names)
        if (is_scope ? qp_is_in_scope(*name, pattern) : qp_glob(ctx, pattern, *name))
            return;
    qp_str detail =
        qp_format(ctx, "%s=%.*s matches no op of the model, so %s", option, QP_SHOW(pattern),
                  is_scope ? "nothing is quantized" : "it has no effect");
    qp_remedy remedy = { 0 };
    if (c->names.count && c->suggestions++ < MOST_SUGGESTIONS) {
        qp_str nearest = nearest_pattern(ctx, pattern, c->names, is_scope);
        detail =
            qp_format(ctx, "%s; the nearest that matches is %.*s", detail.data, QP_SHOW(nearest));
        remedy = (qp_remedy){ qp_format(ctx, "Use %.*s in its place", QP_SHOW(nearest)),
                              { { option, qp_replace_in_option(ctx, value, pattern, nearest) } } };
    }
    qp_warn_with_remedy(ctx, "unmatched_pattern", detail, remedy);
}

void qp_warn_of_unmatched_patterns(qp_ctx *ctx, const qp_options *options, qp_strs names)
{
    checker c = { ctx, names, 0 };
    check(&c, "scope", options->scope, options->scope);
    qp_str rest = options->exclude;
    for (qp_str glob; qp_str_split(&rest, ',', &glob);)
        check(&c, "exclude", options->exclude, qp_str_trim(glob));
    /* The other modes ignore `precision`, and say so. */
    if (options->mode != QP_MODE_TRAINING && options->mode != QP_MODE_EVAL &&
        options->mode != QP_MODE_TFLITE)
        return;
    qp_precision_rules rules = qp_precision_parse(ctx, options->precision);
    QP_EACH (rule, rules)
        if (!qp_names_end(rule->glob))
            check(&c, "precision", options->precision, rule->glob);
}
