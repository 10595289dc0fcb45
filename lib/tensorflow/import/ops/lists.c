/* Tensor lists and TensorArrays, which exist only at import: a loop is unrolled, so each index is
 * known. A TensorArray's content travels in its `flow` tensor, and its handle is never looked at.
 */
#include "lib/tensorflow/import/ops/families.h"

/* A list is its last write and the list before that, so that a write copies nothing. */
typedef struct qp_tensor_list {
    const struct qp_tensor_list *before;
    int64_t length, index;
    qp_ir_value *element;
    qp_ir_value *stacked;  /* the tensor that the list was made of, if it was */
    const qp_shape *shape; /* of its elements, as far as it was declared; may be NULL */
} qp_tensor_list;

/* Gives a list as a result, and returns NULL for the translation to return. */
static qp_ir_value *give(qp_translator *t, qp_tensor_list list)
{
    qp_ir_require(t->ir, list.length >= 0 && list.length <= INT32_MAX, "its length is not valid");
    qp_tensor_list *stored = qp_new(t->ir->ctx, qp_tensor_list);
    *stored = list;
    qp_push(t->ir->ctx, &t->results, (qp_operand){ .list = stored });
    return NULL;
}

/* The first operand of a list's op, and the last of an array's. */
static const qp_tensor_list *list_of(qp_translator *t)
{
    bool is_array = qp_str_starts(t->node->op_name, QP_STR("TensorArray"));
    const qp_tensor_list *list =
        t->operands.count ? t->operands.items[is_array ? t->operands.count - 1 : 0].list : NULL;
    qp_ir_require(t->ir, list, "its operand is not a list");
    return list;
}

static qp_ir_value *empty_list(qp_translator *t)
{
    return give(t, (qp_tensor_list){ 0 });
}

static qp_ir_value *give_unwritten(qp_translator *t, int64_t length, qp_shape shape)
{
    qp_shape *stored = qp_new(t->ir->ctx, qp_shape);
    *stored = shape;
    return give(t, (qp_tensor_list){ .length = length, .shape = stored });
}

static qp_ir_value *reserve(qp_translator *t)
{
    const qp_ir_value *sizes = t->operands.count ? t->operands.items[0].value : NULL;
    bool has_sizes = sizes && sizes->data && sizes->shape.rank == 1;
    return give_unwritten(t, qp_in_integer(t, 1), has_sizes ? qp_in_list(t, 0) : QP_UNKNOWN_SHAPE);
}

/* Its results are the handle and the flow. */
static qp_ir_value *new_array(qp_translator *t)
{
    give(t, (qp_tensor_list){ 0 });
    return give_unwritten(t, qp_in_integer(t, 0), qp_attr_shape(t->node, "element_shape"));
}

static qp_ir_value *give_unstacked(qp_translator *t, qp_ir_value *x)
{
    return give(
        t, (qp_tensor_list){ .length = x->shape.dims[qp_ir_resolve_axis(t->ir, 0, x->shape.rank)],
                             .stacked = x });
}

static qp_ir_value *from_tensor(qp_translator *t)
{
    return give_unstacked(t, qp_in(t, 0));
}

static qp_tensor_list with_element(qp_translator *t, const qp_tensor_list *list, int64_t index,
                                   qp_ir_value *element)
{
    qp_ir_require(t->ir, index >= 0 && index < INT32_MAX, "its index is out of range");
    int64_t length = index < list->length ? list->length : index + 1;
    return (qp_tensor_list){ list, length, index, element, list->stacked, list->shape };
}

static qp_ir_value *row_of(qp_ir *ir, qp_ir_value *x, int64_t index)
{
    return qp_ir_remove_axes(ir, qp_ir_slice_axis(ir, x, 0, index, 1, 1), 1);
}

static qp_ir_value *scatter(qp_translator *t)
{
    const qp_ir_value *indices = qp_in_constant(t, 1);
    qp_ir_value *x = qp_in(t, 2);
    qp_ir_require(t->ir, x->shape.rank && x->shape.dims[0] == (int64_t)indices->count,
                  "it does not have one index for each element");
    bool writes_all = (int64_t)indices->count >= list_of(t)->length;
    for (size_t i = 0; i < indices->count; i++)
        writes_all &= qp_ir_get(indices, indices->data, i) == (double)i;
    if (writes_all)
        return give_unstacked(t, x);
    qp_tensor_list *lists = qp_new_array(t->ir->ctx, qp_tensor_list, indices->count + 1);
    lists[0] = *list_of(t);
    for (size_t i = 0; i < indices->count; i++) {
        double index = fmin(fmax(qp_ir_get(indices, indices->data, i), -1), INT32_MAX);
        lists[i + 1] = with_element(t, &lists[i], (int64_t)index, row_of(t->ir, x, (int64_t)i));
    }
    return give(t, lists[indices->count]);
}

