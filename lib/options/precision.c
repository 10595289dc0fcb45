#include "lib/options/precision.h"

static const struct {
    const char *name;
    qp_precision precision;
} formats[] = {
    { "w4a8", { 4, 8 } },
    { "w8a8", { 8, 8 } },
    { "w8a16", { 8, 16 } },
    { "float", { 0, 0 } },
};

static bool parse_rule(qp_str text, qp_precision_rule *rule)
{
    const char *colon = memrchr(text.data, ':', text.size);
    if (!colon)
        return false;
    size_t length = (size_t)(colon - text.data);
    qp_str format = qp_str_trim(qp_str_from(text, length + 1));
    for (size_t i = 0; i < QP_LENGTH(formats); i++)
        if (qp_str_is(format, formats[i].name)) {
            *rule =
                (qp_precision_rule){ qp_str_trim(qp_str_head(text, length)), formats[i].precision };
            return rule->glob.size && !(qp_names_end(rule->glob) && rule->precision.weight_bits);
        }
    return false;
}

qp_code qp_precision_check(qp_str option, qp_error *error)
{
    qp_precision_rule rule;
    for (qp_str text; qp_str_split(&option, ',', &text);)
        if (qp_str_trim(text).size && !parse_rule(text, &rule))
            return qp_error_set(error, QP_ERR_INVALID_OPTION,
                                "each part of the option \"precision\" must be GLOB:FORMAT, with "
                                "the format w4a8, w8a8, w8a16 or float, or else @KEY:float for an "
                                "input or output, not \"%.*s\"",
                                QP_SHOW(text));
    return QP_OK;
}

qp_precision_rules qp_precision_parse(qp_ctx *ctx, qp_str option)
{
    qp_precision_rules rules = { 0 };
    qp_precision_rule rule;
    for (qp_str text; qp_str_split(&option, ',', &text);)
        if (text.size && parse_rule(text, &rule))
            qp_push(ctx, &rules, rule);
    return rules;
}

const qp_precision_rule *qp_precision_find(qp_ctx *ctx, qp_precision_rules rules, qp_strs names)
{
    for (size_t i = rules.count; i-- > 0;)
        if (QP_ANY(name, names, qp_glob(ctx, rules.items[i].glob, *name)))
            return &rules.items[i];
    return NULL;
}

bool qp_precision_has_float_end(qp_ctx *ctx, qp_precision_rules rules, qp_str key)
{
    return QP_ANY(rule, rules,
                  qp_names_end(rule->glob) && qp_glob(ctx, qp_str_from(rule->glob, 1), key));
}

qp_str qp_glob_for_name(qp_ctx *ctx, qp_str name)
{
    qp_str glob = qp_concat(ctx, name);
    for (char *c = (char *)glob.data; c < glob.data + glob.size; c++)
        *c = (char)(*c == ',' || *c == '*' || *c <= ' ' || *c > '~' ? '?' : *c);
    return glob;
}
