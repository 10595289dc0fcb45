#include "lib/source/ranges.h"

qp_range *qp_ranges_add(qp_ctx *ctx, qp_ranges *ranges, qp_str name, qp_interval bounds)
{
    qp_range *range = qp_clone(ctx, (qp_range){ .name = qp_concat(ctx, name), .bounds = bounds });
    void **slot = qp_map_slot(ctx, &ranges->by_name, range->name);
    if (*slot)
        qp_fail(ctx, QP_ERR_INVALID_RANGES,
                "the range of \"%.*s\" is given twice, under one name or two", QP_SHOW(name));
    qp_push(ctx, &ranges->all, range);
    return *slot = range;
}

void qp_ranges_give(const qp_ranges *ranges, qp_str name, qp_ir_value *value)
{
    qp_range *range = qp_map_get(&ranges->by_name, name);
    if (!range)
        return;
    range->used = true;
    value->given_range = qp_interval_union(value->given_range, range->bounds);
}

void qp_ranges_check_unused(qp_ctx *ctx, const qp_ranges *ranges, bool must_be_known,
                            const char *warning)
{
    qp_strs unknown = { 0 }, unused = { 0 };
    QP_EACH (range, ranges->all) {
        qp_strs *list = must_be_known && !(*range)->in_graph ? &unknown : &unused;
        if (!(*range)->used)
            qp_push(ctx, list, (*range)->name);
    }
    if (unknown.count)
        qp_fail(ctx, QP_ERR_INVALID_RANGES,
                "the ranges name tensors that the model does not have: %s. Use the names in "
                "quantd/names, observed on this model",
                qp_str_list(ctx, unknown).data);
    if (unused.count)
        qp_warn(ctx, "unused_ranges",
                qp_format(ctx, "%s %s", warning, qp_str_list(ctx, unused).data));
}
