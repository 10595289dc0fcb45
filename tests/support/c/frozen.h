/* Short spellings of graphs in text format, and whole jobs on them. */
#ifndef TESTS_SUPPORT_C_FROZEN_H
#define TESTS_SUPPORT_C_FROZEN_H

#include "tests/support/c/codec.h"

#define ATTR(key, value) " attr { key: '" key "' value { " value " } }"
#define FLOATS ATTR("T", "type: DT_FLOAT")
#define NODE(name, op, inputs, attrs)                                                              \
    "node { name: '" name "' op: '" op "' input: [" inputs "]" attrs " }\n"
#define OP(name, op, inputs) NODE(name, op, inputs, FLOATS)
#define INPUT(name) NODE(name, "Placeholder", "", ATTR("dtype", "type: DT_FLOAT"))
#define DIM(size) " dim { size: " #size " }"
#define CONSTANT(name, dtype, dims, values)                                                        \
    NODE(name, "Const", "",                                                                        \
         ATTR("dtype", "type: " dtype)                                                             \
             ATTR("value", "tensor { dtype: " dtype " tensor_shape {" dims " } " values " }"))
#define NUMBERS(name, dims, values) CONSTANT(name, "DT_FLOAT", dims, "float_val: [" values "]")

typedef struct outcome {
    qp_error error;
    qp_str model, report;
    qp_graph *graph; /* NULL after an error */
} outcome;

/* `options` is a list such as "mode=convert exclude=a". The caller frees the result. */
qp_options *parse_options(const char *options);

/* A copy of the rewritten model. */
qp_str result_of(const qp_job *job);

/* The `data` of `ranges` may be NULL. */
outcome try_job(qp_str model, const char *options, qp_str ranges);

/* The same, with no ranges; it must succeed. */
outcome run_job(qp_str model, const char *options);

/* Each fails the test if there is no such node. The inputs are listed with spaces between. */
qp_node *node_named(const qp_graph *graph, const char *name);
qp_value value_named(const qp_graph *graph, const char *name);
void assert_node(const qp_graph *graph, const char *name, const char *op, const char *inputs);

void assert_reported(outcome result, const char *words);

#endif
