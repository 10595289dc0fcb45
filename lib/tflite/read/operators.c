#include "lib/tflite/read/operators.h"

#include "lib/ir/compose/boxes/suppression.h"
#include "lib/ir/compose/constants.h"
#include "lib/ir/compose/formulas.h"
#include "lib/ir/compose/indexing/offsets.h"
#include "lib/ir/compose/indexing/scatters.h"
#include "lib/ir/compose/parts.h"
#include "lib/ir/compose/products.h"
#include "lib/ir/compose/signals/angles.h"
#include "lib/ir/compose/sizes.h"
#include "lib/ir/compose/windows.h"
#include "lib/ir/window.h"
#include "lib/tflite/read/constants.h"
#include "lib/tflite/read/variables.h"

/* Variants. */
enum { SWAPPED = 1, CHOOSES_ROWS = 1, TO_SPACE = 1, GIVES_SCORES = 1 };

static qp_shape list_at(qp_lite_call *c, size_t slot)
{
    return qp_ir_read_list(c->ir, qp_lite_in(c, slot));
}

static int64_t integer_at(qp_lite_call *c, size_t slot)
{
    return qp_ir_read_integer(c->ir, qp_lite_in(c, slot));
}

static int axis_at(qp_lite_call *c, size_t slot, int rank)
{
    return qp_ir_resolve_axis(c->ir, integer_at(c, slot), rank);
}

static int axis_option(qp_lite_call *c, int rank)
{
    return qp_ir_resolve_axis(c->ir, qp_lite_option(c, QP_FIELD_AXIS), rank);
}

static qp_dtype result_type(qp_lite_call *c, size_t index)
{
    qp_ir_require(c->ir, index < c->node->outputs.count, "it has the wrong number of results");
    qp_lite_require_type(c->ir, c->node->outputs.items[index]);
    return c->node->outputs.items[index]->dtype;
}

/* Layers and pools */

static qp_ir_value *weights_at(qp_lite_call *c, size_t slot, int rank)
{
    qp_ir_value *weights = qp_lite_in(c, slot);
    qp_ir_require(c->ir, weights->data || rank == 2,
                  "its weights depend on the values of the inputs");
    qp_ir_require(c->ir, weights->shape.rank == rank && weights->count,
                  "its weights are empty, or have the wrong rank");
    return weights;
}

/* The file has the output channels first, or the one input channel of a depthwise convolution. */
static qp_ir_value *filters_at(qp_lite_call *c, size_t slot)
{
    return qp_ir_transpose(c->ir, weights_at(c, slot, 4),
                           c->code == QP_IR_DEPTHWISE ? (int32_t[]){ 1, 2, 0, 3 }
                                                      : (int32_t[]){ 1, 2, 3, 0 });
}

static qp_ir_value *add_bias(qp_lite_call *c, qp_ir_value *y, size_t slot)
{
    qp_ir_value *bias = qp_lite_optional(c, slot);
    if (!bias)
        return y;
    qp_ir_require(c->ir, bias->count == qp_ir_channels(y), "its bias does not fit its weights");
    return qp_ir_binary(c->ir, QP_IR_ADD, y,
                        qp_ir_reshape(c->ir, bias, &QP_VECTOR_SHAPE(bias->count)));
}

static qp_ir_window pad_window(qp_lite_call *c, qp_ir_window w, bool is_valid,
                               const qp_shape *image)
{
    qp_ir_require_image(c->ir, qp_ir_new_value(c->ir, QP_FLOAT32, image));
    for (int side = 0; side < 2; side++)
        qp_ir_require(c->ir, w.size[side] > 0 && w.stride[side] > 0 && w.dilation[side] > 0,
                      "its window's size, stride or dilation is not positive");
    if (!is_valid)
        qp_ir_pad_same(&w, image);
    return w;
}

static qp_ir_window read_window(qp_lite_call *c, int64_t height, int64_t width,
                                const qp_shape *image)
{
    qp_ir_window w = { .size = { (int32_t)height, (int32_t)width },
                       .stride = { qp_lite_option(c, QP_FIELD_STRIDE_Y),
                                   qp_lite_option(c, QP_FIELD_STRIDE_X) },
                       .dilation = { qp_lite_option(c, QP_FIELD_DILATION_Y),
                                     qp_lite_option(c, QP_FIELD_DILATION_X) } };
    return pad_window(c, w, qp_lite_flag(c, QP_FIELD_PADDING), image);
}

