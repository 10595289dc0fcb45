/* Each returns a changed copy of its input. It may fail the context, and is then tried again. */
#ifndef TESTS_FUZZ_MUTATORS_H
#define TESTS_FUZZ_MUTATORS_H

#include "lib/base/context.h"

typedef qp_str mutator(qp_ctx *ctx, qp_str input);

/* libFuzzer's own mutations. */
mutator mutate_bytes;
/* The same, but the checksums of a PNG's chunks stay right. */
mutator mutate_picture;
/* One field of a protobuf message, at any depth; the lengths around it stay right. */
mutator mutate_fields;
/* A checkpoint's index; the checksums of its blocks stay right. */
mutator mutate_table;
/* The nodes and edges of a model, which stays well-formed. */
mutator mutate_graph;

/* A random number below `count`, which is not 0. */
size_t pick(size_t count);

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

#endif
