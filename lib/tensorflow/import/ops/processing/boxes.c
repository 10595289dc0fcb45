/* What detectors do with boxes: suppress those that overlap, and crop the regions of the rest. */
#include "lib/ir/compose/boxes/crops.h"
#include "lib/ir/compose/boxes/suppression.h"
#include "lib/ir/compose/formulas.h"
#include "lib/tensorflow/import/ops/families.h"

#include <float.h>
#include <sys/param.h>

enum { GIVES_SCORES = 1 };

static double number_at(qp_translator *t, size_t slot)
{
    return qp_ir_read_number(t->ir, qp_in(t, slot));
}

static qp_ir_value *suppress(qp_translator *t)
{
    qp_ir *ir = t->ir;
    bool gives_scores = t->row->variant == GIVES_SCORES;
    qp_ir_require(ir, qp_attr_bool(t->node, "pad_to_max_output_size", false),
                  "the size of its result depends on the values of the inputs, since it does not "
                  "have pad_to_max_output_size");
    qp_ir_require(ir, !gives_scores || number_at(t, 5) == 0, QP_SOFT_SUPPRESSION);
    qp_suppression how = { qp_in_integer(t, 2), number_at(t, 3), number_at(t, 4) };
    qp_ir_values results = qp_ir_suppress(ir, qp_in(t, 0), qp_in(t, 1), how, gives_scores);
    QP_EACH (result, results)
        qp_give(t, *result);
    return NULL;
}

static qp_ir_value *take(qp_ir *ir, qp_ir_value *x, qp_ir_value *indices)
{
    return qp_ir_gather(ir, x, indices, 0, 0);
}

/* The results of CombinedNonMaxSuppression, in its order. */
enum { BOXES, SCORES, CLASSES, COUNT, RESULTS };

/* For one image, with its scores as [classes, boxes]. */
static void suppress_image(qp_translator *t, qp_ir_value *boxes, qp_ir_value *scores, int64_t total,
                           qp_ir_value **results)
{
    qp_ir *ir = t->ir;
    qp_suppression how = { MIN(MIN(qp_in_integer(t, 2), total), scores->shape.dims[1]),
                           number_at(t, 4), number_at(t, 5) };
    qp_detections all = qp_ir_suppress_classes(ir, boxes, scores, how);
    int64_t count = (int64_t)all.scores->count, kept = MIN(count, total);
    qp_ir_value *best = qp_ir_top_k(ir, all.scores, count)->next_result;
    best = take(ir, best, qp_ir_valid_first(ir, take(ir, all.is_valid, best), kept));
    qp_ir_value *is_valid = take(ir, all.is_valid, best), *index = take(ir, all.indices, best);
    qp_ir_value *classes = qp_ir_with_number(ir, QP_IR_FLOOR_DIV, best, (double)how.most);
    if (boxes->shape.dims[1] > 1) {
        index = qp_ir_with_number(ir, QP_IR_MUL, index, (double)boxes->shape.dims[1]);
        index = qp_ir_binary(ir, QP_IR_ADD, index, classes);
    }
    boxes = take(ir, qp_ir_reshape(ir, boxes, QP_SHAPE((int64_t)boxes->count / 4, 4)), index);
    if (qp_attr_bool(t->node, "clip_boxes", true))
        boxes =
            qp_ir_with_number(ir, QP_IR_MINIMUM, qp_ir_with_number(ir, QP_IR_MAXIMUM, boxes, 0), 1);

    qp_ir_value *lists[] = { boxes, take(ir, all.scores, best), classes };
    int32_t before[2] = { 0 }, after[2] = { (int32_t)(total - kept) };
    for (int i = 0; i < COUNT; i++)
        results[i] =
            qp_ir_pad(ir, qp_ir_fill_invalid(ir, is_valid, lists[i], 0), before, after, NULL);
    results[COUNT] = qp_ir_count_valid(ir, is_valid);
}

static qp_ir_value *entry(qp_ir *ir, qp_ir_value *batch, int64_t index)
{
    return qp_ir_remove_axes(ir, qp_ir_slice_axis(ir, batch, 0, index, 1, 1), 1U);
}

