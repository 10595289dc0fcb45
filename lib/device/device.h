/* A device is data: which operators it runs with which types, within which limits, and how it
 * rounds. Its kernels check few of those limits, and compute garbage or abort instead. The passes
 * get the device from their caller, and name none. */
#ifndef QP_DEVICE_DEVICE_H
#define QP_DEVICE_DEVICE_H

#include "lib/device/operators.h"

typedef enum qp_kernel_rule {
    QP_SHARES_GRID = 1 << 0, /* it cannot rescale: operands and result share scale and zero point */
    QP_TAKES_SMALL_INTEGERS = 1 << 1, /* also int8, uint8 and int16 that are not quantized */
    QP_TAKES_ALL_INTEGERS = 1 << 2,   /* but uint64 */
    QP_NO_INT4 = 1 << 3,
    QP_NO_INT4_WITH_INT16 = 1 << 4,
    QP_NEEDS_COARSE_INPUT = 1 << 5, /* it aborts on an operand with less than `least_input_scale` */
    QP_CODES_AS_INT32 = 1 << 6,     /* where it has no kernel for codes, they are cast to int32 */
    QP_COMPOSED = 1 << 7,           /* where it has no kernel, lowering builds it from others */
    QP_WORKS_IN_PLACE = 1 << 8,     /* it may write over an operand */
    QP_WRONG_IF_RESCALING = 1 << 9, /* it ignores the grid of its result */
    QP_PADS_WRONGLY = 1 << 10,      /* with the code 0, and not with the zero point */
    QP_TWO_AXES_IN_INT16 = 1 << 11, /* with more, runtimes before 2.19 give garbage */
    QP_IGNORES_ACTIVATION = 1 << 12,
    QP_GROUPS_IN_INT8_ONLY = 1 << 13,      /* with int16 or int4, groups give garbage */
    QP_NO_INT4_AT_ODD_DEPTH = 1 << 14,     /* with a multiplier, a batch or dilation */
    QP_PER_CHANNEL_IN_INT8_ONLY = 1 << 15, /* with int16 or int4, its weights have one scale */
    QP_NO_WIDE_OR_UNSIGNED = 1 << 16,      /* in any operand or result: qp_is_wide_or_unsigned */
    QP_GIVES_NO_TRUTH_VALUES = 1 << 17,
    QP_BETTER_AS_POOL = 1 << 18, /* a pool does its work faster, or in more types */
    QP_CROPS_WRONGLY = 1 << 19,  /* its result must have the size that Keras would give it */
} qp_kernel_rule;

typedef struct qp_kernel {
    uint32_t types; /* of qp_kernel_type; 0 if the device lacks the operator */
    int most_axes;  /* 0 for any number; with a limit, ranks.c must know how to merge its axes */
    uint32_t rules;
    qp_quantization fixed; /* of its int8 result, if the kernel dictates that */
} qp_kernel;

/* What an NPU takes of an operator. The rest runs in the device's kernels, on the CPU. */
typedef struct qp_npu_kernel {
    uint32_t types;                   /* of qp_kernel_type */
    bool takes_plain_int8;            /* that is not quantized, such as the bytes of a table */
    bool (*fits)(const qp_ir_op *op); /* its shapes and parameters; NULL if all do */
} qp_npu_kernel;

typedef struct qp_device {
    const char *name;         /* as messages give it */
    bool is_for_micro;        /* its files run in TensorFlow Lite Micro */
    bool needs_numeric_ends;  /* an input or output of truth values must be int8 */
    bool initializes_late;    /* its compiler moves CALL_ONCE behind the first reads of variables */
    const qp_kernel *kernels; /* as qp_operator_index numbers them */
    const qp_npu_kernel *npu; /* likewise; NULL if it has none */
    int most_axes;            /* of any op that is no reshape */
    size_t most_joined;       /* operands of a concatenation */
    float largest_multiplier; /* of a kernel: its operands' scales over its result's */
    float least_input_scale;
    /* One for each set of kernels. A file is measured with all, and tuned with the first two. */
    qp_rounding roundings[QP_ROUNDING_COUNT];
    size_t rounding_count;
} qp_device;

/* How a device's kernel differs from that of the device that it is derived from. */
typedef struct qp_kernel_change {
    uint32_t lacks; /* of qp_kernel_type */
    int most_axes;  /* 0 for no change */
    uint32_t rules; /* beside those that it had */
    uint32_t gains; /* of qp_kernel_type */
} qp_kernel_change;

/* A copy of `base` with these changes, which qp_operator_index numbers. */
qp_device *qp_derive_device(qp_ctx *ctx, const qp_device *base,
                            const qp_kernel_change changes[QP_OPERATOR_COUNT]);

static inline const qp_kernel *qp_kernel_of(const qp_device *device, const qp_ir_op *op)
{
    return &device->kernels[qp_operator_index(op)];
}

/* Whether the op's kernel has any of these rules. */
static inline bool qp_has_rule(const qp_device *device, const qp_ir_op *op, uint32_t rules)
{
    return (qp_kernel_of(device, op)->rules & rules) != 0;
}

/* Whether the device runs an op on codes of 8 or 16 bits. */
static inline bool qp_has_kernel(const qp_device *device, const qp_ir_op *op, int bits)
{
    return qp_kernel_of(device, op)->types & (bits == 8 ? QP_KERNEL_INT8 : QP_KERNEL_INT16);
}

static inline bool qp_is_wide_or_unsigned(qp_dtype dtype)
{
    return dtype == QP_INT64 || dtype == QP_UINT8 || dtype == QP_UINT16;
}

/* Whether the op's kernel takes its types. Floats pass, since their width is yet to be chosen. */
bool qp_takes_type(const qp_device *device, const qp_ir_op *op);

/* Whether the op is within the limits on axes and on operands. */
bool qp_takes_shapes(const qp_device *device, const qp_ir_op *op);

/* What a layer may have whose activations and weights have so many bits. */
bool qp_takes_int4(const qp_device *device, const qp_ir_op *layer, int bits);
bool qp_takes_groups(const qp_device *device, const qp_ir_op *layer, int bits, int weight_bits);
bool qp_takes_channel_scales(const qp_device *device, const qp_ir_op *layer, int bits,
                             int weight_bits);

/* Whether the device computes an op of a file, and does so correctly. */
bool qp_runs(const qp_device *device, const qp_ir_op *op);

/* Whether the device has an NPU that takes the op at 8 bits, as far as its shapes go. */
bool qp_fits_npu(const qp_device *device, const qp_ir_op *op);

/* Whether the NPU takes an op of a file. */
bool qp_runs_on_npu(const qp_device *device, const qp_ir_op *op);

#endif
