#include "lib/kernels/walk.h"

void qp_broadcast_strides(const qp_shape *own, int rank, int64_t *strides)
{
    int64_t stride = 1;
    for (int axis = rank - 1, mine = own->rank - 1; axis >= 0; axis--, mine--) {
        int64_t size = mine < 0 ? 1 : own->dims[mine];
        strides[axis] = size == 1 ? 0 : stride;
        stride *= size;
    }
}

bool qp_walk_start(qp_walk *w)
{
    int rank = 0;
    for (int axis = 0; axis < w->shape.rank; axis++) {
        int64_t size = w->shape.dims[axis];
        if (size == 0)
            return false;
        if (size == 1)
            continue;
        bool merges = rank > 0;
        for (int i = 0; merges && i < QP_WALK_ARRAYS; i++)
            merges = w->strides[i][rank - 1] == w->strides[i][axis] * size;
        rank -= merges;
        w->shape.dims[rank] = merges ? w->shape.dims[rank] * size : size;
        for (int i = 0; i < QP_WALK_ARRAYS; i++)
            w->strides[i][rank] = w->strides[i][axis];
        w->position[rank++] = 0;
    }
    w->shape.rank = rank;
    w->length = rank ? (size_t)w->shape.dims[rank - 1] : 1;
    for (int i = 0; i < QP_WALK_ARRAYS; i++)
        w->steps[i] = rank ? w->strides[i][rank - 1] : 0;
    return true;
}

bool qp_walk_next(qp_walk *w)
{
    for (int axis = w->shape.rank - 2; axis >= 0; axis--) {
        bool wraps = ++w->position[axis] == w->shape.dims[axis];
        int64_t distance = wraps ? 1 - w->shape.dims[axis] : 1;
        for (int i = 0; i < QP_WALK_ARRAYS; i++)
            w->offsets[i] += distance * w->strides[i][axis];
        if (!wraps)
            return true;
        w->position[axis] = 0;
    }
    return false;
}

__attribute__((always_inline)) static inline void copy_row(const qp_walk *w, char *to,
                                                           const char *from, int64_t size)
{
    const int64_t to_step = w->steps[0] * size, from_step = w->steps[1] * size;
    for (int64_t i = 0, length = (int64_t)w->length; i < length; i++)
        memcpy(to + i * to_step, from + i * from_step, (size_t)size);
}

static void fill_row(size_t length, char *to, const char *from)
{
    uint32_t element;
    memcpy(&element, from, sizeof element);
    for (size_t i = 0; i < length; i++)
        memcpy(to + i * sizeof element, &element, sizeof element);
}

/* The walk has started. */
static void copy_rows(qp_walk *w, char *to, const char *from, size_t size)
{
    do {
        char *target = to + w->offsets[0] * (int64_t)size;
        const char *source = from + w->offsets[1] * (int64_t)size;
        if (w->steps[0] == 1 && w->steps[1] == 1)
            memcpy(target, source, w->length * size);
        else if (size == 4 && w->steps[0] == 1 && w->steps[1] == 0)
            fill_row(w->length, target, source);
        else if (size == 4)
            copy_row(w, target, source, 4);
        else
            copy_row(w, target, source, 8);
    } while (qp_walk_next(w));
}

static void swap_with_next(qp_walk *w, int axis)
{
    int64_t *lists[] = { w->shape.dims, w->strides[0], w->strides[1] };
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        int64_t first = lists[i][axis];
        lists[i][axis] = lists[i][axis + 1];
        lists[i][axis + 1] = first;
    }
}

/* Orders all axes but the last as they lie in the source. */
static void follow_source(qp_walk *w)
{
    for (int end = w->shape.rank - 2; end > 0; end--)
        for (int axis = 0; axis < end; axis++)
            if (w->strides[1][axis] < w->strides[1][axis + 1])
                swap_with_next(w, axis);
}

/* A transpose goes in strips of the result's rows, so that it reads only a few streams at a time.
 */
void qp_walk_copy(qp_walk *w, void *to, const void *from, size_t size)
{
    enum { STRIP = 32, FAR = 16, SHORT = 4 };
    if (!qp_walk_start(w))
        return;
    /* Rows as short as a pixel's colours are not worth a step of the walk each. */
    if (w->length <= SHORT && w->steps[1] >= FAR && w->shape.rank > 1) {
        swap_with_next(w, w->shape.rank - 2);
        qp_walk_start(w);
    }
    size_t length = w->length, strip = w->steps[1] >= FAR && w->shape.rank > 1 ? STRIP : length;
    if (w->steps[1] >= FAR)
        follow_source(w);
    for (size_t first = 0; first < length; first += strip) {
        w->length = length - first < strip ? length - first : strip;
        copy_rows(w, (char *)to + (int64_t)(first * size) * w->steps[0],
                  (const char *)from + (int64_t)(first * size) * w->steps[1], size);
    }
}