static qp_ir_value *convolve(qp_lite_call *c, qp_ir_value *x, qp_ir_value *weights)
{
    const int64_t *w = weights->shape.dims;
    return add_bias(c, qp_ir_convolve(c->ir, x, weights, read_window(c, w[0], w[1], &x->shape)), 2);
}

static qp_ir_value *conv(qp_lite_call *c)
{
    qp_ir_value *x = qp_lite_in(c, 0), *weights = filters_at(c, 1);
    /* The runtime takes the depth multiplier from the shapes too. */
    qp_lite_option(c, QP_FIELD_DEPTH_MULTIPLIER);
    qp_ir_require(c->ir, c->code != QP_IR_DEPTHWISE || weights->shape.dims[2] == 1,
                  "its weights do not fit the channels of its operand");
    return convolve(c, x, weights);
}

static qp_ir_value *conv_3d(qp_lite_call *c)
{
    qp_ir_value *x = qp_lite_in(c, 0), *weights = weights_at(c, 1, 5);
    qp_ir_require(c->ir, x->shape.rank == 5 && x->count,
                  "its operand is empty, or has the wrong rank");
    qp_ir_window depth = { .size = { (int32_t)weights->shape.dims[0], 1 },
                           .stride = { qp_lite_option(c, QP_FIELD_STRIDE_Z), 1 },
                           .dilation = { qp_lite_option(c, QP_FIELD_DILATION_Z), 1 } };
    depth = pad_window(c, depth, qp_lite_flag(c, QP_FIELD_PADDING),
                       QP_SHAPE(1, x->shape.dims[1], 1, 1));
    qp_ir_value *frames = qp_ir_frames_of(c->ir, x, weights->shape.dims[3], depth);
    return qp_ir_volume_of(c->ir, convolve(c, frames, qp_ir_frame_weights(c->ir, weights)),
                           x->shape.dims[0]);
}

static qp_ir_value *transposed_conv(qp_lite_call *c)
{
    qp_shape shape = list_at(c, 0);
    qp_ir_value *weights = filters_at(c, 1), *x = qp_lite_in(c, 2);
    qp_ir_window w = read_window(c, weights->shape.dims[0], weights->shape.dims[1], &shape);
    return add_bias(c, qp_ir_convolve_transposed(c->ir, x, weights, w, &shape), 3);
}

/* MediaPipe's options are a C struct of the padding and the two strides. */
static qp_ir_value *mediapipe_transposed_conv(qp_lite_call *c)
{
    enum { SAME = 1, VALID };
    int32_t options[3];
    qp_str bytes = qp_flat_bytes(c->node->table, OPERATOR_CUSTOM_OPTIONS);
    qp_ir_require(c->ir, bytes.size == sizeof options,
                  "its options are not a padding and two strides");
    memcpy(options, bytes.data, sizeof options);
    qp_ir_require(c->ir, options[0] == SAME || options[0] == VALID,
                  "its padding is neither SAME nor VALID");
    qp_ir_value *x = qp_lite_in(c, 0), *weights = filters_at(c, 1);
    qp_shape shape = c->node->outputs.items[0]->shape;
    shape.dims[0] = x->shape.dims[0];
    qp_ir_require(c->ir, shape.rank == 4, "its result is not a batch of images");
    qp_ir_window w = { .size = { (int32_t)weights->shape.dims[0], (int32_t)weights->shape.dims[1] },
                       .stride = { options[2], options[1] },
                       .dilation = { 1, 1 } };
    w = pad_window(c, w, options[0] == VALID, &shape);
    return add_bias(c, qp_ir_convolve_transposed(c->ir, x, weights, w, &shape), 2);
}

/* Unless it keeps its axes, it cuts its operand into rows as long as the weights'. */
static qp_ir_value *dense(qp_lite_call *c)
{
    qp_ir_value *x = qp_lite_in(c, 0), *weights = weights_at(c, 1, 2);
    bool keeps_axes = qp_lite_flag(c, QP_FIELD_KEEPS_AXES), is_vector = x->shape.rank < 2;
    int64_t depth = weights->shape.dims[1];
    if (!keeps_axes || is_vector)
        x = qp_ir_reshape(c->ir, x, QP_SHAPE((int64_t)x->count / depth, depth));
    qp_ir_value *y = add_bias(c, qp_ir_multiply(c->ir, x, qp_ir_move_to_end(c->ir, weights, 0)), 2);
    return keeps_axes && is_vector ? qp_ir_remove_axes(c->ir, y, 1) : y;
}

static qp_ir_value *matrices_at(qp_lite_call *c, size_t slot, qp_option_field transposes)
{
    qp_ir_value *x = qp_lite_in(c, slot);
    int rows = qp_ir_resolve_axis(c->ir, -2, x->shape.rank);
    return qp_lite_flag(c, transposes) ? qp_ir_move_to_end(c->ir, x, rows) : x;
}

