/* Ops that sample an image between its pixels.
 *
 * A resize becomes one of the runtime's two only where that reads the very same positions. Else it
 * goes axis by axis, as a lookup or as a product with a constant matrix. */
#include "lib/onnx/ops/families.h"

#include "lib/ir/compose/axes.h"
#include "lib/ir/compose/constants.h"
#include "lib/ir/compose/filters.h"

enum { NEAREST, LINEAR, CUBIC };
enum {
    HALF_PIXEL,
    HALF_PIXEL_SYMMETRIC,
    PYTORCH_HALF_PIXEL,
    ALIGN_CORNERS,
    ASYMMETRIC,
    TF_HALF_PIXEL
};
enum { PREFER_FLOOR, PREFER_CEIL, FLOOR, CEIL };
enum { STRETCH, NOT_LARGER, NOT_SMALLER };

typedef struct resizing {
    int mode, coordinates, rounding;
    bool antialias, excludes_outside;
    float cubic_a;
    qp_shape from, to;
    float scales[QP_MAX_RANK];
} resizing;

/* Where a pixel of the result lies in the operand. Like ONNX Runtime, it computes in float. */
static float position_of(const resizing *r, int axis, int64_t index)
{
    float scale = r->scales[axis], i = (float)index;
    float from = (float)r->from.dims[axis], to = (float)r->to.dims[axis],
          centred = (i + 0.5F) / scale - 0.5F;
    switch (r->coordinates) {
    case HALF_PIXEL_SYMMETRIC:
        return from / 2 * (1 - to / (scale * from)) + centred;
    case PYTORCH_HALF_PIXEL:
        return to > 1 ? centred : 0;
    case ALIGN_CORNERS:
        return to > 1 ? i * (from - 1) / (to - 1) : 0;
    case ASYMMETRIC:
        return i / scale;
    case TF_HALF_PIXEL:
        return (i + 0.5F) / scale;
    default:
        return centred;
    }
}

/* The same within the operand, and rounded if the resize takes the nearest pixel. */
static float source_of(const resizing *r, int axis, int64_t index)
{
    float x = position_of(r, axis, index);
    const float rounded[] = { ceilf(x - 0.5F), floorf(x + 0.5F), floorf(x), ceilf(x) };
    return fminf(fmaxf(r->mode == NEAREST ? rounded[r->rounding] : x, 0),
                 (float)(r->from.dims[axis] - 1));
}

static bool changes(const resizing *r, int axis)
{
    return r->from.dims[axis] != r->to.dims[axis] || r->scales[axis] != 1;
}

static void weigh(void *user, const qp_pixel *p)
{
    const resizing *r = user;
    double centre = position_of(r, p->axis, p->index),
           sharpness = r->antialias ? fmin(r->scales[p->axis], 1) : 1;
    double radius = fmin(r->mode / sharpness, 4.0 * (double)p->from);
    for (int64_t source = (int64_t)ceil(centre - radius); (double)source <= centre + radius;
         source++) {
        double distance = fabs((double)source - centre) * sharpness;
        if (!r->excludes_outside || (source >= 0 && source < p->from))
            qp_pixel_add(p, source,
                         r->mode == CUBIC ? qp_cubic(distance, 0, -r->cubic_a)
                                          : fmax(1 - distance, 0));
    }
    qp_pixel_normalize(p);
}

static qp_view resize_axis(qp_ir *ir, resizing *r, qp_view x, int axis)
{
    int64_t size = r->to.dims[axis];
    if (r->mode != NEAREST)
        return qp_view_dense(ir, x, axis,
                             qp_filter_matrix(ir, axis, r->from.dims[axis], size, weigh, r));
    qp_ir_value *indices = qp_ir_new_constant(ir, QP_INT32, QP_SHAPE(size));
    for (int64_t i = 0; i < size; i++)
        qp_ir_set(indices, indices->data, (size_t)i, source_of(r, axis, i));
    x = qp_view_join_parts(ir, x);
    return qp_view_like(x, qp_ir_gather(ir, x.value, indices, x.order[axis], 0));
}

/* The variants of the runtime's resize: plain, with half_pixel_centers, and with align_corners. */
enum { VARIANTS = 3 };

static qp_ir_value *add_resize(qp_ir *ir, const resizing *r, int variant, qp_ir_value *x,
                               int64_t height, int64_t width)
{
    qp_ir_draft draft = { r->mode == NEAREST ? QP_IR_RESIZE_NEAREST : QP_IR_RESIZE_BILINEAR,
                          QP_IR_IN(x),
                          .shape = *QP_SHAPE(x->shape.dims[0], height, width, x->shape.dims[3]) };
    draft.params.resize.half_pixel_centers = variant == 1;
    draft.params.resize.align_corners = variant == 2;
    return qp_ir_add(ir, &draft);
}

