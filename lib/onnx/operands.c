#include "lib/onnx/operands.h"

#include "lib/base/wire.h"
#include "lib/ir/compose/axes.h"
#include "lib/ir/compose/constants.h"
#include "lib/ir/compose/sizes.h"

#include <inttypes.h>

enum { ATTRIBUTE_TYPE = 20 };

void qp_onnx_give(qp_onnx_call *c, qp_view result)
{
    qp_push(c->ir->ctx, &c->results, (qp_onnx_value){ .tensor = result });
}

/* Operands */

bool qp_onnx_has(const qp_onnx_call *c, size_t slot)
{
    return slot < c->operands.count &&
           (c->operands.items[slot].tensor.value || c->operands.items[slot].sequence);
}

qp_onnx_value qp_onnx_operand(qp_onnx_call *c, size_t slot)
{
    if (slot >= c->operands.count)
        return (qp_onnx_value){ 0 };
    c->is_read[slot] = true;
    return c->operands.items[slot];
}

qp_view qp_onnx_in(qp_onnx_call *c, size_t slot)
{
    qp_view x = qp_onnx_operand(c, slot).tensor;
    qp_ir_require(c->ir, x.value, "one of its operands is missing, or is not a tensor");
    return x;
}

qp_views qp_onnx_all_in(qp_onnx_call *c)
{
    qp_views all = { 0 };
    for (size_t slot = 0; slot == 0 || slot < c->operands.count; slot++)
        qp_push(c->ir->ctx, &all, qp_onnx_in(c, slot));
    return all;
}

qp_view qp_onnx_in_with_rank(qp_onnx_call *c, size_t slot, int least, int most)
{
    qp_view x = qp_onnx_in(c, slot);
    qp_ir_require(c->ir, x.value->count && x.shape.rank >= least && x.shape.rank <= most,
                  "one of its operands is empty, or has a number of axes that is not supported");
    return x;
}

qp_ir_value *qp_onnx_constant(qp_onnx_call *c, size_t slot)
{
    qp_view x = qp_onnx_in(c, slot);
    qp_ir_require(c->ir, x.value->data,
                  "an operand that must be constant, such as its weights, a size or a condition, "
                  "depends on the values of the inputs");
    return qp_view_value(c->ir, x);
}

double qp_onnx_number(qp_onnx_call *c, size_t slot)
{
    double number = 0;
    qp_ir_require(c->ir, qp_ir_is_scalar(qp_onnx_constant(c, slot), &number),
                  "an operand that must be a single number is not");
    return number;
}

/* Attributes */

void qp_onnx_refuse_attribute(qp_onnx_call *c, qp_str name, qp_str problem)
{
    qp_ir_refuse(
        c->ir,
        qp_format(c->ir->ctx, "its attribute \"%.*s\" %s", QP_SHOW(name), problem.data).data);
}

const qp_onnx_attribute *qp_onnx_find(qp_onnx_call *c, const char *name,
                                      qp_onnx_attribute_type type)
{
    QP_EACH (attribute, c->attributes) {
        if (!qp_str_is(attribute->name, name))
            continue;
        if (qp_wire_find(attribute->bytes, ATTRIBUTE_TYPE).value != type)
            qp_onnx_refuse_attribute(c, attribute->name, QP_STR("has the wrong type"));
        c->is_read[c->operands.count + (size_t)(attribute - c->attributes.items)] = true;
        return attribute;
    }
    return NULL;
}

int64_t qp_onnx_wide_int(qp_onnx_call *c, const char *name, int64_t fallback)
{
    const qp_onnx_attribute *found = qp_onnx_find(c, name, QP_ONNX_INT);
    return found ? (int64_t)qp_wire_find(found->bytes, QP_ONNX_INT + 1).value : fallback;
}

int64_t qp_onnx_int(qp_onnx_call *c, const char *name, int64_t fallback)
{
    return qp_saturate(qp_onnx_wide_int(c, name, fallback));
}

float qp_onnx_float(qp_onnx_call *c, const char *name, float fallback)
{
    const qp_onnx_attribute *found = qp_onnx_find(c, name, QP_ONNX_FLOAT);
    return found ? qp_float_of_bits(qp_wire_find(found->bytes, QP_ONNX_FLOAT + 1).value) : fallback;
}

qp_str qp_onnx_string(qp_onnx_call *c, const char *name)
{
    const qp_onnx_attribute *found = qp_onnx_find(c, name, QP_ONNX_STRING);
    return found ? qp_wire_bytes(found->bytes, QP_ONNX_STRING + 1) : QP_STR("");
}

int qp_onnx_axis(qp_onnx_call *c, int64_t fallback, int rank)
{
    return qp_ir_resolve_axis(c->ir, qp_onnx_int(c, "axis", fallback), rank);
}

/* -1 if it is not among them. */
static int place_among(qp_str word, const char *words)
{
    int place = 0;
    for (qp_str rest = qp_str_of(words), each; qp_str_split(&rest, ' ', &each); place++)
        if (qp_str_equal(each, word))
            return place;
    return -1;
}