static qp_ir_value *matmul(qp_lite_call *c)
{
    qp_ir_value *left = matrices_at(c, 0, QP_FIELD_TRANSPOSES_LEFT);
    return qp_ir_multiply(c->ir, left, matrices_at(c, 1, QP_FIELD_TRANSPOSES_RIGHT));
}

static qp_ir_value *pool(qp_lite_call *c)
{
    qp_ir_value *x = qp_lite_in(c, 0);
    qp_ir_window w = read_window(c, qp_lite_option(c, QP_FIELD_HEIGHT),
                                 qp_lite_option(c, QP_FIELD_WIDTH), &x->shape);
    return qp_ir_pool(c->ir, c->code, x, 1, 2, w, false);
}

/* Images */

static qp_ir_value *resize(qp_lite_call *c)
{
    qp_ir_value *x = qp_lite_in(c, 0);
    qp_shape size = list_at(c, 1);
    qp_ir_require_image(c->ir, x);
    qp_ir_require(c->ir, size.rank == 2 && qp_ir_is_real(x),
                  "it does not resize real numbers to a pair of sizes");
    qp_ir_draft draft = { c->code, QP_IR_IN(x),
                          .shape = *QP_SHAPE(x->shape.dims[0], size.dims[0], size.dims[1],
                                             x->shape.dims[3]) };
    draft.params.resize.align_corners = qp_lite_flag(c, QP_FIELD_ALIGN_CORNERS);
    draft.params.resize.half_pixel_centers = qp_lite_flag(c, QP_FIELD_HALF_PIXELS);
    return qp_shapes_equal(&draft.shape, &x->shape) ? x : qp_ir_add(c->ir, &draft);
}

static qp_ir_value *blocks(qp_lite_call *c)
{
    return qp_ir_move_blocks(c->ir, c->code, qp_lite_in(c, 0), list_at(c, 1), qp_lite_in(c, 2));
}

static qp_ir_value *depth_and_space(qp_lite_call *c)
{
    return qp_ir_shuffle_pixels(c->ir, qp_lite_in(c, 0), qp_lite_option(c, QP_FIELD_BLOCK),
                                c->variant == TO_SPACE);
}

/* Elementwise operators */

static qp_ir_value *same(qp_lite_call *c)
{
    return qp_lite_in(c, 0);
}

static qp_ir_value *unary(qp_lite_call *c)
{
    return qp_ir_unary(c->ir, c->code, qp_lite_in(c, 0));
}

static qp_ir_value *binary(qp_lite_call *c)
{
    qp_ir_value *a = qp_lite_in(c, 0), *b = qp_lite_in(c, 1);
    return c->variant == SWAPPED ? qp_ir_binary(c->ir, c->code, b, a)
                                 : qp_ir_binary(c->ir, c->code, a, b);
}

static qp_ir_value *add_all(qp_lite_call *c)
{
    qp_ir_value *sum = qp_lite_in(c, 0);
    for (size_t slot = 1; slot < c->node->inputs.count; slot++)
        sum = qp_ir_binary(c->ir, QP_IR_ADD, sum, qp_lite_in(c, slot));
    return sum;
}

static qp_ir_value *negate(qp_lite_call *c)
{
    return qp_ir_with_number(c->ir, QP_IR_MUL, qp_lite_in(c, 0), -1);
}

/* Of its operand, or of the difference of the two. */
static qp_ir_value *square(qp_lite_call *c)
{
    qp_ir_value *x = c->code ? binary(c) : qp_lite_in(c, 0);
    return qp_ir_binary(c->ir, QP_IR_MUL, x, x);
}

/* The variant is the upper bound, if there is one. A negative one is the lower bound too. */
static qp_ir_value *relu(qp_lite_call *c)
{
    float bound = (float)c->variant;
    return qp_ir_clamp(c->ir, qp_lite_in(c, 0),
                       (qp_interval){ fminf(bound, 0), c->variant ? fabsf(bound) : INFINITY });
}

static qp_ir_value *leaky_relu(qp_lite_call *c)
{
    return qp_ir_with_number(c->ir, QP_IR_LEAKY_RELU, qp_lite_in(c, 0),
                             qp_lite_real_option(c, QP_FIELD_SLOPE));
}

