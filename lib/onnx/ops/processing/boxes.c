/* What detectors do with boxes: suppress those that overlap, and pool the regions of the rest. */
#include "lib/onnx/ops/families.h"

#include "lib/ir/compose/axes.h"
#include "lib/ir/compose/boxes/crops.h"
#include "lib/ir/compose/boxes/suppression.h"
#include "lib/ir/compose/constants.h"
#include "lib/ir/compose/parts.h"
#include "lib/ir/compose/windows.h"
#include "lib/onnx/translate.h"

static qp_ir_value *corners_of(qp_ir *ir, qp_ir_value *boxes)
{
    qp_ir_value *centres = qp_ir_slice_axis(ir, boxes, 2, 0, 2, 1);
    qp_ir_value *reach =
        qp_ir_with_number(ir, QP_IR_MUL, qp_ir_slice_axis(ir, boxes, 2, 2, 2, 1), 0.5);
    qp_ir_value *corners[] = { qp_ir_binary(ir, QP_IR_SUB, centres, reach),
                               qp_ir_binary(ir, QP_IR_ADD, centres, reach) };
    return qp_ir_concat(ir, (qp_ir_values){ corners, 2, 2 }, 2);
}

/* A node that reads the result would take its padding for boxes. */
static void require_unread(qp_onnx_call *c)
{
    const qp_onnx_translator *t = c->scope->translator;
    bool is_read = c->scope->depth > 0;
    QP_EACH (node, t->nodes) {
        qp_spend(c->ir->ctx, (*node)->reads.count);
        QP_EACH (result, c->node->outputs)
            is_read |= QP_ANY(name, (*node)->reads, qp_str_equal(*name, *result));
    }
    qp_ir_require(
        c->ir, !is_read,
        "the size of its result depends on the values of the inputs, and other nodes read "
        "it. Only as an output can it be padded");
}

/* Rows of an image, a class and a box, padded with rows of -1. */
static qp_view suppress(qp_onnx_call *c)
{
    qp_ir *ir = c->ir;
    require_unread(c);
    qp_ir_value *boxes = qp_view_value(ir, qp_onnx_in_with_rank(c, 0, 3, 3));
    qp_ir_value *scores = qp_view_value(ir, qp_onnx_in_with_rank(c, 1, 3, 3));
    const int64_t *d = scores->shape.dims;
    boxes = qp_onnx_int(c, "center_point_box", 0) ? corners_of(ir, boxes) : boxes;
    qp_suppression how = { (int64_t)fmax(fmin(qp_onnx_number(c, 2), (double)d[2]), 0),
                           qp_onnx_has(c, 3) ? qp_onnx_number(c, 3) : 0,
                           qp_onnx_has(c, 4) ? qp_onnx_number(c, 4) : -INFINITY };
    qp_ir_values images = qp_ir_unstack(ir, boxes, 0, d[0]), indices = { 0 }, validity = { 0 };
    qp_ir_values classes = qp_ir_unstack(ir, scores, 0, d[0]);
    for (size_t i = 0; i < images.count; i++) {
        qp_detections found = qp_ir_suppress_classes(ir, qp_ir_insert_axis(ir, images.items[i], 1),
                                                     classes.items[i], how);
        qp_push(ir->ctx, &indices, found.indices);
        qp_push(ir->ctx, &validity, found.is_valid);
    }
    qp_ir_value *is_valid = qp_ir_concat(ir, validity, 0);
    qp_ir_value *order = qp_ir_valid_first(ir, is_valid, (int64_t)is_valid->count);
    qp_ir_value *list = qp_ir_with_number(ir, QP_IR_FLOOR_DIV, order, (double)how.most);
    qp_ir_value *columns[] = { qp_ir_with_number(ir, QP_IR_FLOOR_DIV, list, (double)d[1]),
                               qp_ir_with_number(ir, QP_IR_FLOOR_MOD, list, (double)d[1]),
                               qp_ir_gather(ir, qp_ir_concat(ir, indices, 0), order, 0, 0) };
    qp_ir_value *rows = qp_ir_stack(ir, (qp_ir_values){ columns, 3, 3 }, 1);
    rows = qp_ir_fill_invalid(ir, qp_ir_gather(ir, is_valid, order, 0, 0), rows, -1);
    return qp_view_of(qp_ir_cast(ir, rows, QP_INT64));
}