/* Resizing a ramp shows the positions that a variant reads. */
static bool reads_alike(qp_ir *ir, const resizing *r, int variant, int axis)
{
    int64_t from = r->from.dims[axis], to = r->to.dims[axis];
    qp_ir_value *ramp = qp_ir_reshape(ir, qp_ir_sequence(ir, QP_FLOAT32, 0, 1, (double)from),
                                      QP_SHAPE(1, from, 1, 1));
    const float *positions = add_resize(ir, r, variant, ramp, to, 1)->data;
    bool is_alike = !(r->antialias && r->scales[axis] < 1);
    for (int64_t i = 0; is_alike && i < to; i++)
        is_alike = fabsf(positions[i] - source_of(r, axis, i)) <= 1e-6F * (positions[i] + 1);
    return is_alike;
}

/* The runtime's resize of two neighbouring axes of four, if one does the work. Else no value. */
static qp_view resize_image(qp_ir *ir, const resizing *r, qp_view x, int first)
{
    if (x.shape.rank != 4 || r->mode == CUBIC || !qp_ir_is_real(x.value) || changes(r, 0) ||
        changes(r, first == 2 ? 1 : 3))
        return (qp_view){ 0 };
    for (int variant = 0; variant < VARIANTS; variant++) {
        if (!reads_alike(ir, r, variant, first) || !reads_alike(ir, r, variant, first + 1))
            continue;
        qp_ir_value *y =
            add_resize(ir, r, variant, first == 2 ? qp_view_image(ir, x) : qp_view_value(ir, x),
                       r->to.dims[first], r->to.dims[first + 1]);
        return first == 2 ? qp_view_of_image(y) : qp_view_of(y);
    }
    return (qp_view){ 0 };
}

static qp_view apply_resizing(qp_ir *ir, resizing *r, qp_view x)
{
    qp_ir_require(ir, qp_ir_new_value(ir, QP_FLOAT32, &r->to)->count, "its size is empty");
    /* As in ONNX Runtime, scales too near 1 to change any size move no pixel. */
    if (qp_shapes_equal(&r->from, &r->to))
        return x;
    for (int first = 2; first > 0; first--) {
        qp_view y = resize_image(ir, r, x, first);
        if (y.value)
            return y;
    }
    for (int axis = 0; axis < x.shape.rank; axis++)
        x = changes(r, axis) ? resize_axis(ir, r, x, axis) : x;
    return x;
}

static resizing unchanged(const qp_view *x)
{
    return (resizing){ .from = x->shape, .to = x->shape, .scales = { 1, 1, 1, 1, 1, 1, 1, 1 } };
}

static void set_scales(qp_ir *ir, resizing *r, const qp_shape *axes, const qp_ir_value *scales)
{
    qp_ir_require(ir, scales->count == (size_t)axes->rank,
                  "it does not have one scale for each axis");
    for (int i = 0; i < axes->rank; i++) {
        int64_t axis = axes->dims[i];
        float size = (float)r->from.dims[axis] *
                     (r->scales[axis] = (float)qp_ir_get(scales, scales->data, (size_t)i));
        qp_ir_require(ir, size >= 1 && size < 0x1p31F, "its size is empty or too large");
        r->to.dims[axis] = r->scales[axis] == 1 ? r->from.dims[axis] : (int64_t)size;
    }
}

static void set_sizes(resizing *r, const qp_shape *axes, const int64_t *sizes, int policy)
{
    float common = NAN;
    for (int i = 0; i < axes->rank; i++) {
        int64_t axis = axes->dims[i];
        r->to.dims[axis] = sizes[i];
        r->scales[axis] = (float)sizes[i] / (float)r->from.dims[axis];
        common =
            policy == NOT_LARGER ? fminf(common, r->scales[axis]) : fmaxf(common, r->scales[axis]);
    }
    for (int i = 0; policy != STRETCH && i < axes->rank; i++) {
        r->scales[axes->dims[i]] = common;
        r->to.dims[axes->dims[i]] = llroundf(common * (float)r->from.dims[axes->dims[i]]);
    }
}

