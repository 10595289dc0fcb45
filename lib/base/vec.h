/* Growing arrays in the arena. All zeroes is an empty one. Growing moves the items. */
#ifndef QP_BASE_VEC_H
#define QP_BASE_VEC_H

#include "lib/base/arena.h"
#include "lib/base/str.h"

#define QP_VEC(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

void *qp_vec_grow(qp_ctx *ctx, void *items, size_t *capacity, size_t wanted, size_t item_size);

/* Makes room for `more` items past the count. */
#define qp_reserve(ctx, vec, more)                                                                 \
    ((vec)->capacity - (vec)->count >= (more)                                                      \
         ? (void)0                                                                                 \
         : (void)((vec)->items =                                                                   \
                      qp_vec_grow(ctx, (vec)->items, &(vec)->capacity, (vec)->count + (more),      \
                                  sizeof(__typeof__(*(vec)->items)))))

/* Appends an item, whose expression must not use the vector. */
#define qp_push(ctx, vec, ...)                                                                     \
    (qp_reserve(ctx, vec, 1), (vec)->items[(vec)->count] = (__VA_ARGS__), (void)(vec)->count++)

#define qp_pop(vec) ((vec).items[--(vec).count])

/* Declares `item` as a pointer to each item in turn. The vector must not grow meanwhile. */
#define QP_EACH(item, vec)                                                                         \
    for (__typeof__ (&*(vec).items)(item) = (vec).items;                                           \
         (item) && (item) < (vec).items + (vec).count; (item)++)

/* Whether the condition holds with `item` pointing at some item. It stops at the first. */
#define QP_ANY(item, vec, condition)                                                               \
    __extension__({                                                                                \
        bool item##_holds = false;                                                                 \
        QP_EACH (item, vec)                                                                        \
            if ((item##_holds = (condition)))                                                      \
                break;                                                                             \
        item##_holds;                                                                              \
    })

/* Drops the items for which the condition does not hold. */
#define QP_KEEP_IF(item, vec, condition)                                                           \
    do {                                                                                           \
        size_t item##_count = 0;                                                                   \
        QP_EACH (item, vec)                                                                        \
            if (condition)                                                                         \
                (vec).items[item##_count++] = *(item);                                             \
        (vec).count = item##_count;                                                                \
    } while (0)

typedef QP_VEC(qp_str) qp_strs;
typedef QP_VEC(char) qp_buffer;

static inline void qp_buffer_add(qp_ctx *ctx, qp_buffer *buffer, qp_str bytes)
{
    if (bytes.size == 0)
        return;
    qp_reserve(ctx, buffer, bytes.size);
    // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): a buffer with room has items
    memcpy(buffer->items + buffer->count, bytes.data, bytes.size);
    buffer->count += bytes.size;
}

static inline qp_str qp_buffer_str(const qp_buffer *buffer)
{
    return (qp_str){ buffer->count ? buffer->items : "", buffer->count };
}

/* For a message: the first few names in quotes, or "none". It ends with a NUL. */
qp_str qp_str_list(qp_ctx *ctx, qp_strs names);

#endif
