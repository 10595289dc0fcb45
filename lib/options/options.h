/* What the caller asked for. lib/run parses it; analyses and emitters read it. */
#ifndef QP_OPTIONS_OPTIONS_H
#define QP_OPTIONS_OPTIONS_H

#include "lib/base/context.h"
#include "lib/formats/pictures/pixels.h"

typedef enum qp_mode {
    QP_MODE_TRAINING,
    QP_MODE_EVAL,
    QP_MODE_QDQ_TRAINING,
    QP_MODE_OBSERVE,
    QP_MODE_CONVERT,
    QP_MODE_WEIGHTS,
    QP_MODE_TFLITE,
} qp_mode;

typedef enum qp_rules { QP_RULES_FULL, QP_RULES_CONTRIB } qp_rules;
typedef enum qp_io { QP_IO_INTEGER, QP_IO_FLOAT } qp_io;
typedef enum qp_device_name {
    QP_DEVICE_LITERT,
    QP_DEVICE_MICRO,
    QP_DEVICE_ETHOS_U55,
    QP_DEVICE_ETHOS_U65,
    QP_DEVICE_ETHOS_U85,
} qp_device_name;
typedef enum qp_variable_kind { QP_VARIABLES_REF, QP_VARIABLES_RESOURCE } qp_variable_kind;
typedef enum qp_target { QP_TARGET_CONVERTER, QP_TARGET_TFLITE } qp_target;

/* The forms that a model comes and goes in. */
typedef enum qp_container {
    QP_CONTAINER_SAME,
    QP_CONTAINER_GRAPHDEF,
    QP_CONTAINER_METAGRAPH,
    QP_CONTAINER_SAVEDMODEL,
    QP_CONTAINER_HEADER,     /* a .tflite file as source code; written only */
    QP_CONTAINER_CHECKPOINT, /* a MetaGraphDef with its variables' values; read only */
} qp_container;

typedef enum qp_encoding { QP_ENCODING_SAME, QP_ENCODING_BINARY, QP_ENCODING_TEXT } qp_encoding;

enum { QP_NEVER = -1 };

struct qp_options {
    qp_mode mode;
    qp_rules rules;
    int64_t weight_bits, activation_bits, bits;
    bool symmetric, per_channel, strict, tune, channels_last;
    int64_t quant_delay;
    int64_t freeze_bn_delay;    /* or QP_NEVER */
    int64_t max_flash, max_ram; /* in bytes, or QP_NEVER */
    int64_t sample_rate;        /* in hertz, or QP_NEVER */
    double ema_decay;
    double min_snr, min_r2; /* NaN if there is none */
    qp_io io;
    qp_pixels pixels;
    qp_device_name device;
    qp_variable_kind variables;
    qp_target target;
    qp_str scope, exclude, precision, inputs, outputs, states, signature, tags;
    qp_container container;
    qp_encoding encoding;

    uint64_t given; /* a bit for each option that was set, by its index */
};

static inline bool qp_mode_is_frozen(qp_mode mode)
{
    return mode >= QP_MODE_OBSERVE;
}

/* Whether this is a training or eval graph that mode=tflite is to convert. */
static inline bool qp_trains_for_tflite(const qp_options *options)
{
    return options->target == QP_TARGET_TFLITE && options->mode <= QP_MODE_EVAL;
}

/* Whether a name is one of these comma-separated scopes, or lies under one. */
bool qp_is_in_scope(qp_str name, qp_str scopes);

/* Whether one of the globs of `exclude` matches a node. */
bool qp_options_exclude(qp_ctx *ctx, const qp_options *options, qp_str node_name);

/* Whether `scope` and `exclude` leave a node to be rewritten. */
bool qp_options_select(qp_ctx *ctx, const qp_options *options, qp_str node_name);

#endif