static qp_ir_value *suppress_classes(qp_translator *t)
{
    qp_ir *ir = t->ir;
    qp_ir_value *boxes = qp_in(t, 0), *scores = qp_in(t, 1);
    qp_ir_require(ir,
                  boxes->shape.rank == 4 && scores->shape.rank == 3 && scores->count &&
                      boxes->shape.dims[0] == scores->shape.dims[0],
                  "its boxes do not fit its scores");
    int64_t total = qp_saturate(qp_in_integer(t, 3));
    if (qp_attr_bool(t->node, "pad_per_class", false))
        total = MIN(total, qp_saturate(qp_in_integer(t, 2)) * scores->shape.dims[2]);
    qp_ir_values batches[RESULTS] = { 0 };
    for (int64_t image = 0; image < scores->shape.dims[0]; image++) {
        qp_ir_value *results[RESULTS], *own = entry(ir, boxes, image);
        suppress_image(t, own, qp_ir_move_to_end(ir, entry(ir, scores, image), 0), total, results);
        for (int i = 0; i < RESULTS; i++)
            qp_push(ir->ctx, &batches[i], results[i]);
    }
    for (int i = 0; i < RESULTS; i++) {
        qp_ir_value *y = qp_ir_stack(ir, batches[i], 0);
        qp_give(t, i == CLASSES ? qp_ir_cast(ir, y, QP_FLOAT32) : y);
    }
    return NULL;
}

/* tf.image.non_max_suppression_padded is a function and no op. These are its operands. */
enum { MOST = 2, OVERLAP, LEAST_SCORE, IS_SORTED, IS_CANONICAL };

/* The first box alone says whether all boxes have their larger coordinates first. A box that is
 * still upside down after that overlaps nothing, as one with no area does. */
static qp_ir_value *upright_boxes(qp_translator *t, qp_ir_value *boxes, qp_ir_value *first,
                                  qp_ir_value *first_passes)
{
    qp_ir *ir = t->ir;
    qp_ir_value *low = qp_ir_slice_axis(ir, boxes, 1, 0, 2, 1);
    qp_ir_value *high = qp_ir_slice_axis(ir, boxes, 1, 2, 2, 1);
    if (number_at(t, IS_CANONICAL) == 0) {
        qp_ir_value *swaps = qp_ir_slice_axis(ir, first, 0, 2, 2, 1);
        swaps = qp_ir_binary(ir, QP_IR_LESS, swaps, qp_ir_slice_axis(ir, first, 0, 0, 2, 1));
        swaps = qp_ir_binary(ir, QP_IR_AND, swaps, first_passes);
        qp_ir_value *lower = qp_ir_select(ir, swaps, high, low);
        high = qp_ir_select(ir, swaps, low, high);
        low = lower;
    }
    qp_ir_value *corners[] = { low, qp_ir_binary(ir, QP_IR_MAXIMUM, low, high) };
    return qp_ir_concat(ir, (qp_ir_values){ corners, 2, 2 }, 1);
}

static qp_ir_value *passes(qp_translator *t, qp_ir_value *scores)
{
    double least = number_at(t, LEAST_SCORE);
    return least > -FLT_MAX
               ? qp_ir_with_number_first(t->ir, QP_IR_LESS, least, scores)
               : qp_ir_broadcast(t->ir, qp_ir_scalar(t->ir, QP_BOOL, 1), &scores->shape);
}

/* An overlap that equals the threshold suppresses too. A box with no positive coordinate is left
 * out of the result, though it suppresses others; there is room for as many of those as the result
 * has places. */
