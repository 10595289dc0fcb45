#include "lib/run/ranges.h"

#include "lib/formats/ranges_file.h"

qp_ranges qp_ranges_read(qp_ctx *ctx, const qp_graph *graph, qp_str json)
{
    qp_ranges ranges = { .given = json.data != NULL };
    qp_named_ranges records =
        ranges.given ? qp_ranges_file_read(ctx, json) : (qp_named_ranges){ 0 };
    QP_EACH (record, records) {
        const qp_binding *input =
            qp_graph_find_binding(ctx, graph, graph->signature.inputs, record->name);
        qp_str name = input ? input->tensor : record->name;
        if (qp_str_ends(name, QP_STR(":0")))
            name.size -= 2;
        qp_range *range = qp_new(ctx, qp_range);
        *range = (qp_range){ .name = qp_concat(ctx, name), .bounds = record->bounds };
        void **slot = qp_map_slot(ctx, &ranges.by_name, range->name);
        if (*slot)
            qp_fail(ctx, QP_ERR_INVALID_RANGES,
                    "the range of \"%.*s\" is given twice, under one name or two", QP_SHOW(name));
        *slot = range;
        qp_push(ctx, &ranges.all, range);
    }
    return ranges;
}
