#include "lib/tensorflow/import/ops/image_operands.h"

#include "lib/ir/window.h"

qp_ir_value *qp_in_image(qp_translator *t, size_t slot, int rank)
{
    qp_ir_value *x = qp_in(t, slot);
    qp_ir_require(t->ir, x->shape.rank == rank && x->count,
                  "its operand is empty, or has the wrong rank");
    return qp_is_channels_first(t) ? qp_ir_move_to_end(t->ir, x, 1) : x;
}

qp_ir_value *qp_to_node_format(qp_translator *t, qp_ir_value *y)
{
    return qp_is_channels_first(t) ? qp_ir_move_from_end(t->ir, y, 1) : y;
}

/* Takes the channels' entry of a list to its end. */
static void to_channels_last(const qp_translator *t, int32_t *list, int rank)
{
    if (!qp_is_channels_first(t))
        return;
    int32_t channels = list[1];
    memmove(list + 1, list + 2, (size_t)(rank - 2) * sizeof *list);
    list[rank - 1] = channels;
}

qp_node_window qp_read_node_window(qp_translator *t, int rank, const char *sizes,
                                   const char *dilations)
{
    qp_node_window window;
    int32_t *lists[] = { window.size, window.stride, window.dilation };
    const char *names[] = { sizes, "strides", dilations };
    for (size_t i = 0; i < QP_LENGTH(lists); i++) {
        qp_attr_integers(t, names[i], rank, 1, lists[i]);
        to_channels_last(t, lists[i], rank);
        for (int axis = 0; axis < rank; axis++)
            qp_ir_require(t->ir, lists[i][axis] > 0 && (axis || lists[i][axis] == 1),
                          "its window is empty, or runs over the batch");
    }
    return window;
}

qp_ir_window qp_window_of_axes(qp_translator *t, const qp_node_window *window, int first,
                               int second, const qp_shape *image)
{
    qp_ir_window w = { .size = { 1, 1 }, .stride = { 1, 1 }, .dilation = { 1, 1 } };
    for (int side = 0, axis = first; side < 2 && axis >= 0; side++, axis = second) {
        w.size[side] = window->size[axis];
        w.stride[side] = window->stride[axis];
        w.dilation[side] = window->dilation[axis];
    }
    qp_str padding = qp_attr_string(t->node, "padding");
    if (qp_str_is(padding, "SAME"))
        qp_ir_pad_same(&w, image);
    if (qp_str_is(padding, "EXPLICIT") && second >= 0) {
        int32_t pairs[8];
        qp_attr_integers(t, "explicit_paddings", 8, 0, pairs);
        const int32_t *height = pairs + (qp_is_channels_first(t) ? 4 : 2);
        for (size_t side = 0; side < 2; side++) {
            w.before[side] = height[2 * side];
            w.after[side] = height[2 * side + 1];
        }
    }
    return w;
}