/* Upsample, and Resize before opset 11. ONNX Runtime rounds up where those shrink an axis. */
static qp_view upsample(qp_onnx_call *c)
{
    qp_view x = qp_onnx_in_with_rank(c, 0, 1, QP_MAX_RANK);
    resizing r = unchanged(&x);
    r.mode = qp_onnx_choice(c, "mode", "nearest linear bilinear") ? LINEAR : NEAREST;
    r.coordinates = ASYMMETRIC;
    qp_ir_value *scales = qp_onnx_listed(c, "scales", QP_ONNX_FLOATS);
    set_scales(c->ir, &r, &(qp_shape){ x.shape.rank, { 0, 1, 2, 3, 4, 5, 6, 7 } },
               scales ? scales : qp_onnx_constant(c, 1));
    bool grows = false, shrinks = false;
    for (int axis = 0; axis < x.shape.rank; axis++) {
        grows |= r.scales[axis] > 1;
        shrinks |= r.scales[axis] < 1;
    }
    qp_ir_require(c->ir, r.mode != NEAREST || !grows || !shrinks,
                  "it grows one axis and shrinks another, which needs opset 11");
    r.rounding = shrinks ? CEIL : FLOOR;
    return apply_resizing(c->ir, &r, x);
}

static qp_view resize(qp_onnx_call *c)
{
    enum { REGION = 1, SCALES, SIZES };
    if (c->opset < 11)
        return upsample(c);
    qp_view x = qp_onnx_in_with_rank(c, 0, 1, QP_MAX_RANK);
    resizing r = unchanged(&x);
    r.mode = qp_onnx_choice(c, "mode", "nearest linear cubic");
    r.coordinates = qp_onnx_choice(c, "coordinate_transformation_mode",
                                   "half_pixel half_pixel_symmetric pytorch_half_pixel "
                                   "align_corners asymmetric tf_half_pixel_for_nn");
    r.rounding =
        qp_onnx_choice(c, "nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil");
    r.antialias = qp_onnx_int(c, "antialias", 0) && r.mode != NEAREST;
    r.excludes_outside = qp_onnx_int(c, "exclude_outside", 0);
    r.cubic_a = qp_onnx_float(c, "cubic_coeff_a", -0.75F);
    int policy = qp_onnx_choice(c, "keep_aspect_ratio_policy", "stretch not_larger not_smaller");
    qp_shape axes = qp_onnx_axes(c, QP_ONNX_NO_SLOT, x.shape.rank, x.shape.rank);
    qp_onnx_operand(c, REGION);
    if (qp_onnx_has(c, SCALES) && qp_onnx_in(c, SCALES).value->count)
        set_scales(c->ir, &r, &axes, qp_onnx_constant(c, SCALES));
    else
        set_sizes(&r, &axes, qp_onnx_counted(c, "sizes", SIZES, axes.rank, 0), policy);
    return apply_resizing(c->ir, &r, x);
}

/* Grids */

enum { ZEROS, BORDER, REFLECTION };

/* The grid's coordinates along one axis as positions in the image, which with ZEROS has gained a
 * border of zeros. */
static qp_ir_value *grid_positions(qp_ir *ir, qp_ir_value *x, int64_t size, bool aligns,
                                   int padding)
{
    double last = (double)size - 1, span = aligns ? last : last + 1, low = aligns ? 0 : -0.5;
    x = qp_ir_with_number(ir, QP_IR_MUL, x, span / 2);
    x = qp_ir_with_number(ir, QP_IR_ADD, x, last / 2 + (padding == ZEROS));
    if (padding == REFLECTION && span > 0) {
        x = qp_ir_with_number(ir, QP_IR_FLOOR_MOD, qp_ir_with_number(ir, QP_IR_ADD, x, span - low),
                              2 * span);
        x = qp_ir_with_number(ir, QP_IR_ADD,
                              qp_ir_unary(ir, QP_IR_ABS, qp_ir_with_number(ir, QP_IR_SUB, x, span)),
                              low);
    }
    x = qp_ir_with_number(ir, QP_IR_MAXIMUM, x, 0);
    return qp_ir_with_number(ir, QP_IR_MINIMUM, x, padding == ZEROS ? last + 2 : last);
}

/* a + (b - a) * share */
static qp_ir_value *between(qp_ir *ir, qp_ir_value *a, qp_ir_value *b, qp_ir_value *share)
{
    return qp_ir_binary(ir, QP_IR_ADD, a,
                        qp_ir_binary(ir, QP_IR_MUL, qp_ir_binary(ir, QP_IR_SUB, b, a), share));
}