/* Simplifying makes it one op again, where its slopes allow that. */
static qp_ir_value *prelu(qp_lite_call *c)
{
    qp_ir_value *x = qp_lite_in(c, 0), *below = qp_ir_with_number(c->ir, QP_IR_MINIMUM, x, 0);
    below = qp_ir_binary(c->ir, QP_IR_MUL, below, qp_lite_in(c, 1));
    return qp_ir_binary(c->ir, QP_IR_ADD, qp_ir_with_number(c->ir, QP_IR_MAXIMUM, x, 0), below);
}

static qp_ir_value *elu(qp_lite_call *c)
{
    return qp_ir_elu(c->ir, qp_lite_in(c, 0), 1);
}

static qp_ir_value *gelu(qp_lite_call *c)
{
    return qp_ir_unary(c->ir, qp_lite_flag(c, QP_FIELD_BY_TANH) ? QP_IR_GELU_BY_TANH : QP_IR_GELU,
                       qp_lite_in(c, 0));
}

static qp_ir_value *cast(qp_lite_call *c)
{
    return qp_ir_convert_type(c->ir, qp_lite_in(c, 0), result_type(c, 0));
}

static qp_ir_value *select_values(qp_lite_call *c)
{
    qp_ir_value *condition = qp_lite_in(c, 0), *a = qp_lite_in(c, 1);
    bool chooses_rows = c->variant == CHOOSES_ROWS && condition->shape.rank == 1;
    while (chooses_rows && condition->shape.rank < a->shape.rank)
        condition = qp_ir_insert_axis(c->ir, condition, 1);
    return qp_ir_select(c->ir, condition, a, qp_lite_in(c, 2));
}

/* Reductions and normalizations */

static qp_ir_value *reduce(qp_lite_call *c)
{
    qp_ir_value *x = qp_lite_in(c, 0);
    uint32_t axes = qp_ir_read_axes(c->ir, qp_lite_in(c, 1), x->shape.rank);
    qp_ir_value *y = qp_ir_reduce(c->ir, c->code, x, axes);
    return qp_lite_flag(c, QP_FIELD_KEEPS_REDUCED) ? y : qp_ir_remove_axes(c->ir, y, axes);
}

static qp_ir_value *arg(qp_lite_call *c)
{
    qp_ir_value *x = qp_lite_in(c, 0);
    qp_dtype dtype = qp_tflite_dtype((uint64_t)qp_lite_option(c, QP_FIELD_RESULT_TYPE));
    qp_ir_require(c->ir, dtype == QP_INT32 || dtype == QP_INT64,
                  "its option output_type is neither int32 nor int64");
    qp_ir_draft draft = { c->code, QP_IR_IN(x), .dtype = dtype };
    draft.params.axis = axis_at(c, 1, x->shape.rank);
    return qp_ir_add(c->ir, &draft);
}

static qp_ir_value *top_k(qp_lite_call *c)
{
    qp_ir_value *values = qp_ir_top_k(c->ir, qp_lite_in(c, 0), integer_at(c, 1));
    qp_push(c->ir->ctx, &c->results, values);
    qp_push(c->ir->ctx, &c->results, qp_ir_cast(c->ir, values->next_result, result_type(c, 1)));
    return NULL;
}

static qp_ir_value *cumsum(qp_lite_call *c)
{
    qp_ir_value *x = qp_lite_in(c, 0);
    return qp_ir_cumsum(c->ir, x, axis_at(c, 1, x->shape.rank), qp_lite_flag(c, QP_FIELD_REVERSE),
                        qp_lite_flag(c, QP_FIELD_EXCLUSIVE));
}

static qp_ir_value *softmax(qp_lite_call *c)
{
    qp_ir_value *x = qp_lite_in(c, 0);
    float beta = qp_lite_real_option(c, QP_FIELD_BETA);
    return qp_ir_unary(c->ir, QP_IR_SOFTMAX,
                       beta == 1 ? x : qp_ir_with_number(c->ir, QP_IR_MUL, x, beta));
}

/* As its formula, since simplifying decides whether the file may have the operator. */
static qp_ir_value *l2_normalize(qp_lite_call *c)
{
    qp_ir *ir = c->ir;
    qp_ir_value *x = qp_lite_in(c, 0);
    qp_ir_value *sum = qp_ir_reduce(ir, QP_IR_SUM, qp_ir_binary(ir, QP_IR_MUL, x, x),
                                    1U << qp_ir_resolve_axis(ir, -1, x->shape.rank));
    return qp_ir_binary(
        ir, QP_IR_MUL, x,
        qp_ir_unary(ir, QP_IR_RSQRT, qp_ir_with_number(ir, QP_IR_MAXIMUM, sum, 1e-12)));
}

