#include "lib/ir/compose/boxes/crops.h"

#include "lib/ir/compose/axes.h"
#include "lib/ir/compose/formulas.h"

/* The samples along the height or the width. All broadcast to [regions, samples, samples]. */
typedef struct side {
    qp_ir_value *pixels[2]; /* before and after */
    qp_ir_value *weights[2];
    qp_ir_value *is_inside;
} side;

static side read_side(qp_ir *ir, const qp_crops *crops, int which, int64_t size)
{
    double last = (double)size - 1;
    qp_ir_value *at = qp_ir_insert_axis(ir, crops->places[which], which ? 1 : 2);
    qp_ir_value *has_begun = qp_ir_with_number_first(ir, QP_IR_LESS_EQUAL, -crops->margin, at);
    side s = { .is_inside = qp_ir_binary(
                   ir, QP_IR_AND, has_begun,
                   qp_ir_with_number(ir, QP_IR_LESS_EQUAL, at, last + crops->margin)) };
    at = qp_ir_with_number(ir, QP_IR_MINIMUM, qp_ir_with_number(ir, QP_IR_MAXIMUM, at, 0), last);
    qp_ir_value *before = qp_ir_unary(
        ir, QP_IR_FLOOR, crops->is_nearest ? qp_ir_with_number(ir, QP_IR_ADD, at, 0.5) : at);
    s.pixels[0] = qp_ir_cast(ir, before, QP_INT32);
    s.pixels[1] = qp_ir_with_number(ir, QP_IR_ADD, s.pixels[0], 1);
    s.pixels[1] = qp_ir_with_number(ir, QP_IR_MINIMUM, s.pixels[1], last);
    s.weights[1] = qp_ir_binary(ir, QP_IR_SUB, at, before);
    s.weights[0] = qp_ir_with_number_first(ir, QP_IR_SUB, 1, s.weights[1]);
    return s;
}

static qp_ir_value *pixels_at(qp_ir *ir, qp_ir_value *x, qp_ir_value *images, qp_ir_value *rows,
                              qp_ir_value *columns)
{
    const int64_t *d = x->shape.dims;
    qp_ir_value *index = qp_ir_with_number(ir, QP_IR_MUL, images, (double)d[1]);
    index =
        qp_ir_with_number(ir, QP_IR_MUL, qp_ir_binary(ir, QP_IR_ADD, rows, index), (double)d[2]);
    index = qp_ir_binary(ir, QP_IR_ADD, index, columns);
    return qp_ir_gather(ir, qp_ir_reshape(ir, x, QP_SHAPE(d[0] * d[1] * d[2], d[3])), index, 0, 0);
}

/* a * weights[0] + b * weights[1] */
static qp_ir_value *blend(qp_ir *ir, const side *s, qp_ir_value *a, qp_ir_value *b)
{
    a = qp_ir_binary(ir, QP_IR_MUL, a, qp_ir_insert_axis(ir, s->weights[0], 3));
    b = qp_ir_binary(ir, QP_IR_MUL, b, qp_ir_insert_axis(ir, s->weights[1], 3));
    return qp_ir_binary(ir, QP_IR_ADD, a, b);
}

qp_ir_value *qp_ir_crop(qp_ir *ir, qp_ir_value *x, qp_crops crops)
{
    int64_t regions = crops.places[0]->shape.dims[0];
    qp_ir_require(ir,
                  x->shape.rank == 4 && x->count && qp_ir_is_integer(crops.images) &&
                      (int64_t)crops.images->count == regions,
                  "its operand is not a batch of images, or it does not name one for each region");
    x = qp_ir_cast(ir, x, QP_FLOAT32);
    qp_ir_value *images =
        qp_ir_reshape(ir, qp_ir_cast(ir, crops.images, QP_INT32), QP_SHAPE(regions, 1, 1));
    side down = read_side(ir, &crops, 0, x->shape.dims[1]);
    side across = read_side(ir, &crops, 1, x->shape.dims[2]);
    qp_ir_value *rows[2] = { 0 };
    for (int i = 0; i < (crops.is_nearest ? 1 : 2); i++) {
        rows[i] = pixels_at(ir, x, images, down.pixels[i], across.pixels[0]);
        if (!crops.is_nearest)
            rows[i] = blend(ir, &across, rows[i],
                            pixels_at(ir, x, images, down.pixels[i], across.pixels[1]));
    }
    qp_ir_value *y = crops.is_nearest ? rows[0] : blend(ir, &down, rows[0], rows[1]);
    qp_ir_value *is_inside = qp_ir_binary(ir, QP_IR_AND, down.is_inside, across.is_inside);
    return qp_ir_select(ir, qp_ir_insert_axis(ir, is_inside, 3), y,
                        qp_ir_scalar(ir, QP_FLOAT32, crops.outside));
}
