#include "lib/tensorflow/rewrite/analyze/frozen/measured_ranges.h"

#include <math.h>

/* The converter cannot take a range of no width. Such a tensor gets a small one, with which the
 * layers around it do not overflow. */
#define NO_WIDTH 1e-6f
#define DEAD_WIDTH 1e-3f

static bool needs_range(const qp_quantizer *quantizer)
{
    return quantizer->range == QP_RANGE_AVERAGE && !quantizer->is_existing;
}

bool qp_lacks_range(const qp_quantizer *quantizer, const qp_ranges *ranges)
{
    return needs_range(quantizer) && !qp_map_get(&ranges->by_name, quantizer->tensor_name);
}

static void refuse_missing(qp_ctx *ctx, const qp_plan *plan, const qp_ranges *ranges)
{
    qp_strs missing = { 0 }, unknown = { 0 };
    QP_EACH (each, plan->quantizers) {
        const qp_quantizer *quantizer = *each;
        if (!qp_lacks_range(quantizer, ranges))
            continue;
        qp_push(ctx, &missing, quantizer->tensor_name);
        qp_push(ctx, &ctx->culprits,
                (qp_culprit){ quantizer->tensor_name, quantizer->tensor.node->op_name });
    }
    if (!missing.count)
        return;
    QP_EACH (range, ranges->all)
        if (!(*range)->in_graph)
            qp_push(ctx, &unknown, (*range)->name);
    ctx->remedy = (qp_remedy){ QP_STR("Get a model that measures the ranges"),
                               { { "mode", QP_STR("observe") } } };
    qp_fail(ctx, QP_ERR_MISSING_RANGES,
            "%s: rewrite the model with mode=observe and the same options, run the result on "
            "sample data, and send the least and greatest value of each of its quantd/names. "
            "Missing: %s%s%s",
            ranges->given ? "some tensors have no range" : "mode=convert needs ranges",
            qp_str_list(ctx, missing).data, unknown.count ? ". Not in the model: " : "",
            unknown.count ? qp_str_list(ctx, unknown).data : "");
}

/* A trained graph has every range but those of the inputs, unless it was trained under
 * rules=contrib or with `exclude`. A layer that has no range stays in float, with its weights. */
static void drop_unmeasured(qp_ctx *ctx, const qp_index *index, qp_plan *plan,
                            const qp_ranges *ranges)
{
    bool *left_out = qp_new_array(ctx, bool, index->order.count);
    QP_EACH (each, plan->quantizers) {
        const qp_node *node = (*each)->match ? (*each)->match->layer : (*each)->tensor.node;
        if (!qp_lacks_range(*each, ranges) || (*each)->role == QP_ON_INPUT || left_out[node->id])
            continue;
        left_out[node->id] = true;
        qp_plan_skip_float(ctx, plan, node, "no_range",
                           QP_STR("neither training nor the ranges that were sent gave it a range: "
                                  "measure one with mode=observe"));
        if ((*each)->match) {
            qp_skip *skip = &plan->skipped.items[plan->skipped.count - 1];
            skip->name = (*each)->match->name;
            skip->after = (*each)->match->after;
        }
    }
    QP_KEEP_IF(each, plan->quantizers,
               (*each)->is_existing || !(((*each)->match && left_out[(*each)->match->layer->id]) ||
                                         qp_lacks_range(*each, ranges)));
    QP_KEEP_IF(match, plan->matches, !left_out[(*match)->layer->id]);
}

static void take_range(qp_quantizer *quantizer, qp_range *range)
{
    range->used = true;
    quantizer->low = fminf(range->bounds.low, 0);
    quantizer->high = fmaxf(range->bounds.high, 0);
    QP_EACH (covered, quantizer->covers) {
        quantizer->low = fminf(quantizer->low, (*covered)->low);
        quantizer->high = fmaxf(quantizer->high, (*covered)->high);
    }
}

/* Returns whether the tensor was zero in every sample. */
static bool fix_range(qp_quantizer *quantizer)
{
    bool is_dead = quantizer->high - quantizer->low < NO_WIDTH;
    if (is_dead) {
        quantizer->low = 0;
        quantizer->high = DEAD_WIDTH;
    }
    if (quantizer->symmetric) {
        /* Unless the range is narrow, there is one more step below zero than above. */
        float half = (float)(1 << (quantizer->bits - 1));
        float ratio = quantizer->narrow ? 1 : (half - 1) / half;
        quantizer->high = fmaxf(quantizer->high, -quantizer->low * ratio);
        quantizer->low = -quantizer->high / ratio;
    }
    quantizer->range = QP_RANGE_FIXED;
    return is_dead;
}

static void give_inputs_ranges(qp_ctx *ctx, qp_plan *plan)
{
    qp_map by_tensor = { 0 };
    QP_EACH (each, plan->quantizers)
        if ((*each)->role == QP_ON_INPUT && (*each)->range == QP_RANGE_FIXED)
            *qp_map_slot(ctx, &by_tensor, (*each)->tensor_name) = *each;
    QP_EACH (input, plan->inputs) {
        const qp_quantizer *quantizer = qp_map_get(&by_tensor, qp_tensor_name(ctx, input->tensor));
        if (!quantizer)
            continue;
        input->has_range = true;
        input->low = quantizer->low;
        input->high = quantizer->high;
    }
}

void qp_analyze_ranges(qp_ctx *ctx, const qp_index *index, qp_plan *plan, const qp_ranges *ranges,
                       bool has_training_layers)
{
    size_t known = 0;
    QP_EACH (range, ranges->all)
        known += (*range)->in_graph;
    bool may_differ = has_training_layers && known > plan->inputs.count;
    bool is_trained = false, gives_inner_range = false, any_needed = false;
    QP_EACH (each, plan->quantizers) {
        is_trained |= (*each)->is_existing && (*each)->role != QP_ON_WEIGHTS;
        gives_inner_range |=
            needs_range(*each) && (*each)->role != QP_ON_INPUT && !qp_lacks_range(*each, ranges);
        any_needed |= needs_range(*each);
    }
    if ((is_trained && !gives_inner_range) || may_differ)
        drop_unmeasured(ctx, index, plan, ranges);
    refuse_missing(ctx, plan, ranges);

    qp_strs dead = { 0 };
    QP_EACH (each, plan->quantizers)
        if (needs_range(*each))
            take_range(*each, qp_map_get(&ranges->by_name, (*each)->tensor_name));
    QP_EACH (each, plan->quantizers)
        if (needs_range(*each) && fix_range(*each))
            qp_push(ctx, &dead, (*each)->tensor_name);
    /* An unused range is only a warning, since `exclude` leaves some over. An unknown name is an
     * error unless no range is needed, as when a converted model is converted again. */
    qp_ranges_check_unused(ctx, ranges, any_needed && !may_differ,
                           "no quantizer needs the range of");
    if (dead.count)
        qp_warn(ctx, "dead_tensors",
                qp_format(ctx,
                          "the samples left these at zero, so their ranges are a guess: %s. Check "
                          "that the samples are typical, and prepared as in training",
                          qp_str_list(ctx, dead).data));
    give_inputs_ranges(ctx, plan);
}
