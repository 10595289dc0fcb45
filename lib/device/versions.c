#include "lib/device/versions.h"

#include "lib/device/operators.h"

/* What an op may use that came with a later version of its operator, or with a later release. */
typedef enum feature {
    ANY = 1 << 0,
    INT16 = 1 << 1,
    INT4_WEIGHTS = 1 << 2,
    SCALE_PER_CHANNEL = 1 << 3,
    GROUPS = 1 << 4,
    DILATION = 1 << 5,
    ACTIVATION = 1 << 6,
    NOT_TWO_AXES = 1 << 7,
    FIVE_AXES = 1 << 8,
    MULTIPLIER_OVER_ONE = 1 << 9,
    ALIGNED_CORNERS = 1 << 10,
    HALF_PIXELS = 1 << 11,
    BATCH_AXES = 1 << 12,
    TRUTH_VALUES = 1 << 13,
} feature;

/* A row applies to an op that has all its features, and whose last operand has its type, if it
 * names one. `release` is the minor number of a TensorFlow Lite 2.x from which on it is computed
 * correctly. Where a version is older than its release, the reference kernels load no newer one. */
static const struct requirement {
    qp_ir_code code;
    uint32_t features;
    int version, release;
    qp_dtype dtype;
} requirements[] = {
    { QP_IR_CONV, GROUPS, 6, 9, 0 },
    { QP_IR_CONV, INT4_WEIGHTS, 7, 13, 0 },
    { QP_IR_CONV, INT4_WEIGHTS | INT16, 8, 19, 0 }, /* 2.14 to 2.18 give garbage */
    { QP_IR_DEPTHWISE, DILATION, 2, 0, 0 },
    { QP_IR_DEPTHWISE, INT4_WEIGHTS, 6, 13, 0 },
    { QP_IR_TRANSPOSED_CONV, ANY, 3, 0, 0 },
    { QP_IR_TRANSPOSED_CONV, ACTIVATION, 4, 13, 0 },
    { QP_IR_DENSE, NOT_TWO_AXES, 5, 0, 0 },
    { QP_IR_DENSE, INT4_WEIGHTS, 10, 13, 0 },
    { QP_IR_DENSE, SCALE_PER_CHANNEL, 10, 13, 0 }, /* 2.7 gives a constant */
    { QP_IR_DENSE, INT4_WEIGHTS | SCALE_PER_CHANNEL, 11, 19, 0 },
    { QP_IR_DENSE, INT4_WEIGHTS | INT16, 11, 19, 0 },
    { QP_IR_RESIZE_NEAREST, ALIGNED_CORNERS, 3, 0, 0 },
    { QP_IR_RESIZE_NEAREST, HALF_PIXELS, 3, 0, 0 },
    { QP_IR_RESIZE_BILINEAR, HALF_PIXELS, 3, 0, 0 },
    { QP_IR_SPACE_TO_BATCH, INT16, 0, 13, 0 },
    { QP_IR_BATCH_TO_SPACE, INT16, 0, 13, 0 },
    { QP_IR_ADD, ANY, 4, 0, QP_INT64 },
    { QP_IR_SUB, ANY, 4, 0, QP_INT64 },
    { QP_IR_MUL, ANY, 5, 0, QP_INT64 },
    { QP_IR_MUL, MULTIPLIER_OVER_ONE, 3, 0, 0 },
    { QP_IR_GELU, ANY, 0, 9, 0 },
    { QP_IR_GELU_BY_TANH, ANY, 0, 9, 0 },
    { QP_IR_SIGN, ANY, 0, 13, 0 },
    { QP_IR_CAST, ANY, 2, 0, QP_UINT32 },
    { QP_IR_CAST, ANY, 3, 8, QP_INT8 },
    { QP_IR_CAST, ANY, 4, 9, QP_UINT16 },
    { QP_IR_SEGMENT_SUM, ANY, 0, 13, 0 },
    { QP_IR_SEGMENT_PROD, ANY, 0, 13, 0 },
    { QP_IR_SEGMENT_MAX, ANY, 0, 13, 0 },
    { QP_IR_SEGMENT_MIN, ANY, 0, 13, 0 },
    { QP_IR_TOP_K, INT16, 0, 13, 0 },
    { QP_IR_TRANSPOSE, TRUTH_VALUES, 3, 0, 0 },
    { QP_IR_SLICE, TRUTH_VALUES, 3, 0, 0 },
    { QP_IR_SLICE, FIVE_AXES, 4, 0, 0 },
    { QP_IR_UPDATE_SLICE, ANY, 0, 9, 0 },
    { QP_IR_UPDATE_SLICE, ANY, 0, 17, QP_INT64 },
    { QP_IR_BROADCAST, ANY, 2, 0, 0 },
    { QP_IR_MIRROR_PAD, INT16, 0, 13, 0 },
    { QP_IR_GATHER, TRUTH_VALUES, 3, 0, 0 },
    { QP_IR_GATHER, BATCH_AXES, 5, 0, 0 },
    { QP_IR_GATHER, ANY, 6, 13, QP_INT16 },
    { QP_IR_GATHER_ND, ANY, 4, 13, QP_INT16 },
};

