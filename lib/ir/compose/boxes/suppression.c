#include "lib/ir/compose/boxes/suppression.h"

#include "lib/ir/compose/axes.h"
#include "lib/ir/compose/constants.h"
#include "lib/ir/compose/formulas.h"

#include <float.h>

/* The operator also drops a box whose overlap equals its threshold, which must not pass 1. */
static qp_ir_value *choose(qp_ir *ir, qp_ir_value *sorted_boxes, qp_ir_value *ranks,
                           qp_suppression how)
{
    float overlap = fmaxf(nextafterf((float)how.overlap, 1), FLT_MIN);
    qp_ir_draft draft = { QP_IR_SUPPRESS, QP_IR_IN(sorted_boxes, ranks,
                                                   qp_ir_scalar(ir, QP_INT32, (double)how.most),
                                                   qp_ir_scalar(ir, QP_FLOAT32, overlap),
                                                   qp_ir_scalar(ir, QP_FLOAT32, 0)) };
    return qp_ir_add(ir, &draft);
}

/* The classes share these constants. */
typedef struct counters {
    qp_ir_value *ranks; /* of the sorted boxes, down to 1 */
    qp_ir_value *slots; /* of the result, up from 0 */
} counters;

static counters new_counters(qp_ir *ir, int64_t count, qp_suppression how)
{
    const int64_t most_boxes = 1 << 24; /* so that each rank is a float of its own */
    qp_ir_require(ir, count > 0 && count <= most_boxes, "it has no boxes, or more than 2^24");
    qp_ir_require(ir, how.most > 0 && how.most <= most_boxes && how.overlap >= 0,
                  "its count of boxes or its overlap is not valid");
    return (counters){ qp_ir_sequence(ir, QP_FLOAT32, (double)count, -1, (double)count),
                       qp_ir_sequence(ir, QP_INT32, 0, 1, (double)how.most) };
}

static qp_detections suppress(qp_ir *ir, qp_ir_value *boxes, qp_ir_value *scores, counters c,
                              qp_suppression how)
{
    int64_t count = (int64_t)scores->count;
    qp_ir_require(ir,
                  qp_ir_is_real(boxes) && qp_ir_is_real(scores) &&
                      qp_shapes_equal(&boxes->shape, QP_SHAPE(count, 4)),
                  "it does not have a score for each box of four numbers");
    qp_ir_value *sorted = qp_ir_top_k(ir, qp_ir_reshape(ir, scores, QP_SHAPE(count)), count);
    qp_ir_value *order = sorted->next_result, *places, *kept;
    if (how.overlap < 1) {
        places = choose(ir, qp_ir_gather(ir, boxes, order, 0, 0), c.ranks, how);
        kept = places->next_result;
    } else {
        places = qp_ir_with_number(ir, QP_IR_MINIMUM, c.slots, (double)count - 1);
        kept = qp_ir_scalar(ir, QP_INT32, (double)count);
    }
    qp_detections d = { qp_ir_gather(ir, order, places, 0, 0),
                        qp_ir_gather(ir, sorted, places, 0, 0),
                        qp_ir_binary(ir, QP_IR_LESS, c.slots, kept) };
    if (how.least_score > -FLT_MAX)
        d.is_valid =
            qp_ir_binary(ir, QP_IR_AND, d.is_valid,
                         qp_ir_with_number_first(ir, QP_IR_LESS, how.least_score, d.scores));
    return d;
}

qp_ir_values qp_ir_suppress(qp_ir *ir, qp_ir_value *boxes, qp_ir_value *scores, qp_suppression how,
                            bool gives_scores)
{
    qp_detections d =
        suppress(ir, boxes, scores, new_counters(ir, (int64_t)scores->count, how), how);
    qp_ir_values results = { 0 };
    qp_push(ir->ctx, &results, qp_ir_fill_invalid(ir, d.is_valid, d.indices, 0));
    if (gives_scores)
        qp_push(ir->ctx, &results, qp_ir_fill_invalid(ir, d.is_valid, d.scores, 0));
    qp_push(ir->ctx, &results, qp_ir_count_valid(ir, d.is_valid));
    return results;
}

