/* Patterns: constant trees in the shape of a subgraph, read from its result back to its inputs.
 * Matching changes nothing, and its depth and cost are bounded by the pattern. */
#ifndef QP_TENSORFLOW_RECOGNIZE_PATTERN_H
#define QP_TENSORFLOW_RECOGNIZE_PATTERN_H

#include "lib/tensorflow/graph/node.h"

enum { QP_PATTERN_WIDTH = 6, QP_CAPTURE_COUNT = 12 };

typedef struct qp_matcher qp_matcher;

/* A tensor matches if it passes each test that is set. An empty pattern matches any. */
typedef struct qp_pattern {
    qp_op ops[QP_PATTERN_WIDTH]; /* its op is one of these */
    uint64_t traits;             /* its op has one of these */
    bool (*where)(const qp_matcher *matcher, qp_tensor tensor);
    const struct qp_pattern *one_of[QP_PATTERN_WIDTH]; /* the first that matches counts */
    const struct qp_pattern *in[3];                    /* its inputs; NULL matches any */
    bool unordered;                                    /* the first two may also be swapped */
    int capture; /* from 1. Where a number is used twice, both are to be the same tensor */
} qp_pattern;

struct qp_matcher {
    void *state; /* for `where` and `look_through` */
    /* If set, gives the tensor to match in place of an input. */
    qp_tensor (*look_through)(const qp_matcher *matcher, qp_tensor input);
    bool skips_identities; /* before each input */
    qp_tensor captured[QP_CAPTURE_COUNT];
};

/* On success, captures that the match did not pass through have a NULL node. */
bool qp_pattern_match(qp_matcher *matcher, const qp_pattern *pattern, qp_tensor tensor);

#endif
