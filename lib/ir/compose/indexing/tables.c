#include "lib/ir/compose/indexing/tables.h"

#include "lib/ir/compose/axes.h"
#include "lib/ir/compose/constants.h"

#include <stdlib.h>

typedef struct entry {
    int64_t key, place;
} entry;

/* The values have the fallback at the place `count`. */
typedef struct table {
    const entry *entries; /* sorted */
    int64_t count;
    qp_ir_value *values;
} table;

static int compare_entries(const void *left, const void *right)
{
    const entry *a = left, *b = right;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key)
                            : (a->place > b->place) - (a->place < b->place);
}

static qp_ir_value *take(qp_ir *ir, qp_ir_value *list, qp_ir_value *indices)
{
    return qp_ir_gather(ir, list, indices, 0, 0);
}

/* x lies within one below the first key and one above the last. */
static qp_ir_value *by_index(qp_ir *ir, const table *t, qp_ir_value *x)
{
    int64_t below = t->entries[0].key - 1, size = t->entries[t->count - 1].key + 2 - below;
    qp_ir_value *places = qp_ir_sequence(ir, QP_INT32, (double)t->count, 0, (double)size);
    for (int64_t i = 0; i < t->count; i++)
        ((int64_t *)places->data)[t->entries[i].key - below] = t->entries[i].place;
    x = qp_ir_cast(ir, qp_ir_with_number(ir, QP_IR_SUB, x, (double)below), QP_INT32);
    return take(ir, take(ir, t->values, places), x);
}

/* Finds the last key that is at most x, a bit of its position at a time. Each step has its own list
 * of the keys that it may meet, and the lists are padded with the last key. */
static qp_ir_value *by_search(qp_ir *ir, const table *t, qp_ir_value *x)
{
    int64_t size = 1;
    while (size < t->count)
        size *= 2;
    qp_ir_value *keys = qp_ir_new_constant(ir, x->dtype, QP_SHAPE(size));
    qp_ir_value *places = qp_ir_sequence(ir, QP_INT32, (double)t->count, 0, (double)size + 1);
    for (int64_t i = 0; i < size; i++) {
        const entry *e = &t->entries[i < t->count ? i : t->count - 1];
        ((int64_t *)keys->data)[i] = e->key;
        ((int64_t *)places->data)[i] = e->place;
    }
    qp_ir_value *found = qp_ir_broadcast(ir, qp_ir_scalar(ir, QP_INT32, 0), &x->shape);
    for (int64_t step = size / 2; step > 0; step /= 2) {
        qp_ir_value *pivots = qp_ir_slice_axis(ir, keys, 0, step, size / step / 2, 2 * step);
        qp_ir_value *is_above = qp_ir_binary(ir, QP_IR_LESS_EQUAL, take(ir, pivots, found), x);
        found = qp_ir_binary(ir, QP_IR_ADD, found, found);
        found = qp_ir_binary(ir, QP_IR_ADD, found, qp_ir_cast(ir, is_above, QP_INT32));
    }
    qp_ir_value *is_missing = qp_ir_binary(ir, QP_IR_NOT_EQUAL, take(ir, keys, found), x);
    qp_ir_value *past =
        qp_ir_with_number(ir, QP_IR_MUL, qp_ir_cast(ir, is_missing, QP_INT32), (double)size);
    return take(ir, take(ir, t->values, places), qp_ir_binary(ir, QP_IR_MAXIMUM, found, past));
}

qp_ir_value *qp_ir_look_up_keys(qp_ir *ir, qp_ir_value *x, qp_ir_value *keys, qp_ir_value *values,
                                qp_ir_value *fallback)
{
    enum { SMALL_ARRAY = 1024, PLACES_PER_KEY = 3 };
    qp_ir_require(ir,
                  qp_ir_is_integer(x) && qp_ir_is_integer(keys) && keys->data && values->data &&
                      values->count == keys->count && fallback->data && fallback->count == 1,
                  "its table is not a constant one with integer keys and one value for each");
    if (!keys->count)
        return qp_ir_broadcast(ir, qp_ir_reshape(ir, fallback, &QP_SCALAR_SHAPE), &x->shape);
    entry *entries = qp_new_array(ir->ctx, entry, keys->count);
    for (size_t i = 0; i < keys->count; i++)
        entries[i] = (entry){ ((const int64_t *)keys->data)[i], (int64_t)i };
    qsort(entries, keys->count, sizeof *entries, compare_entries);
    double below = (double)entries[0].key - 1, above = (double)entries[keys->count - 1].key + 1;
    qp_ir_require(ir, below > -0x1p53 && above < 0x1p53,
                  "its table has a key beyond 2^53, which quantd cannot compare exactly");
    qp_ir_value *parts[] = { qp_ir_reshape(ir, values, &QP_VECTOR_SHAPE(values->count)),
                             qp_ir_reshape(ir, fallback, QP_SHAPE(1)) };
    table t = { entries, (int64_t)keys->count, qp_ir_concat(ir, (qp_ir_values){ parts, 2, 2 }, 0) };

    bool fits_int32 = below >= INT32_MIN && above <= INT32_MAX;
    qp_ir_value *y = qp_ir_reshape(ir, x, &QP_VECTOR_SHAPE(x->count));
    y = fits_int32 && y->dtype == QP_INT32 ? y : qp_ir_cast(ir, y, QP_INT64);
    y = qp_ir_with_number(ir, QP_IR_MAXIMUM, y, below);
    y = qp_ir_with_number(ir, QP_IR_MINIMUM, y, above);
    y = fits_int32 ? qp_ir_cast(ir, y, QP_INT32) : y;
    bool is_dense = above - below <= fmax(SMALL_ARRAY, PLACES_PER_KEY * (double)t.count);
    return qp_ir_reshape(ir, is_dense ? by_index(ir, &t, y) : by_search(ir, &t, y), &x->shape);
}