qp_detections qp_ir_suppress_classes(qp_ir *ir, qp_ir_value *boxes, qp_ir_value *scores,
                                     qp_suppression how)
{
    const int64_t *d = boxes->shape.dims, classes = scores->shape.dims[0];
    qp_ir_require(ir, boxes->shape.rank == 3 && scores->count && (d[1] == 1 || d[1] == classes),
                  "its boxes do not fit its scores");
    counters c = new_counters(ir, scores->shape.dims[1], how);
    qp_ir_values indices = { 0 }, kept = { 0 }, validity = { 0 };
    for (int64_t i = 0; i < classes; i++) {
        qp_ir_value *own = qp_ir_slice_axis(ir, boxes, 1, i % d[1], 1, 1);
        own = qp_ir_remove_axes(ir, own, 1U << 1);
        qp_detections found = suppress(ir, own, qp_ir_slice_axis(ir, scores, 0, i, 1, 1), c, how);
        qp_push(ir->ctx, &indices, found.indices);
        qp_push(ir->ctx, &kept, found.scores);
        qp_push(ir->ctx, &validity, found.is_valid);
    }
    return (qp_detections){ qp_ir_concat(ir, indices, 0), qp_ir_concat(ir, kept, 0),
                            qp_ir_concat(ir, validity, 0) };
}

qp_ir_value *qp_ir_valid_first(qp_ir *ir, qp_ir_value *is_valid, int64_t count)
{
    return qp_ir_top_k(ir, qp_ir_cast(ir, is_valid, QP_INT32), count)->next_result;
}

qp_ir_value *qp_ir_fill_invalid(qp_ir *ir, qp_ir_value *is_valid, qp_ir_value *x, double fill)
{
    is_valid = x->shape.rank > 1 ? qp_ir_insert_axis(ir, is_valid, 1) : is_valid;
    return qp_ir_select(ir, is_valid, x, qp_ir_scalar(ir, x->dtype, fill));
}

qp_ir_value *qp_ir_count_valid(qp_ir *ir, qp_ir_value *is_valid)
{
    qp_ir_value *count = qp_ir_reduce(ir, QP_IR_SUM, qp_ir_cast(ir, is_valid, QP_INT32), 1U);
    return qp_ir_reshape(ir, count, &QP_SCALAR_SHAPE);
}

qp_ir_value *qp_ir_replace_empty_boxes(qp_ir *ir, qp_ir_value *boxes, qp_ir_value *ranks)
{
    const int64_t far = INT64_C(1) << 40;
    qp_ir_value *sides = qp_ir_slice_axis(ir, boxes, 1, 2, 2, 1);
    sides = qp_ir_binary(ir, QP_IR_SUB, sides, qp_ir_slice_axis(ir, boxes, 1, 0, 2, 1));
    qp_ir_value *area = qp_ir_slice_axis(ir, sides, 1, 0, 1, 1);
    area = qp_ir_binary(ir, QP_IR_MUL, area, qp_ir_slice_axis(ir, sides, 1, 1, 1, 1));
    qp_ir_value *others = qp_ir_insert_axis(ir, ranks, 1);
    others = qp_ir_binary(ir, QP_IR_MUL, others,
                          qp_ir_list(ir, QP_FLOAT32, (int64_t[]){ 0, 1, 0, 1 }, 4));
    others = qp_ir_binary(ir, QP_IR_ADD, others,
                          qp_ir_list(ir, QP_FLOAT32, (int64_t[]){ far, -1, 2 * far, 0 }, 4));
    return qp_ir_select(ir, qp_ir_with_number(ir, QP_IR_EQUAL, area, 0), others, boxes);
}