static qp_ir_value *suppress_padded(qp_translator *t)
{
    qp_ir *ir = t->ir;
    qp_ir_value *boxes = qp_in(t, 0), *scores = qp_in(t, 1);
    qp_ir_require(ir, scores->count && scores->shape.rank && boxes->count == 4 * scores->count,
                  "its boxes do not fit its scores");
    qp_shape batch = scores->shape;
    int64_t count = batch.dims[--batch.rank], images = (int64_t)scores->count / count;
    int64_t most = qp_saturate(qp_in_integer(t, MOST));
    boxes = qp_ir_reshape(ir, boxes, QP_SHAPE(images, count, 4));
    scores = qp_ir_reshape(ir, scores, QP_SHAPE(images, count));
    qp_ir_value *first = entry(ir, entry(ir, boxes, 0), 0);
    qp_ir_value *first_passes = passes(t, entry(ir, entry(ir, scores, 0), 0));
    qp_suppression how = { MAX(most, MIN(2 * most, count)),
                           nextafterf((float)number_at(t, OVERLAP), -1),
                           number_at(t, LEAST_SCORE) };
    if (number_at(t, IS_SORTED) != 0) {
        scores = qp_ir_cast(ir, passes(t, scores), QP_FLOAT32); /* equal ones keep their order */
        how.least_score = 0.5;
    }
    qp_ir_values indices = { 0 }, counts = { 0 };
    for (int64_t image = 0; image < images; image++) {
        qp_ir_value *own = entry(ir, boxes, image);
        qp_detections d = qp_ir_suppress_classes(
            ir, qp_ir_insert_axis(ir, upright_boxes(t, own, first, first_passes), 1),
            qp_ir_slice_axis(ir, scores, 0, image, 1, 1), how);
        qp_ir_value *reach = qp_ir_reduce(ir, QP_IR_REDUCE_MAX, take(ir, own, d.indices), 1U << 1);
        reach = qp_ir_remove_axes(ir, reach, 1U << 1);
        qp_ir_value *is_valid = qp_ir_binary(ir, QP_IR_AND, d.is_valid,
                                             qp_ir_with_number_first(ir, QP_IR_LESS, 0, reach));
        qp_ir_value *best = qp_ir_valid_first(ir, is_valid, most);
        is_valid = take(ir, is_valid, best);
        qp_push(ir->ctx, &indices, qp_ir_fill_invalid(ir, is_valid, take(ir, d.indices, best), 0));
        qp_push(ir->ctx, &counts, qp_ir_count_valid(ir, is_valid));
    }
    qp_give(t, qp_ir_stack(ir, indices, 0));
    qp_give(t, qp_ir_reshape(ir, qp_ir_stack(ir, counts, 0), &batch));
    return NULL;
}

/* The first and the last sample lie on the box's edges, where 1 is the centre of the last pixel.
 * The arithmetic is in TensorFlow's order, since a rounding decides whether an edge is inside. */
static qp_ir_value *places_along(qp_ir *ir, qp_ir_value *boxes, int side, double last,
                                 int64_t count)
{
    qp_ir_value *low = qp_ir_slice_axis(ir, boxes, 1, side, 1, 1);
    qp_ir_value *high = qp_ir_slice_axis(ir, boxes, 1, side + 2, 1, 1);
    if (count == 1)
        return qp_ir_with_number(ir, QP_IR_MUL, qp_ir_binary(ir, QP_IR_ADD, low, high), last / 2);
    qp_ir_value *step =
        qp_ir_with_number(ir, QP_IR_MUL, qp_ir_binary(ir, QP_IR_SUB, high, low), last);
    step = qp_ir_with_number(ir, QP_IR_DIV, step, (double)count - 1);
    step = qp_ir_binary(ir, QP_IR_MUL, step, qp_ir_sequence(ir, QP_FLOAT32, 0, 1, (double)count));
    return qp_ir_binary(ir, QP_IR_ADD, step, qp_ir_with_number(ir, QP_IR_MUL, low, last));
}

static qp_ir_value *crop(qp_translator *t)
{
    qp_ir_value *x = qp_in(t, 0), *boxes = qp_in(t, 1);
    qp_shape sizes = qp_in_list(t, 3);
    qp_ir_require(t->ir,
                  x->shape.rank == 4 && boxes->shape.rank == 2 && qp_ir_channels(boxes) == 4 &&
                      sizes.rank == 2,
                  "its images, boxes or sizes have the wrong shape");
    qp_crops crops = { qp_in(t, 2),
                       .is_nearest = qp_str_is(qp_attr_string(t->node, "method"), "nearest"),
                       .outside = qp_attr_float(t->node, "extrapolation_value", 0) };
    for (int side = 0; side < 2; side++)
        crops.places[side] =
            places_along(t->ir, boxes, side, (double)x->shape.dims[side + 1] - 1, sizes.dims[side]);
    return qp_ir_crop(t->ir, x, crops);
}

const qp_translation qp_box_translations[] = {
    { "NonMaxSuppressionV4", suppress, 0, 0 },
    { "NonMaxSuppressionV5", suppress, 0, GIVES_SCORES },
    { "CombinedNonMaxSuppression", suppress_classes, 0, 0 },
    { "non_max_suppression_padded_v2", suppress_padded, 0, 0 },
    { "CropAndResize", crop, 0, 0 },
    { 0 },
};