static qp_ir_value *write_element(qp_translator *t)
{
    return give(t, with_element(t, list_of(t), qp_in_integer(t, 1), qp_in(t, 2)));
}

static qp_ir_value *push(qp_translator *t)
{
    return give(t, with_element(t, list_of(t), list_of(t)->length, qp_in(t, 1)));
}

/* An element that was never written is the tensor's, or else zeros. */
static qp_ir_value *unwritten(qp_translator *t, const qp_tensor_list *list, int64_t index)
{
    if (list->stacked)
        return row_of(t->ir, list->stacked, index);
    const qp_shape *shape = list->element ? &list->element->shape : list->shape;
    qp_ir_require(t->ir, shape && qp_shape_count(shape) >= 0,
                  "it reads an element that was never written, and whose shape is not known");
    qp_dtype dtype =
        qp_attr_type(t->node, "element_dtype", qp_attr_type(t->node, "dtype", QP_FLOAT32));
    return qp_ir_broadcast(t->ir, qp_ir_scalar(t->ir, dtype, 0), shape);
}

static qp_ir_value *read_element(qp_translator *t)
{
    const qp_tensor_list *list = list_of(t);
    int64_t index = qp_in_integer(t, 1);
    qp_ir_require(t->ir, index >= 0 && index < list->length, "its index is out of range");
    for (const qp_tensor_list *write = list; write && write->element; write = write->before)
        if (write->index == index)
            return write->element;
    return unwritten(t, list, index);
}

/* All elements, or those at `indices`. */
static qp_ir_value *stack_at(qp_translator *t, const qp_ir_value *indices)
{
    const qp_tensor_list *list = list_of(t);
    size_t length = (size_t)list->length;
    qp_ir_value **written = qp_new_array(t->ir->ctx, qp_ir_value *, length);
    for (const qp_tensor_list *write = list; write && write->element; write = write->before)
        written[write->index] = written[write->index] ? written[write->index] : write->element;
    qp_ir_values parts = { 0 };
    for (size_t i = 0; i < (indices ? indices->count : length); i++) {
        double index = indices ? qp_ir_get(indices, indices->data, i) : (double)i;
        qp_ir_require(t->ir, index >= 0 && index < (double)length, "its index is out of range");
        qp_ir_value *element = written[(size_t)index];
        element = element ? element : unwritten(t, list, (int64_t)index);
        qp_push(t->ir->ctx, &parts, qp_ir_insert_axis(t->ir, element, 0));
    }
    return qp_ir_concat(t->ir, parts, 0);
}

static qp_ir_value *stack(qp_translator *t)
{
    return stack_at(t, NULL);
}

static qp_ir_value *gather(qp_translator *t)
{
    return stack_at(t, qp_in_constant(t, 1));
}

static qp_ir_value *length_of(qp_translator *t)
{
    return qp_ir_scalar(t->ir, QP_INT32, (double)list_of(t)->length);
}

const qp_translation qp_list_translations[] = {
    { "TensorListReserve", reserve, 0, 0 },
    { "EmptyTensorList", empty_list, 0, 0 },
    { "TensorListFromTensor", from_tensor, 0, 0 },
    { "TensorListSetItem", write_element, 0, 0 },
    { "TensorListPushBack", push, 0, 0 },
    { "TensorListGetItem", read_element, 0, 0 },
    { "TensorListStack", stack, 0, 0 },
    { "TensorListGather", gather, 0, 0 },
    { "TensorListLength", length_of, 0, 0 },
    { "TensorArrayV3", new_array, 0, 0 },
    { "TensorArrayScatterV3", scatter, 0, 0 },
    { "TensorArrayWriteV3", write_element, 0, 0 },
    { "TensorArrayReadV3", read_element, 0, 0 },
    { "TensorArrayGatherV3", gather, 0, 0 },
    { "TensorArraySizeV3", length_of, 0, 0 },
    { 0 },
};