/* A feature means something only for the ops whose rows name it. */
static uint32_t features_of(const qp_ir_op *op)
{
    const qp_ir_value *x = op->in[0], *y = op->in[op->in_count > 1], *out = op->out;
    const qp_ir_params *p = &op->params;
    float product = x->quantization.scale * y->quantization.scale;
    int rank = out->shape.rank;
    bool resizes = qp_operator_of(op)->constants == QP_TAKES_IMAGE_SIZE;
    return ANY | INT16 * (x->dtype == QP_INT16) |
           INT4_WEIGHTS * (y->weights && y->weights->bits == 4) |
           SCALE_PER_CHANNEL * (y->weights && y->weights->per_channel && qp_ir_channels(out) > 1) |
           GROUPS * (qp_ir_channels(x) != (size_t)y->shape.dims[2]) |
           DILATION * (p->window.dilation[0] > 1 || p->window.dilation[1] > 1) |
           ACTIVATION * !qp_interval_equal(op->clamp, QP_UNBOUNDED) | NOT_TWO_AXES * (rank != 2) |
           FIVE_AXES * (rank > 4) |
           MULTIPLIER_OVER_ONE * (product > 0 && product >= out->quantization.scale) |
           ALIGNED_CORNERS * (resizes && p->resize.align_corners) |
           HALF_PIXELS * (resizes && p->resize.half_pixel_centers) |
           BATCH_AXES * (p->batch_axes > 0) | TRUTH_VALUES * (x->dtype == QP_BOOL);
}

qp_operator_age qp_operator_age_of(const qp_ir_op *op)
{
    /* Many integer kernels came with no version of their own, so no older release is claimed. */
    enum { OLDEST_RELEASE = 7 };
    const qp_operator *row = qp_operator_of(op);
    qp_kernel_type type =
        qp_kernel_type_of(qp_ir_is_quantized(op->out) ? op->out : qp_main_operand(op));
    int version = type == QP_KERNEL_INT16                                     ? row->int16_version
                  : type == QP_KERNEL_INT8 || type == QP_KERNEL_SMALL_INTEGER ? row->int8_version
                                                                              : 1;
    qp_operator_age age = { version, OLDEST_RELEASE };
    for (const struct requirement *r = requirements; r < requirements + QP_LENGTH(requirements);
         r++) {
        bool has_type = !r->dtype || op->in[op->in_count - 1]->dtype == r->dtype ||
                        (op->in_count == 1 && op->out->dtype == r->dtype);
        if (r->code != op->code || !has_type || r->features & ~features_of(op))
            continue;
        age.version = r->version > age.version ? r->version : age.version;
        age.release = r->release > age.release ? r->release : age.release;
    }
    return age;
}

qp_str qp_min_runtime_version(const qp_ir *file)
{
    int release = 0;
    qp_ir_graphs graphs = qp_ir_all_graphs(file);
    QP_EACH (graph, graphs)
        QP_EACH (op, (*graph)->ops) {
            int own = qp_operator_age_of(*op).release;
            release = own > release ? own : release;
        }
    return qp_format(file->ctx, "2.%d.0", release);
}
