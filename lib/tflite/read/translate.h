/* Runs through the operators of a .tflite file's subgraphs, and adds the IR's ops for each. Loops
 * are unrolled and calls inlined. */
#ifndef QP_TFLITE_READ_TRANSLATE_H
#define QP_TFLITE_READ_TRANSLATE_H

#include "lib/tflite/read/model.h"

#define QP_LITE_UNKNOWN_OPERATOR "that operator is not supported"

typedef struct qp_lite_variable qp_lite_variable;

typedef struct qp_lite_translator {
    qp_ir *ir;
    const qp_lite_model *model;
    qp_map rows;             /* by the operator's name */
    qp_ir_value **constants; /* by a tensor's id in the model, once it has been read */
    qp_ir_value **values;    /* by the id of a tensor of the current subgraph */
    unsigned depth;
    uint64_t steps;
    const qp_lite_node *outermost; /* the current node of the first subgraph */
    qp_map outermost_nodes;        /* the same for each node that was translated, by its name */

    QP_VEC(qp_lite_variable *) variables, states; /* all, and those that are the IR's */
    qp_map variables_by_name;
    bool initializes, has_used_variables;
} qp_lite_translator;

typedef struct qp_lite_call qp_lite_call;

/* Returns the one result, or NULL after it has set the call's results. */
typedef qp_ir_value *qp_lite_translation(qp_lite_call *c);

typedef struct qp_lite_row {
    const char *op_names; /* with commas between them */
    qp_lite_translation *translate;
    qp_ir_code code; /* by default, the one that the table of operators has */
    int variant;
    bool is_layer;
} qp_lite_row;

/* What the translation of one node works with. An operand or an option that it leaves unread
 * refuses the node. */
struct qp_lite_call {
    qp_ir *ir;
    qp_lite_translator *translator;
    const qp_lite_node *node;
    qp_ir_code code;
    int variant;
    qp_flat_record options;
    bool is_option_read[QP_FIELD_COUNT];
    size_t operands_read;
    qp_ir_values results;
};

qp_lite_translator *qp_lite_open(qp_ctx *ctx, const qp_lite_model *model,
                                 const qp_lite_graph *graph);

/* NULL if the operator is not supported. */
const qp_lite_row *qp_lite_row_of(const qp_lite_translator *t, const qp_lite_node *node);

/* These fail with unsupported_graph for the current node. */
void qp_lite_translate(qp_lite_translator *t, const qp_lite_node *node);
qp_ir_value *qp_lite_value(qp_lite_translator *t, const qp_lite_tensor *tensor);

/* An operand, one that may be NULL, and all from one on. */
qp_ir_value *qp_lite_in(qp_lite_call *c, size_t slot);
qp_ir_value *qp_lite_optional(qp_lite_call *c, size_t slot);
qp_ir_values qp_lite_operands(qp_lite_call *c, size_t first);

/* Options, with the schema's defaults. */
int32_t qp_lite_option(qp_lite_call *c, qp_option_field field);
float qp_lite_real_option(qp_lite_call *c, qp_option_field field);
qp_shape qp_lite_list_option(qp_lite_call *c, qp_option_field field);

/* One that chooses between 0 and 1. */
bool qp_lite_flag(qp_lite_call *c, qp_option_field field);

/* Translates the subgraph that an option names, and returns its outputs. */
qp_ir_values qp_lite_call_graph(qp_lite_call *c, qp_option_field field, qp_ir_values inputs);

#endif