static qp_ir_value *local_response_norm(qp_lite_call *c)
{
    int64_t radius = qp_lite_option(c, QP_FIELD_RADIUS);
    return qp_ir_local_response_norm(
        c->ir, qp_lite_in(c, 0), radius, radius, qp_lite_real_option(c, QP_FIELD_BIAS),
        qp_lite_real_option(c, QP_FIELD_SLOPE), qp_lite_real_option(c, QP_FIELD_BETA));
}

/* Operators that move elements */

/* The shape is an operand, or in old files an option, where [0] stands for a scalar's. */
static qp_ir_value *reshape(qp_lite_call *c)
{
    qp_ir_value *x = qp_lite_in(c, 0), *sizes = qp_lite_optional(c, 1);
    qp_shape shape = qp_lite_list_option(c, QP_FIELD_SIZES);
    if (sizes && sizes->shape.rank == 1)
        shape = qp_ir_read_list(c->ir, sizes);
    else if (shape.rank == 1 && shape.dims[0] == 0)
        shape = QP_SCALAR_SHAPE;
    qp_ir_complete_shape(&shape, x->count);
    return qp_ir_reshape(c->ir, x, &shape);
}

static qp_ir_value *expand_dims(qp_lite_call *c)
{
    qp_ir_value *x = qp_lite_in(c, 0);
    return qp_ir_insert_axis(c->ir, x, axis_at(c, 1, x->shape.rank + 1));
}

static qp_ir_value *squeeze(qp_lite_call *c)
{
    qp_ir_value *x = qp_lite_in(c, 0);
    qp_shape listed = qp_lite_list_option(c, QP_FIELD_SIZES);
    uint32_t axes = 0;
    for (int i = 0; i < listed.rank; i++)
        axes |= 1U << qp_ir_resolve_axis(c->ir, listed.dims[i], x->shape.rank);
    for (int axis = 0; !listed.rank && axis < x->shape.rank; axis++)
        axes |= (uint32_t)(x->shape.dims[axis] == 1) << axis;
    return qp_ir_remove_axes(c->ir, x, axes);
}

static qp_ir_value *transpose(qp_lite_call *c)
{
    return qp_ir_permute(c->ir, qp_lite_in(c, 0), list_at(c, 1));
}

/* The variant is the slot of the shape. */
static qp_ir_value *broadcast(qp_lite_call *c)
{
    qp_shape shape = list_at(c, (size_t)c->variant);
    return qp_ir_broadcast(c->ir, qp_lite_in(c, !c->variant), &shape);
}

static qp_ir_value *tile(qp_lite_call *c)
{
    qp_ir_value *x = qp_lite_in(c, 0);
    qp_shape times = list_at(c, 1);
    qp_ir_require(c->ir, times.rank == x->shape.rank, "its multiples have the wrong length");
    return qp_ir_tile(c->ir, x, times.dims);
}

static qp_ir_value *pad(qp_lite_call *c)
{
    qp_ir_value *x = qp_lite_in(c, 0);
    int32_t before[QP_MAX_RANK], after[QP_MAX_RANK];
    qp_ir_read_pairs(c->ir, qp_lite_in(c, 1), x->shape.rank, before, after);
    return c->code == QP_IR_MIRROR_PAD
               ? qp_ir_mirror_pad(c->ir, x, before, after, qp_lite_flag(c, QP_FIELD_REPEATS_EDGE))
               : qp_ir_pad(c->ir, x, before, after, qp_lite_optional(c, 2));
}

static qp_ir_value *concat(qp_lite_call *c)
{
    int axis = axis_option(c, qp_lite_in(c, 0)->shape.rank);
    return qp_ir_concat(c->ir, qp_lite_operands(c, 0), axis);
}

static qp_ir_value *pack(qp_lite_call *c)
{
    qp_ir_values parts = qp_lite_operands(c, 0);
    qp_ir_require(c->ir, qp_lite_option(c, QP_FIELD_PARTS) == (int64_t)parts.count,
                  "its option values_count is not the number of its operands");
    return qp_ir_stack(c->ir, parts, qp_lite_option(c, QP_FIELD_AXIS));
}

static int64_t part_count(qp_lite_call *c)
{
    int64_t count = qp_lite_option(c, QP_FIELD_PARTS);
    qp_ir_require(c->ir, count == (int64_t)c->node->outputs.count,
                  "it has the wrong number of results");
    return count;
}

static qp_ir_value *unpack(qp_lite_call *c)
{
    c->results =
        qp_ir_unstack(c->ir, qp_lite_in(c, 0), qp_lite_option(c, QP_FIELD_AXIS), part_count(c));
    return NULL;
}