int qp_onnx_choice(qp_onnx_call *c, const char *name, const char *words)
{
    qp_str word = qp_onnx_string(c, name);
    int place = word.size ? place_among(word, words) : 0;
    if (place < 0)
        qp_onnx_refuse_attribute(
            c, qp_str_of(name),
            qp_format(c->ir->ctx, "is \"%.*s\", which is not supported", QP_SHOW(word)));
    return place;
}

qp_ir_value *qp_onnx_listed(qp_onnx_call *c, const char *name, qp_onnx_attribute_type type)
{
    const qp_onnx_attribute *found = qp_onnx_find(c, name, type);
    if (!found)
        return NULL;
    qp_dtype dtype = type == QP_ONNX_FLOATS ? QP_FLOAT32 : QP_INT64;
    qp_repeated list = {
        found->bytes, type + 1, dtype == QP_FLOAT32 ? QP_WIRE_FIXED32 : QP_WIRE_VARINT, { 0 }
    };
    qp_buffer bytes = { 0 };
    for (uint64_t bits; qp_repeated_next(&list, &bits);)
        qp_buffer_add(c->ir->ctx, &bytes, (qp_str){ (const char *)&bits, qp_dtype_size(dtype) });
    return qp_ir_stored_constant(c->ir, dtype, &QP_VECTOR_SHAPE(bytes.count / qp_dtype_size(dtype)),
                                 qp_buffer_str(&bytes));
}

/* Lists */

qp_onnx_integers qp_onnx_ints(qp_onnx_call *c, const char *name, int slot)
{
    const qp_ir_value *list = qp_onnx_listed(c, name, QP_ONNX_INTS);
    if (!list && qp_onnx_has(c, (size_t)slot))
        list = qp_onnx_constant(c, (size_t)slot);
    qp_ir_require(c->ir, !list || qp_ir_is_integer(list),
                  "an operand that gives sizes or axes has the wrong type");
    qp_onnx_integers integers = { 0 };
    for (size_t i = 0; list && i < list->count; i++)
        qp_push(c->ir->ctx, &integers, qp_saturate(((const int64_t *)list->data)[i]));
    return integers;
}

const int64_t *qp_onnx_counted(qp_onnx_call *c, const char *name, int slot, int count,
                               int64_t fallback)
{
    qp_onnx_integers list = qp_onnx_ints(c, name, slot);
    if (list.count && list.count != (size_t)count)
        qp_ir_refuse(c->ir, qp_format(c->ir->ctx, "its list \"%s\" has %zu entries, and not %d",
                                      name, list.count, count)
                                .data);
    while (list.count < (size_t)count)
        qp_push(c->ir->ctx, &list, fallback);
    return list.items;
}

qp_shape qp_onnx_shape(qp_onnx_call *c, size_t slot)
{
    qp_onnx_in(c, slot);
    qp_onnx_integers sizes = qp_onnx_ints(c, "shape", (int)slot);
    qp_shape shape = QP_SCALAR_SHAPE;
    QP_EACH (size, sizes)
        qp_ir_append_axis(c->ir, &shape, *size);
    return shape;
}

static qp_shape listed_axes(qp_onnx_call *c, int slot, int rank, int fallback)
{
    qp_onnx_integers listed = qp_onnx_ints(c, "axes", slot);
    qp_shape axes = QP_SCALAR_SHAPE;
    for (size_t i = 0; i < (listed.count ? listed.count : (size_t)fallback); i++)
        qp_ir_append_axis(
            c->ir, &axes,
            qp_ir_resolve_axis(c->ir, listed.count ? listed.items[i] : (int64_t)i, rank));
    return axes;
}

static uint32_t bits_of(qp_shape axes)
{
    uint32_t bits = 0;
    for (int i = 0; i < axes.rank; i++)
        bits |= 1U << axes.dims[i];
    return bits;
}

qp_shape qp_onnx_axes(qp_onnx_call *c, int slot, int rank, int fallback)
{
    qp_shape axes = listed_axes(c, slot, rank, fallback);
    qp_ir_require(c->ir, __builtin_popcount(bits_of(axes)) == axes.rank, "it names an axis twice");
    return axes;
}

uint32_t qp_onnx_axis_bits(qp_onnx_call *c, int slot, int rank, int fallback)
{
    return bits_of(listed_axes(c, slot, rank, fallback));
}

void qp_onnx_require_all_read(qp_onnx_call *c)
{
    for (size_t slot = 0; slot < c->operands.count; slot++)
        if (!c->is_read[slot] && qp_onnx_has(c, slot))
            qp_ir_refuse(c->ir, qp_format(c->ir->ctx,
                                          "its operand \"%.*s\", at position %zu, is not supported",
                                          QP_SHOW(c->node->inputs.items[slot]), slot)
                                    .data);
    for (size_t i = 0; i < c->attributes.count; i++)
        if (!c->is_read[c->operands.count + i] &&
            place_among(c->attributes.items[i].name, c->row->harmless ? c->row->harmless : "") < 0)
            qp_onnx_refuse_attribute(c, c->attributes.items[i].name, QP_STR("is not supported"));
}
