#include "lib/ir/families/boxes.h"

#include <sys/param.h>

enum { BOXES, SCORES, MOST, OVERLAP };

void qp_ir_suppress_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    double most = 0;
    qp_ir_require(ir,
                  op->in[BOXES]->count == 4 * op->in[SCORES]->count &&
                      qp_ir_is_scalar(op->in[MOST], &most) && most > 0,
                  "its boxes do not fit its scores");
    *result = (qp_ir_type){ QP_INT32, QP_VECTOR_SHAPE(most),
                            qp_clone(ir->ctx, (qp_ir_type){ QP_INT32, QP_SCALAR_SHAPE, NULL }) };
}

/* The intersection over the union. Either of a box's corners may come first. */
static float overlap_of(const float *a, const float *b)
{
    float shared = 1;
    for (int side = 0; side < 2; side++) {
        float low = MAX(MIN(a[side], a[side + 2]), MIN(b[side], b[side + 2]));
        float high = MIN(MAX(a[side], a[side + 2]), MAX(b[side], b[side + 2]));
        shared *= MAX(high - low, 0);
    }
    float first = fabsf((a[2] - a[0]) * (a[3] - a[1])),
          second = fabsf((b[2] - b[0]) * (b[3] - b[1]));
    return first > 0 && second > 0 ? shared / (first + second - shared) : 0;
}

void qp_ir_suppress_run(qp_ir_call *call)
{
    const float *boxes = call->in[BOXES], threshold = *(const float *)call->in[OVERLAP];
    int64_t *kept = memset(call->out, 0, qp_ir_size(call->op->out));
    size_t count = 0;
    uint64_t steps = 0;
    for (size_t i = 0; i < call->op->in[SCORES]->count && count < call->op->out->count; i++) {
        size_t passed = 0;
        while (passed < count &&
               !(overlap_of(boxes + 4 * i, boxes + 4 * kept[passed]) >= threshold))
            passed++;
        if (passed == count)
            kept[count++] = (int64_t)i;
        if (qp_ir_stops_after(call, passed, &steps))
            break;
    }
    *(int64_t *)call->further_out[0] = (int64_t)count;
}
