/* Ops that resize images. The IR has the two simplest. Each of the others is linear along the
 * height and along the width, and so it is two products with constant matrices. */
#include "lib/tensorflow/import/ops/families.h"

#include "lib/ir/compose/filters.h"

/* The operand, and the shape of the result. */
static qp_ir_value *read_sizes(qp_translator *t, qp_shape *shape)
{
    qp_ir_value *x = qp_in(t, 0);
    qp_shape size = qp_in_list(t, 1);
    qp_ir_require(t->ir, x->shape.rank == 4 && x->count,
                  "its operand is empty, or has the wrong rank");
    qp_ir_require(t->ir, size.rank == 2 && size.dims[0] > 0 && size.dims[1] > 0,
                  "its size is not a pair of positive numbers");
    *shape = *QP_SHAPE(x->shape.dims[0], size.dims[0], size.dims[1], x->shape.dims[3]);
    return x;
}

static qp_ir_value *add_resize(qp_translator *t, qp_ir_value *x, const qp_shape *shape)
{
    qp_ir_draft draft = { t->row->code, QP_IR_IN(x), .shape = *shape };
    draft.params.resize.align_corners = qp_attr_bool(t->node, "align_corners", false);
    draft.params.resize.half_pixel_centers = qp_attr_bool(t->node, "half_pixel_centers", false);
    return qp_shapes_equal(shape, &x->shape) ? x : qp_ir_add(t->ir, &draft);
}

static qp_ir_value *bilinear(qp_translator *t)
{
    qp_shape shape;
    qp_ir_value *x = read_sizes(t, &shape);
    return add_resize(t, qp_ir_cast(t->ir, x, QP_FLOAT32), &shape);
}

/* Integers are looked up, at the positions that resizing a ramp gives. */
static qp_ir_value *nearest(qp_translator *t)
{
    qp_ir *ir = t->ir;
    qp_shape shape;
    qp_ir_value *x = read_sizes(t, &shape);
    if (qp_ir_is_real(x))
        return add_resize(t, x, &shape);
    for (int axis = 1; axis < 3; axis++) {
        int64_t from = x->shape.dims[axis], to = shape.dims[axis];
        qp_ir_value *ramp = qp_ir_sequence(ir, QP_FLOAT32, 0, 1, (double)from);
        ramp =
            add_resize(t, qp_ir_reshape(ir, ramp, QP_SHAPE(1, from, 1, 1)), QP_SHAPE(1, to, 1, 1));
        qp_ir_value *indices = qp_ir_cast(ir, qp_ir_reshape(ir, ramp, QP_SHAPE(to)), QP_INT32);
        x = qp_ir_gather(ir, x, indices, axis, 0);
    }
    return x;
}

/* Filters */

static float pixel_step(const qp_translator *t, const qp_pixel *p)
{
    int corner = qp_attr_bool(t->node, "align_corners", false) && p->to > 1;
    return (float)(p->from - corner) / (float)(p->to - corner);
}

/* TensorFlow counts positions in 1,024ths of a pixel. */
static void bicubic_filter(void *translator, const qp_pixel *p)
{
    qp_translator *t = translator;
    bool is_centred = qp_attr_bool(t->node, "half_pixel_centers", false);
    float centre = is_centred ? 0.5F : 0;
    float position = ((float)p->index + centre) * pixel_step(t, p) - centre;
    double fraction = rintf((position - floorf(position)) * 1024) / 1024;
    for (int64_t tap = -1; tap < 3; tap++) {
        int64_t source = (int64_t)floorf(position) + tap;
        if (!is_centred || (source >= 0 && source < p->from))
            qp_pixel_add(p, source,
                         qp_cubic(fabs((double)tap - fraction), 0, is_centred ? 0.5 : 0.75));
    }
    qp_pixel_normalize(p);
}

