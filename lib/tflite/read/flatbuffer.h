/* Reads a FlatBuffer in place. Each call checks what it touches against the file's bounds, and
 * fails with invalid_model and the byte offset. An absent table reads as one with no fields. */
#ifndef QP_TFLITE_READ_FLATBUFFER_H
#define QP_TFLITE_READ_FLATBUFFER_H

#include "lib/base/context.h"

typedef struct qp_flat_file {
    qp_ctx *ctx;
    qp_str bytes;
} qp_flat_file;

typedef struct qp_flat_record {
    const qp_flat_file *file;
    size_t position, vtable;
    int slot_count;
} qp_flat_record;

typedef struct qp_flat_vector {
    const qp_flat_file *file;
    size_t position, count, element_size;
} qp_flat_vector;

/* Fails unless it holds. The fault continues "the .tflite file is damaged at byte N: ". */
void qp_flat_require(const qp_flat_file *file, size_t position, bool holds, const char *fault);

qp_str qp_flat_range(const qp_flat_file *file, uint64_t position, uint64_t size);

qp_flat_record qp_flat_root(const qp_flat_file *file);

/* The fields of a table. */
bool qp_flat_has(qp_flat_record table, int slot);
uint64_t qp_flat_number(qp_flat_record table, int slot, size_t size); /* 0 if it is absent */
qp_flat_record qp_flat_child(qp_flat_record table, int slot);
qp_flat_vector qp_flat_list(qp_flat_record table, int slot, size_t element_size);
qp_str qp_flat_bytes(qp_flat_record table, int slot); /* of a string, or a vector of bytes */

/* The elements of a vector. The index may come from the file. Integers of one or two bytes have no
 * sign. */
int64_t qp_flat_integer_at(qp_flat_vector vector, uint64_t index);
qp_flat_record qp_flat_table_at(qp_flat_vector vector, uint64_t index);

#endif
