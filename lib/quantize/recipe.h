/* A recipe holds every decision that turns a float model into a quantized one for a device. It is
 * filled in by ranges.h, then precisions.h, and then scales.h. Tuning may improve its layers'
 * weights and biases, and lower.h carries it out.
 *
 * In this folder, a code is a quantized integer, and a grid is a scale with its zero point. */
#ifndef QP_QUANTIZE_RECIPE_H
#define QP_QUANTIZE_RECIPE_H

#include "lib/device/device.h"
#include "lib/ir/rewrite.h"
#include "lib/options/options.h"

/* How the file holds a value. */
typedef struct qp_coding {
    qp_dtype dtype;
    qp_quantization grid; /* all zeros if it is not quantized */
} qp_coding;

typedef struct qp_value_recipe {
    qp_interval range;  /* empty if it is not known */
    bool is_given;      /* by training or by the caller, so it is taken as it is */
    bool is_masked;     /* see masks.h */
    bool is_float_end;  /* an input or output that the options keep in float */
    uint8_t input_bits; /* of an input: 8 or 16, or 0 for float */
    qp_coding coding;   /* in which its op, or the caller, gives it */
} qp_value_recipe;

/* Why an op has its precision. The report gives it as the reason for an op in float. */
typedef enum qp_precision_cause {
    QP_BY_DEFAULT,
    QP_BY_PRECISION, /* the option */
    QP_BY_EXCLUSION, /* the options scope and exclude */
    QP_BY_TRAINING,  /* other layers were trained with quantizers, and it was not */
    QP_BY_KERNELS,   /* the runtime lacks a kernel in the precision that was asked for */
    QP_BY_NO_RANGE,
    QP_BY_INDICES,    /* it decides an index or a whole level: see exact.h */
    QP_BY_NEIGHBOURS, /* it only moves or compares values, between ops in float */
} qp_precision_cause;

typedef struct qp_op_recipe {
    uint8_t bits; /* of its real values: 8 or 16, or 0 for float */
    uint8_t weight_bits;
    qp_precision_cause cause;
    uint8_t wanted_bits, wanted_weight_bits; /* as asked for, whatever kernels there are */
    qp_coding *operands;                     /* by slot: what each is converted to */
    /* Of a quantized layer. Layers with the same float weights may share the rounded ones. */
    qp_ir_weights *weights;
    int64_t *bias;
    const struct qp_fused_lstm *lstm; /* that takes the place of the op's loop, or NULL */
} qp_op_recipe;

typedef struct qp_recipe {
    const qp_ir *ir;
    const qp_options *options;
    const qp_device *device;
    const qp_ir_readers *readers;
    bool has_samples;
    qp_value_recipe *values; /* by id */
    qp_op_recipe *ops;       /* by id */
    float mask_size;         /* what stands for the huge constants of masks */
    qp_coding *outputs;      /* what each is converted to */
} qp_recipe;

/* With no ranges and no precisions yet. */
qp_recipe *qp_recipe_new(const qp_ir *ir, const qp_options *options, const qp_device *device,
                         bool has_samples);

/* The quantization that covers a range and zero. That of 16 bits is symmetric. */
qp_quantization qp_quantization_for(qp_interval range, int bits);

/* The extremes of a binary op over the four pairs of its operands' bounds. */
qp_interval qp_corners(qp_ir_code code, qp_interval a, qp_interval b);

static inline qp_dtype qp_dtype_of_bits(int bits)
{
    return bits == 8 ? QP_INT8 : bits == 16 ? QP_INT16 : QP_FLOAT32;
}

static inline bool qp_quantization_equal(qp_quantization a, qp_quantization b)
{
    return a.scale == b.scale && a.zero_point == b.zero_point;
}

/* Whether an op is a quantizer that the model was trained with. */
static inline bool qp_is_quantizer(const qp_ir_op *op)
{
    return op->code == QP_IR_FAKE_QUANT;
}

/* Whether a value is real numbers that depend on the inputs. */
static inline bool qp_is_activation(const qp_ir_value *value)
{
    return qp_ir_is_real(value) && !value->data;
}

#endif