static qp_ir_value *split(qp_lite_call *c)
{
    c->results = qp_ir_split(c->ir, qp_lite_in(c, 1), integer_at(c, 0), part_count(c));
    return NULL;
}

static qp_ir_value *split_by_sizes(qp_lite_call *c)
{
    part_count(c);
    c->results = qp_ir_split_by_sizes(c->ir, qp_lite_in(c, 0), integer_at(c, 2), qp_lite_in(c, 1));
    return NULL;
}

static qp_ir_value *slice(qp_lite_call *c)
{
    return qp_ir_slice_box(c->ir, qp_lite_in(c, 0), qp_lite_in(c, 1), list_at(c, 2));
}

static qp_ir_value *strided_slice(qp_lite_call *c)
{
    qp_ir_strides s = { qp_lite_in(c, 1),
                        qp_lite_in(c, 2),
                        list_at(c, 3),
                        .from_start = qp_lite_option(c, QP_FIELD_OPEN_STARTS),
                        .to_end = qp_lite_option(c, QP_FIELD_OPEN_ENDS),
                        .ellipsis = qp_lite_option(c, QP_FIELD_ELLIPSIS),
                        .new_axes = qp_lite_option(c, QP_FIELD_NEW_AXES),
                        .shrinks = qp_lite_option(c, QP_FIELD_SHRINKS) };
    return qp_ir_strided_slice(c->ir, qp_lite_in(c, 0), s);
}

static qp_ir_value *update_slice(qp_lite_call *c)
{
    return qp_ir_update_slice(c->ir, qp_lite_in(c, 0), qp_lite_in(c, 1), qp_lite_in(c, 2));
}

static qp_ir_value *reverse(qp_lite_call *c)
{
    return qp_ir_reverse_axes(c->ir, qp_lite_in(c, 0), qp_lite_in(c, 1));
}

/* EMBEDDING_LOOKUP has its indices first, and no options. */
static qp_ir_value *gather(qp_lite_call *c)
{
    qp_ir_value *table = qp_lite_in(c, c->variant == SWAPPED),
                *indices = qp_lite_in(c, c->variant != SWAPPED);
    int64_t batch_axes = qp_lite_option(c, QP_FIELD_BATCH_AXES);
    return qp_ir_look_up(c->ir, table, indices, axis_option(c, table->shape.rank),
                         batch_axes < 0 ? batch_axes + indices->shape.rank : batch_axes);
}

static qp_ir_value *reverse_sequences(qp_lite_call *c)
{
    qp_ir_value *x = qp_lite_in(c, 0);
    int batch = qp_ir_resolve_axis(c->ir, qp_lite_option(c, QP_FIELD_BATCH_AXES), x->shape.rank);
    return qp_ir_reverse_sequences(c->ir, x, qp_lite_in(c, 1), batch,
                                   axis_option(c, x->shape.rank));
}

static qp_ir_value *scatter(qp_lite_call *c)
{
    qp_shape shape = list_at(c, 2);
    return qp_ir_scatter_sums(c->ir, &shape, qp_lite_in(c, 0), qp_lite_in(c, 1));
}

static qp_ir_value *segments(qp_lite_call *c)
{
    return qp_ir_reduce_segments(c->ir, c->code, qp_lite_in(c, 0), qp_lite_in(c, 1),
                                 integer_at(c, 2));
}

static qp_ir_value *angle_of_point(qp_lite_call *c)
{
    return qp_ir_atan2(c->ir, qp_lite_in(c, 0), qp_lite_in(c, 1));
}

/* Unlike TensorFlow's op, it also drops a box whose overlap equals the threshold. */
static qp_ir_value *suppress(qp_lite_call *c)
{
    qp_ir *ir = c->ir;
    bool gives_scores = c->variant == GIVES_SCORES;
    qp_ir_require(ir, !gives_scores || qp_ir_read_number(ir, qp_lite_in(c, 5)) == 0,
                  QP_SOFT_SUPPRESSION);
    qp_suppression how = { integer_at(c, 2),
                           nextafterf((float)qp_ir_read_number(ir, qp_lite_in(c, 3)), 0),
                           qp_ir_read_number(ir, qp_lite_in(c, 4)) };
    c->results = qp_ir_suppress(ir, qp_lite_in(c, 0), qp_lite_in(c, 1), how, gives_scores);
    return NULL;
}

/* Shapes and indices */

static qp_ir_value *shape_of(qp_lite_call *c)
{
    const qp_shape *shape = &qp_lite_in(c, 0)->shape;
    return qp_ir_list(c->ir, result_type(c, 0), shape->dims, (size_t)shape->rank);
}

