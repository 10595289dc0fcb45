#include "lib/ir/compose/filters.h"

qp_ir_value *qp_filter_matrix(qp_ir *ir, int axis, int64_t from, int64_t to, qp_filter *filter,
                              void *user)
{
    qp_ir_value *matrix = qp_ir_new_constant(ir, QP_FLOAT32, QP_SHAPE(from, to));
    qp_pixel p = { axis, 0, from, to, memset(matrix->data, 0, qp_ir_size(matrix)) };
    for (; p.index < to; p.index++, p.weights++) {
        filter(user, &p);
        qp_spend(ir->ctx, 50 * (size_t)from);
    }
    return matrix;
}

void qp_pixel_add(const qp_pixel *p, int64_t source, double weight)
{
    source = source < 0 ? 0 : source < p->from ? source : p->from - 1;
    p->weights[source * p->to] += (float)weight;
}

void qp_pixel_normalize(const qp_pixel *p)
{
    float total = 0;
    for (int64_t source = 0; source < p->from; source++)
        total += p->weights[source * p->to];
    for (int64_t source = 0; total != 0 && source < p->from; source++)
        p->weights[source * p->to] /= total;
}

double qp_cubic(double x, double b, double c)
{
    if (x < 1)
        return (((12 - 9 * b - 6 * c) * x + 12 * b + 6 * c - 18) * x * x + 6 - 2 * b) / 6;
    return x < 2 ? (2 - x) * (2 - x) * (2 * b + 6 * c - (b + 6 * c) * x) / 6 : 0;
}