static void area_filter(void *translator, const qp_pixel *p)
{
    qp_translator *t = translator;
    double step = pixel_step(t, p), start = (double)p->index * step, end = start + step;
    for (int64_t source = (int64_t)start; (double)source < end; source++)
        qp_pixel_add(p, source,
                     (fmin(end, (double)source + 1) - fmax(start, (double)source)) / step);
}

static double lanczos(double x, double radius)
{
    double angle = M_PI * x;
    return x > radius ? 0
           : x < 1e-3 ? 1
                      : radius * sin(angle) * sin(angle / radius) / angle / angle;
}

static double kernel_at(qp_translator *t, qp_str name, double x)
{
    if (qp_str_is(name, "lanczos1") || qp_str_is(name, "lanczos3") || qp_str_is(name, "lanczos5"))
        return lanczos(x, name.data[name.size - 1] - '0');
    if (qp_str_is(name, "gaussian"))
        return x < 1.5 ? exp(-2 * x * x) : 0;
    if (qp_str_is(name, "box"))
        return x < 0.5 ? 1 : x == 0.5 ? 0.5 : 0;
    if (qp_str_is(name, "triangle"))
        return fmax(1 - x, 0);
    if (qp_str_is(name, "keyscubic"))
        return qp_cubic(x, 0, 0.5);
    qp_ir_require(t->ir, qp_str_is(name, "mitchellcubic"), "its kernel is of an unknown type");
    return qp_cubic(x, 1.0 / 3, 1.0 / 3);
}

static void named_filter(void *translator, const qp_pixel *p)
{
    qp_translator *t = translator;
    const qp_ir_value *scales = qp_in_constant(t, 2), *shifts = qp_in_constant(t, 3);
    qp_ir_require(t->ir, scales->count == 2 && shifts->count == 2, "its scale is not a pair");
    float step = 1 / (float)qp_ir_get(scales, scales->data, (size_t)p->axis - 1);
    float shift = (float)qp_ir_get(shifts, shifts->data, (size_t)p->axis - 1);
    float centre = ((float)p->index + 0.5F) * step - shift * step;
    float sharpness = qp_attr_bool(t->node, "antialias", true) ? 1 / fmaxf(step, 1) : 1;
    qp_str name = qp_attr_string(t->node, "kernel_type");
    name = name.size ? name : QP_STR("lanczos3");
    for (int64_t source = 0; centre >= 0 && centre <= (float)p->from && source < p->from; source++)
        qp_pixel_add(p, source,
                     kernel_at(t, name, fabsf(((float)source + 0.5F - centre) * sharpness)));
    qp_pixel_normalize(p);
}

enum { BICUBIC, AREA, NAMED };

static qp_ir_value *filtered(qp_translator *t)
{
    static qp_filter *const filters[] = {
        [BICUBIC] = bicubic_filter, [AREA] = area_filter, [NAMED] = named_filter
    };
    qp_ir *ir = t->ir;
    qp_shape shape;
    qp_ir_value *x = qp_ir_cast(ir, read_sizes(t, &shape), QP_FLOAT32);
    if (t->needs_shapes_only)
        return qp_ir_new_value(ir, QP_FLOAT32, &shape);
    for (int axis = 1; axis < 3; axis++) {
        qp_ir_value *matrix = qp_filter_matrix(ir, axis, x->shape.dims[axis], shape.dims[axis],
                                               filters[t->row->variant], t);
        x = qp_ir_binary(ir, QP_IR_DENSE, qp_ir_move_to_end(ir, x, axis), matrix);
        x = qp_ir_move_from_end(ir, x, axis);
    }
    return x;
}

const qp_translation qp_resize_translations[] = {
    { "ResizeBilinear", bilinear, QP_IR_RESIZE_BILINEAR, 0 },
    { "ResizeNearestNeighbor", nearest, QP_IR_RESIZE_NEAREST, 0 },
    { "ResizeBicubic", filtered, 0, BICUBIC },
    { "ResizeArea", filtered, 0, AREA },
    { "ScaleAndTranslate", filtered, 0, NAMED },
    { 0 },
};