static qp_ir_value *rank_of(qp_lite_call *c)
{
    return qp_ir_scalar(c->ir, QP_INT32, qp_lite_in(c, 0)->shape.rank);
}

static qp_ir_value *zeros_like(qp_lite_call *c)
{
    const qp_ir_value *x = qp_lite_in(c, 0);
    return qp_ir_broadcast(c->ir, qp_ir_scalar(c->ir, x->dtype, 0), &x->shape);
}

static qp_ir_value *broadcast_shapes(qp_lite_call *c)
{
    qp_shape shape = list_at(c, 0), other = list_at(c, 1);
    qp_ir_require(c->ir, qp_broadcast_shapes(&shape, &other), "its shapes do not broadcast");
    return qp_ir_list(c->ir, result_type(c, 0), shape.dims, (size_t)shape.rank);
}

static qp_ir_value *range(qp_lite_call *c)
{
    double numbers[3];
    for (size_t slot = 0; slot < 3; slot++)
        numbers[slot] = qp_ir_read_number(c->ir, qp_lite_in(c, slot));
    return qp_ir_range(c->ir, result_type(c, 0), numbers[0], numbers[1], numbers[2]);
}

static qp_ir_value *one_hot(qp_lite_call *c)
{
    qp_ir_value *indices = qp_lite_in(c, 0);
    qp_ir_value *marks = qp_ir_mark_indices(c->ir, indices, axis_option(c, indices->shape.rank + 1),
                                            (double)integer_at(c, 1));
    return qp_ir_select(c->ir, marks, qp_lite_in(c, 2), qp_lite_in(c, 3));
}

/* Subgraphs */

static bool decide(qp_lite_call *c, qp_ir_values condition)
{
    double truth = 0;
    qp_ir_require(
        c->ir, condition.count == 1 && qp_ir_is_scalar(condition.items[0], &truth),
        "its condition depends on the values of the inputs, and not on their shapes alone");
    return truth != 0;
}

static qp_ir_value *branch(qp_lite_call *c)
{
    bool holds = decide(c, (qp_ir_values){ (qp_ir_value *[]){ qp_lite_in(c, 0) }, 1, 1 });
    qp_lite_option(c, holds ? QP_FIELD_SECOND_GRAPH : QP_FIELD_FIRST_GRAPH);
    c->results = qp_lite_call_graph(c, holds ? QP_FIELD_FIRST_GRAPH : QP_FIELD_SECOND_GRAPH,
                                    qp_lite_operands(c, 1));
    return NULL;
}

static qp_ir_value *loop(qp_lite_call *c)
{
    qp_lite_option(c, QP_FIELD_SECOND_GRAPH); /* which a loop with no steps does not call */
    c->results = qp_lite_operands(c, 0);
    while (decide(c, qp_lite_call_graph(c, QP_FIELD_FIRST_GRAPH, c->results)))
        c->results = qp_lite_call_graph(c, QP_FIELD_SECOND_GRAPH, c->results);
    return NULL;
}

/* Its name and attributes let a delegate replace the subgraph, which defines what it computes. */
static qp_ir_value *composite(qp_lite_call *c)
{
    c->results = qp_lite_call_graph(c, QP_FIELD_FIRST_GRAPH, qp_lite_operands(c, 0));
    return NULL;
}

#define ROW(names, ...)                                                                            \
    {                                                                                              \
        names, .translate = __VA_ARGS__                                                            \
    }