/* The image gains a last row and column, so that the pixel after any position exists. */
static qp_view grid_sample(qp_onnx_call *c)
{
    qp_ir *ir = c->ir;
    qp_ir_value *x = qp_view_image(ir, qp_onnx_in_with_rank(c, 0, 4, 4));
    qp_ir_value *grid = qp_view_value(ir, qp_onnx_in_with_rank(c, 1, 4, 4));
    qp_ir_require(ir, qp_ir_channels(grid) == 2 && qp_ir_is_real(grid),
                  "its grid does not hold pairs of real numbers");
    bool is_nearest = qp_onnx_choice(c, "mode", "linear bilinear nearest") == 2;
    int padding = qp_onnx_choice(c, "padding_mode", "zeros border reflection"),
        border = padding == ZEROS;
    qp_ir_value *places[2], *shares[2];
    for (int i = 0; i < 2; i++) {
        qp_ir_value *position =
            grid_positions(ir, qp_ir_slice_axis(ir, grid, 3, i, 1, 1), x->shape.dims[2 - i],
                           qp_onnx_int(c, "align_corners", 0), padding);
        /* A tie goes to the even pixel of the image as it was. */
        qp_ir_value *whole =
            !is_nearest
                ? qp_ir_unary(ir, QP_IR_FLOOR, position)
                : qp_ir_with_number(ir, QP_IR_ADD,
                                    qp_ir_unary(ir, QP_IR_ROUND,
                                                qp_ir_with_number(ir, QP_IR_SUB, position, border)),
                                    border);
        shares[i] = qp_ir_binary(ir, QP_IR_SUB, position, whole);
        places[i] = qp_ir_cast(ir, qp_ir_with_number(ir, QP_IR_ADD, whole, 0.5), QP_INT32);
    }
    x = qp_ir_pad(ir, x, (int32_t[]){ 0, border, border, 0 },
                  (int32_t[]){ 0, border + 1, border + 1, 0 }, NULL);
    const int64_t *d = x->shape.dims;
    qp_ir_value *pixels = qp_ir_reshape(ir, x, QP_SHAPE(d[0], d[1] * d[2], d[3]));
    qp_ir_value *first = qp_ir_binary(
        ir, QP_IR_ADD, qp_ir_with_number(ir, QP_IR_MUL, places[1], (double)d[2]), places[0]);
    first = qp_ir_remove_axes(ir, first, 1U << 3);
    qp_ir_value *corners[4];
    for (int64_t i = 0; i < 4; i++) {
        int64_t offset = i / 2 * d[2] + i % 2;
        corners[i] = qp_ir_gather(
            ir, pixels, i ? qp_ir_with_number(ir, QP_IR_ADD, first, (double)offset) : first, 1, 1);
    }
    if (is_nearest)
        return qp_view_of_image(corners[0]);
    qp_ir_value *top = between(ir, corners[0], corners[1], shares[0]);
    return qp_view_of_image(
        between(ir, top, between(ir, corners[2], corners[3], shares[0]), shares[1]));
}

/* The coordinates of each pixel, from -1 to 1 with the last axis first, times a matrix. As a sum of
 * broadcast products, its constants are as precise as its activations, which weights are not. */
static qp_view affine_grid(qp_onnx_call *c)
{
    qp_ir *ir = c->ir;
    qp_view matrix = qp_onnx_in_with_rank(c, 0, 3, 3);
    qp_shape image = qp_onnx_shape(c, 1);
    int count = image.rank - 2;
    qp_ir_require(ir,
                  (count == 2 || count == 3) && qp_shape_count(&image) > 0 &&
                      qp_ir_is_real(matrix.value) &&
                      qp_shapes_equal(&matrix.shape, QP_SHAPE(image.dims[0], count, count + 1)),
                  "its matrices do not fit its size");
    bool aligns = qp_onnx_int(c, "align_corners", 0);
    qp_shape column = { count + 2, { image.dims[0], 1, 1, 1, 1 } };
    column.dims[count + 1] = count;
    qp_view y = qp_view_reshape(ir, qp_view_slice(ir, matrix, 2, count, 1, 1), &column);
    for (int i = 0; i < count; i++) {
        int64_t size = image.dims[image.rank - 1 - i];
        double step = 2.0 / (double)(aligns && size > 1 ? size - 1 : size);
        qp_ir_value *ramp =
            qp_ir_sequence(ir, QP_FLOAT32, step * (double)(1 - size) / 2, step, (double)size);
        qp_view along =
            qp_view_reshape(ir, qp_view_of(ramp), &(qp_shape){ i + 2, { size, 1, 1, 1 } });
        qp_view factors = qp_view_reshape(ir, qp_view_slice(ir, matrix, 2, i, 1, 1), &column);
        y = qp_view_binary(ir, QP_IR_ADD, y, qp_view_binary(ir, QP_IR_MUL, factors, along));
    }
    return y;
}

const qp_onnx_row qp_onnx_resize_rows[] = {
    /* The extrapolation value, like the region, serves only tf_crop_and_resize, which is refused.
     */
    { "Resize", resize, QP_ONNX_KEEPS_AXES, .harmless = "extrapolation_value" },
    { "Upsample", upsample, .traits = QP_ONNX_KEEPS_AXES },
    { "GridSample", grid_sample, .traits = QP_ONNX_TAKES_IMAGE },
    { "AffineGrid", affine_grid, .traits = 0 },
    { 0 },
};
