/* Closed intervals of floats: the range of a value, or the bounds of an activation. */
#ifndef QP_BASE_INTERVAL_H
#define QP_BASE_INTERVAL_H

#include <math.h>
#include <stdbool.h>

typedef struct qp_interval {
    float low, high;
} qp_interval;

#define QP_UNBOUNDED ((qp_interval){ -INFINITY, INFINITY })
#define QP_EMPTY_INTERVAL ((qp_interval){ INFINITY, -INFINITY })

static inline qp_interval qp_interval_union(qp_interval a, qp_interval b)
{
    return (qp_interval){ b.low < a.low ? b.low : a.low, b.high > a.high ? b.high : a.high };
}

static inline bool qp_is_known(qp_interval range)
{
    return range.low <= range.high;
}

static inline bool qp_interval_equal(qp_interval a, qp_interval b)
{
    return a.low == b.low && a.high == b.high;
}

/* A NaN stays. */
static inline float qp_clamp(float value, qp_interval bounds)
{
    return value < bounds.low ? bounds.low : value > bounds.high ? bounds.high : value;
}

#endif
