/* The boundary between a model's format and the IR. Each format has one front end, which is a row
 * in lib/run/job.c. What comes after it does not know where the model came from. */
#ifndef QP_SOURCE_SOURCE_H
#define QP_SOURCE_SOURCE_H

#include "lib/execute/samples.h"
#include "lib/formats/archive/unpack.h"
#include "lib/options/options.h"
#include "lib/source/ranges.h"

typedef struct qp_source qp_source;

typedef struct qp_front_end {
    /* Reads the upload and the ranges, and ends the model where the options say. It fills in the
     * second part of the source. */
    void (*read)(qp_source *source);
    /* Fails with unsupported_graph for the ops that no translation knows. It needs no shapes. */
    void (*check_ops)(const qp_source *source);
    /* Translates the model at the shapes of `samples.inputs`, or fails with unsupported_graph. It
     * shows each value to qp_ranges_give, and notes the first batch norm. The quantizers are those
     * that it was trained with. */
    qp_ir *(*import)(qp_source *source, bool omits_quantizers);
    /* Fails with unsupported_graph for nodes that the IR's provenance names, perhaps more than
     * once each, with a remedy that cuts them off. */
    void (*refuse)(const qp_source *source, qp_strs nodes, qp_str reason);

    bool moves_channels; /* `import` carries out channels_last, since its ops name their layout */
} qp_front_end;

/* A pair of the option `states`: the position of its input, and the name of its output. */
typedef struct qp_named_state {
    size_t input;
    qp_str output;
} qp_named_state;

struct qp_source {
    qp_ctx *ctx;
    const qp_front_end *front_end;
    qp_options *options;
    qp_upload upload; /* open */
    qp_file file;     /* the one that showed the format, unless that is TensorFlow's */
    qp_str ranges_file, samples_file, validation_file; /* `data` is NULL if it was not sent */
    qp_files sample_folder, validation_folder;         /* their files are then empty, but sent */

    void *model; /* the front end's own */
    size_t node_count;
    qp_strs inputs, outputs; /* the names of those tensors, for the report */
    qp_ranges ranges;
    qp_samples samples; /* the front end describes each input: its names, its type and its shape */

    qp_samples validation;
    QP_VEC(qp_named_state) states;
};

/* For a source that has been read: binds the samples, which settles the inputs' open sizes, and
 * imports the model. The IR is not pruned. */
qp_ir *qp_source_import(qp_source *source);

/* After that: imports it again, without the quantizers that it was trained with. */
qp_ir *qp_source_import_unquantized(qp_source *source);

#endif
