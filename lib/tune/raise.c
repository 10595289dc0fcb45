#include "lib/tune/raise.h"

#include "lib/tflite/quantize/precisions.h"

typedef struct rules {
    qp_ctx *ctx;
    qp_buffer text;
    qp_map named;
    const char *format;
} rules;

/* A glob has no escapes, so `?` stands for a character that means something in the option. */
static void add_rule(rules *r, const qp_ir_op *op)
{
    qp_str name = qp_ir_name(op);
    void **slot = qp_map_slot(r->ctx, &r->named, name);
    if (*slot)
        return;
    *slot = r;
    qp_buffer_add(r->ctx, &r->text, r->text.count ? QP_STR(",") : QP_STR(""));
    for (size_t i = 0; i < name.size; i++) {
        unsigned char c = (unsigned char)name.data[i];
        qp_push(r->ctx, &r->text, c == ',' || c == '*' || c <= ' ' || c > '~' ? '?' : (char)c);
    }
    qp_buffer_add(r->ctx, &r->text, qp_format(r->ctx, ":%s", r->format));
}

qp_str qp_raise_precision(const qp_recipe *recipe, qp_str precision, const qp_harm *tensor,
                          const char *format)
{
    rules r = { recipe->ir->ctx, .format = format };
    /* The last rule wins, so one that the option has already is left out where it stands. */
    rules fresh = r;
    bool *is_seen = qp_new_array(r.ctx, bool, recipe->ir->values.count);
    qp_ir_values pending = { 0 };
    QP_EACH (value, tensor->values) {
        if ((*value)->producer)
            add_rule(&fresh, (*value)->producer);
        qp_push(r.ctx, &pending, *value);
    }
    while (pending.count) {
        const qp_ir_value *value = qp_pop(pending);
        QP_EACH (reader, recipe->readers[value->id]) {
            qp_ir_value *result = (*reader)->out;
            if (!qp_follows_operands(*reader))
                add_rule(&fresh, *reader);
            else if (qp_ir_is_real(result) && !is_seen[result->id])
                qp_push(r.ctx, &pending, result);
            is_seen[result->id] = true;
        }
    }
    qp_release(r.ctx, is_seen, recipe->ir->values.count);

    qp_map added = { 0 };
    qp_str rest = qp_buffer_str(&fresh.text), rule;
    while (qp_str_split(&rest, ',', &rule))
        *qp_map_slot(r.ctx, &added, rule) = &added;
    for (rest = precision; qp_str_split(&rest, ',', &rule);)
        if (rule.size && !qp_map_get(&added, rule))
            qp_buffer_add(r.ctx, &r.text, qp_concat(r.ctx, rule, QP_STR(",")));
    qp_buffer_add(r.ctx, &r.text, qp_buffer_str(&fresh.text));
    r.text.count -= r.text.count && !fresh.text.count;
    return qp_buffer_str(&r.text);
}