const qp_lite_row qp_lite_rows[] = {
    ROW("CONV_2D,DEPTHWISE_CONV_2D", conv, .is_layer = true),
    ROW("CONV_3D", conv_3d, .is_layer = true),
    ROW("TRANSPOSE_CONV", transposed_conv, .is_layer = true),
    ROW("custom Convolution2DTransposeBias", mediapipe_transposed_conv, .is_layer = true),
    ROW("FULLY_CONNECTED", dense, .is_layer = true),
    ROW("BATCH_MATMUL", matmul, .is_layer = true),
    ROW("MAX_POOL_2D,AVERAGE_POOL_2D", pool),
    ROW("RESIZE_BILINEAR,RESIZE_NEAREST_NEIGHBOR", resize),
    ROW("SPACE_TO_BATCH_ND,BATCH_TO_SPACE_ND", blocks),
    ROW("SPACE_TO_DEPTH", depth_and_space),
    ROW("DEPTH_TO_SPACE", depth_and_space, .variant = TO_SPACE),

    ROW("DEQUANTIZE,DENSIFY", same),
    ROW("LOGISTIC,TANH,HARD_SWISH,ABS,SIGN,SQRT,RSQRT,EXP,LOG,SIN,COS,FLOOR", unary),
    ROW("LOGICAL_NOT,LOG_SOFTMAX", unary),
    ROW("CEIL", unary, QP_IR_CEIL),
    ROW("ROUND", unary, QP_IR_ROUND),
    ROW("ADD,SUB,MUL,DIV,FLOOR_DIV,FLOOR_MOD,POW,MAXIMUM,MINIMUM,GATHER_ND", binary),
    ROW("EQUAL,NOT_EQUAL,LESS,LESS_EQUAL,LOGICAL_AND,LOGICAL_OR", binary),
    ROW("GREATER", binary, QP_IR_LESS, SWAPPED),
    ROW("GREATER_EQUAL", binary, QP_IR_LESS_EQUAL, SWAPPED),
    ROW("ADD_N", add_all),
    ROW("NEG", negate),
    ROW("SQUARE", square),
    ROW("SQUARED_DIFFERENCE", square, QP_IR_SUB),
    ROW("RELU", relu),
    ROW("RELU6", relu, .variant = 6),
    ROW("RELU_0_TO_1", relu, .variant = 1),
    ROW("RELU_N1_TO_1", relu, .variant = -1),
    ROW("LEAKY_RELU", leaky_relu),
    ROW("PRELU", prelu),
    ROW("ELU", elu),
    ROW("GELU", gelu),
    ROW("ATAN2", angle_of_point),
    ROW("CAST", cast),
    ROW("SELECT", select_values, .variant = CHOOSES_ROWS),
    ROW("SELECT_V2", select_values),

    ROW("SUM,MEAN,REDUCE_PROD,REDUCE_MAX,REDUCE_MIN,REDUCE_ANY,REDUCE_ALL", reduce),
    ROW("ARG_MAX,ARG_MIN", arg),
    ROW("TOPK_V2", top_k),
    ROW("CUMSUM", cumsum),
    ROW("SOFTMAX", softmax),
    ROW("L2_NORMALIZATION", l2_normalize),
    ROW("LOCAL_RESPONSE_NORMALIZATION", local_response_norm),

    ROW("RESHAPE", reshape),
    ROW("EXPAND_DIMS", expand_dims),
    ROW("SQUEEZE", squeeze),
    ROW("TRANSPOSE", transpose),
    ROW("BROADCAST_TO", broadcast, .variant = 1),
    ROW("FILL", broadcast),
    ROW("TILE", tile),
    ROW("PAD,PADV2,MIRROR_PAD", pad),
    ROW("CONCATENATION", concat),
    ROW("PACK", pack),
    ROW("UNPACK", unpack),
    ROW("SPLIT", split),
    ROW("SPLIT_V", split_by_sizes),
    ROW("SLICE", slice),
    ROW("STRIDED_SLICE", strided_slice),
    ROW("DYNAMIC_UPDATE_SLICE", update_slice),
    ROW("REVERSE_V2", reverse),
    ROW("GATHER", gather),
    ROW("EMBEDDING_LOOKUP", gather, .variant = SWAPPED),
    ROW("REVERSE_SEQUENCE", reverse_sequences),
    ROW("SCATTER_ND", scatter),
    ROW("UNSORTED_SEGMENT_SUM", segments, QP_IR_ADD),
    ROW("UNSORTED_SEGMENT_PROD", segments, QP_IR_MUL),
    ROW("UNSORTED_SEGMENT_MAX", segments, QP_IR_MAXIMUM),
    ROW("UNSORTED_SEGMENT_MIN", segments, QP_IR_MINIMUM),
    ROW("NON_MAX_SUPPRESSION_V4", suppress),
    ROW("NON_MAX_SUPPRESSION_V5", suppress, .variant = GIVES_SCORES),

    ROW("SHAPE", shape_of),
    ROW("RANK", rank_of),
    ROW("ZEROS_LIKE", zeros_like),
    ROW("BROADCAST_ARGS", broadcast_shapes),
    ROW("RANGE", range),
    ROW("ONE_HOT", one_hot),

    ROW("IF", branch),
    ROW("WHILE", loop),
    ROW("STABLEHLO_COMPOSITE", composite),

    ROW("CALL_ONCE", qp_lite_call_once),
    ROW("VAR_HANDLE", qp_lite_var_handle),
    ROW("READ_VARIABLE", qp_lite_read_variable),
    ROW("ASSIGN_VARIABLE", qp_lite_assign_variable),
    { 0 },
};