/* The mean of a grid of samples in each bin. With no sampling_ratio there is one for each pixel, so
 * there must be one constant region. */
static qp_ir_value *pool_regions(qp_onnx_call *c, qp_ir_value *x, qp_ir_value *regions,
                                 qp_ir_value *images)
{
    qp_ir *ir = c->ir;
    const char *modes = c->opset < 16 ? "output_half_pixel" : "half_pixel output_half_pixel";
    bool shifts = !qp_onnx_choice(c, "coordinate_transformation_mode", modes) && c->opset >= 16;
    regions = qp_ir_with_number(ir, QP_IR_MUL, regions, qp_onnx_float(c, "spatial_scale", 1));
    regions = qp_ir_with_number(ir, QP_IR_SUB, regions, shifts ? 0.5 : 0);
    qp_crops crops = { images, .margin = 1 };
    qp_ir_window w = { .dilation = { 1, 1 } };
    for (int side = 0; side < 2; side++) {
        double bins = (double)qp_onnx_int(c, side ? "output_width" : "output_height", 1);
        qp_ir_value *low = qp_ir_slice_axis(ir, regions, 1, 1 - side, 1, 1);
        qp_ir_value *size =
            qp_ir_binary(ir, QP_IR_SUB, qp_ir_slice_axis(ir, regions, 1, 3 - side, 1, 1), low);
        size = shifts ? size : qp_ir_with_number(ir, QP_IR_MAXIMUM, size, 1);
        double samples = (double)qp_onnx_int(c, "sampling_ratio", 0);
        samples = samples > 0 ? samples : ceil(qp_ir_get(size, size->data, 0) / bins);
        qp_ir_require(ir, bins > 0 && samples > 0, "one of its regions or its result is empty");
        double count = bins * samples;
        qp_ir_value *shares = qp_ir_sequence(ir, QP_FLOAT32, 0.5 / count, 1 / count, count);
        crops.places[side] =
            qp_ir_binary(ir, QP_IR_ADD, qp_ir_binary(ir, QP_IR_MUL, size, shares), low);
        w.size[side] = w.stride[side] = (int32_t)samples;
    }
    return qp_ir_pool(ir, QP_IR_AVERAGE_POOL, qp_ir_crop(ir, x, crops), 1, 2, w, false);
}

static qp_view align_regions(qp_onnx_call *c)
{
    qp_ir *ir = c->ir;
    qp_onnx_choice(c, "mode", "avg");
    qp_ir_value *x = qp_view_image(ir, qp_onnx_in_with_rank(c, 0, 4, 4));
    qp_ir_value *regions = qp_view_value(ir, qp_onnx_in_with_rank(c, 1, 2, 2));
    qp_ir_value *images = qp_view_value(ir, qp_onnx_in_with_rank(c, 2, 1, 1));
    if (qp_onnx_int(c, "sampling_ratio", 0) > 0)
        return qp_view_of_image(pool_regions(c, x, regions, images));
    qp_ir_require(ir, regions->data,
                  "it has no sampling_ratio, so the number of its samples depends on the values of "
                  "the inputs");
    qp_ir_values pooled = { 0 };
    for (int64_t i = 0; i < regions->shape.dims[0]; i++) {
        qp_ir_value *region = qp_ir_slice_axis(ir, regions, 0, i, 1, 1);
        qp_push(ir->ctx, &pooled,
                pool_regions(c, x, region, qp_ir_slice_axis(ir, images, 0, i, 1, 1)));
    }
    return qp_view_of_image(qp_ir_concat(ir, pooled, 0));
}

const qp_onnx_row qp_onnx_box_rows[] = {
    { "NonMaxSuppression", suppress, .traits = 0 },
    { "RoiAlign", align_regions, .traits = QP_ONNX_TAKES_IMAGE },
    { 0 },
};
