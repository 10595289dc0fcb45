/* A result as plain records, which point at no node. api/openapi.json describes them as JSON.
 *
 * An entry is a match, a skip, or a join: any other node at which the results of several entries
 * meet, such as a residual add. */
#ifndef QP_REPORT_RECORDS_H
#define QP_REPORT_RECORDS_H

#include "lib/base/types.h"

typedef struct qp_entry {
    qp_str name, op_name;
    qp_strs after; /* the nearest entries that feed it */
} qp_entry;

typedef QP_VEC(qp_entry) qp_entries;

typedef struct qp_match_record {
    qp_entry entry;
    const char *label;      /* of the layer, such as "conv"; NULL for a lookup */
    const char *activation; /* the label of the fused one, or NULL */
    bool has_bias, is_folded, has_snr, has_result_snr;
    const char *weights_kind; /* NULL if both operands are data */
    qp_str weights_source;
    const qp_shape *weights_shape;
    qp_strs nodes, quantizers;
    double snr_db, result_snr_db; /* of its weights, and of its result in a .tflite file */
} qp_match_record;

typedef enum qp_quantizer_role { QP_ON_WEIGHTS, QP_ON_ACTIVATION, QP_ON_INPUT } qp_quantizer_role;

typedef struct qp_quantizer_record {
    qp_str name, tensor;
    const char *rule;
    qp_quantizer_role role;
    int bits;
    bool per_channel, has_range;
    float low, high;
} qp_quantizer_record;

typedef struct qp_skip_record {
    qp_entry entry;
    const char *reason;
    qp_str detail;
    qp_remedy remedy;
    bool is_layer, is_float;
} qp_skip_record;

typedef struct qp_variable_record {
    qp_str name, initializer;
    qp_dtype dtype;
    qp_shape shape;
} qp_variable_record;

/* How the float model and the file do against the samples' labels. */
typedef struct qp_task_record {
    const char *metric; /* NULL if there are no labels */
    qp_str output;
    double of_float, of_file;
} qp_task_record;

typedef struct qp_summary {
    uint64_t layers, layers_quantized, batch_norms_folded, quantizers, float_ops;
    uint64_t nodes_before, nodes_after, bytes_before, bytes_after;
    bool fully_quantized;
    size_t held_out;
    double snr_db; /* of the worst output; NaN unless the mode measures it */
    qp_task_record task;
} qp_summary;

typedef struct qp_report {
    const qp_options *options;
    qp_summary summary;
    QP_VEC(qp_skip_record) skipped;
    qp_warning obstacle; /* why the result is not fully quantized, if no skip says so */

    /* Nothing but the report's JSON reads the rest, so a mode may leave it until that is wanted. */
    qp_strs inputs, outputs;
    QP_VEC(qp_match_record) matches;
    QP_VEC(qp_quantizer_record) quantizers;
    qp_entries joins;
    QP_VEC(qp_variable_record) variables;
    qp_str signature, converter;     /* JSON objects, where a TensorFlow graph has them */
    const struct qp_candidate *file; /* what a .tflite file was written from */
    size_t arena_bytes;              /* that file's, in Micro; 0 for other devices */
} qp_report;

#endif
