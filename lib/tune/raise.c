#include "lib/tune/raise.h"

#include "lib/options/precision.h"
#include "lib/quantize/lstm.h"
#include "lib/quantize/precisions.h"

typedef struct rule_writer {
    const qp_recipe *recipe;
    const char *format;
    qp_buffer text;
    qp_map globs; /* those that were met, as a set */
} rule_writer;

static void append(qp_ctx *ctx, qp_buffer *text, qp_str rule)
{
    qp_buffer_add(ctx, text, text->count && rule.size ? QP_STR(",") : QP_STR(""));
    qp_buffer_add(ctx, text, rule);
}

static void add_own_rule(rule_writer *r, const qp_ir_op *op)
{
    qp_ctx *ctx = r->recipe->ir->ctx;
    qp_str glob = qp_glob_for_name(ctx, qp_ir_name(op));
    void **slot = qp_map_slot(ctx, &r->globs, glob);
    if (*slot || !r->recipe->ops[op->id].bits)
        return;
    *slot = r;
    append(ctx, &r->text, qp_concat(ctx, glob, QP_STR(":"), qp_str_of(r->format)));
}

/* A fused LSTM has 16 bits inside, which its ops would lose if only some of them were raised. */
static void add_rule(rule_writer *r, const qp_ir_op *op)
{
    const qp_fused_lstm *lstm = r->recipe->ops[op->id].lstm;
    qp_ir_readers body = lstm ? qp_ir_body_of(r->recipe->ir, lstm->repeat) : (qp_ir_readers){ 0 };
    add_own_rule(r, op);
    QP_EACH (other, body)
        add_own_rule(r, *other);
}

/* An op that only moves codes takes the width of its operand, so the search goes on behind it.
 * Between floats it needs a rule too, since an earlier "*:w8a16" would keep it in integers. */
static void add_readers(rule_writer *r, qp_ir_values pending)
{
    const qp_ir *ir = r->recipe->ir;
    bool is_float = strcmp(r->format, "float") == 0;
    bool *is_seen = qp_new_array(ir->ctx, bool, ir->values.count);
    while (pending.count) {
        const qp_ir_value *value = qp_pop(pending);
        QP_EACH (reader, r->recipe->readers[value->id]) {
            qp_ir_value *result = (*reader)->out;
            bool moves = qp_takes_operands_bits(r->recipe, *reader);
            if (!moves || is_float)
                add_rule(r, *reader);
            if (moves && qp_ir_is_real(result) && !is_seen[result->id])
                qp_push(ir->ctx, &pending, result);
            is_seen[result->id] = true;
        }
    }
    qp_release(ir->ctx, is_seen, ir->values.count);
}

qp_str qp_raise_precision(const qp_recipe *recipe, qp_str precision, qp_harms tensors,
                          const char *format)
{
    qp_ctx *ctx = recipe->ir->ctx;
    rule_writer r = { .recipe = recipe, .format = format };
    qp_ir_values values = { 0 };
    QP_EACH (tensor, tensors)
        QP_EACH (value, tensor->values) {
            if ((*value)->producer)
                add_rule(&r, (*value)->producer);
            qp_push(ctx, &values, *value);
        }
    add_readers(&r, values);

    /* The last rule wins, so an earlier one for the same op says nothing. */
    qp_buffer text = { 0 };
    for (qp_str rule; qp_str_split(&precision, ',', &rule);) {
        const char *colon = rule.size ? memrchr(rule.data, ':', rule.size) : NULL;
        if (colon && !qp_map_get(&r.globs, qp_str_head(rule, (size_t)(colon - rule.data))))
            append(ctx, &text, rule);
    }
    append(ctx, &text, qp_buffer_str(&r.text));
    return qp_buffer_str(&text);
}

qp_str qp_raise_all(qp_ctx *ctx, qp_str precision, const char *format)
{
    qp_buffer text = { 0 };
    append(ctx, &text, qp_format(ctx, "*:%s", format));
    for (qp_str rule; qp_str_split(&precision, ',', &rule);)
        if (qp_str_ends(qp_str_trim(rule), QP_STR("float")) &&
            (strcmp(format, "float") != 0 || qp_names_end(qp_str_trim(rule))))
            append(ctx, &text, rule);
    return qp_buffer_str(&text);
}

qp_str qp_raise_ends(qp_ctx *ctx, qp_str precision, qp_harms ends)
{
    qp_buffer text = { 0 };
    append(ctx, &text, precision);
    QP_EACH (end, ends)
        append(ctx, &text,
               qp_concat(ctx, QP_END_MARK, qp_glob_for_name(ctx, end->node), QP_STR(":float")));
    return qp_buffer_str(&text);
}
