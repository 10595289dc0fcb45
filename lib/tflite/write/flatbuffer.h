/* Writes a FlatBuffer from front to back. Its offsets point forwards only, so a table is written
 * first, and each of its children is linked to it afterwards. */
#ifndef QP_TFLITE_WRITE_FLATBUFFER_H
#define QP_TFLITE_WRITE_FLATBUFFER_H

#include "lib/base/context.h"

enum { QP_FLAT_MOST_FIELDS = 9 };

typedef struct qp_flat {
    qp_ctx *ctx;
    qp_buffer bytes;
    size_t vtables[1 << QP_FLAT_MOST_FIELDS]; /* by the fields that are present, once written */
    size_t table_count;
} qp_flat;

/* Every field takes four bytes: a narrower one lies in the first, since numbers are little-endian.
 * An offset is a field that is linked later. */
typedef struct qp_flat_table {
    uint32_t values[QP_FLAT_MOST_FIELDS];
    unsigned present; /* as bits, by slot */
    size_t position;  /* once it is written */
} qp_flat_table;

static inline void qp_flat_set(qp_flat_table *table, int slot, uint32_t value)
{
    table->values[slot] = value;
    table->present |= 1U << slot;
}

/* Where a field of a written table lies. */
size_t qp_flat_field(const qp_flat_table *table, int slot);

/* Each of these writes an object, and points the offset at position `from` to it. */
void qp_flat_add_table(qp_flat *flat, size_t from, qp_flat_table *table);
void qp_flat_add_string(qp_flat *flat, size_t from, qp_str text);

/* Returns the position of the first element. They are zeros if `elements` is NULL. */
size_t qp_flat_add_vector(qp_flat *flat, size_t from, const void *elements, size_t count,
                          size_t element_size, size_t alignment);

/* Points another offset to a vector that was written after it. */
void qp_flat_share_vector(qp_flat *flat, size_t from, size_t first_element);

#endif
