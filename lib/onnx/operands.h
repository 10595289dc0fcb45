/* What the translation of one ONNX node works with.
 *
 * Reading an operand or an attribute marks it. A node with one that its translation did not read is
 * refused, so nothing is ignored by oversight. */
#ifndef QP_ONNX_OPERANDS_H
#define QP_ONNX_OPERANDS_H

#include "lib/ir/compose/view.h"
#include "lib/onnx/model.h"
#include "lib/onnx/tensors.h"

/* What an ONNX value is at import: a tensor, a sequence of tensors, or absent. */
typedef struct qp_onnx_value {
    qp_view tensor;
    const qp_views *sequence;
    uint64_t input_axes; /* as bits, those of the model's first 64 inputs whose axes it still has */
} qp_onnx_value;

typedef QP_VEC(qp_onnx_value) qp_onnx_values;
typedef struct qp_onnx_row qp_onnx_row;

typedef struct qp_onnx_call {
    qp_ir *ir;
    struct qp_onnx_scope *scope;
    const qp_onnx_node *node;
    const qp_onnx_row *row;
    int64_t opset;
    qp_onnx_values operands, results;
    qp_onnx_attributes attributes; /* in a function, with the caller's in place of references */
    bool *is_read;                 /* for each operand, and then for each attribute */
} qp_onnx_call;

typedef enum qp_onnx_trait {
    QP_ONNX_LAYER = 1 << 0,
    QP_ONNX_KEEPS_AXES = 1 << 1,  /* an axis means the same in its result as in its operands */
    QP_ONNX_TAKES_IMAGE = 1 << 2, /* its first operand has the channels on axis 1 */
    QP_ONNX_READS_SHAPE = 1 << 3, /* and none of the values */
} qp_onnx_trait;

/* A row of a family's table, which ends with a row that has no name. */
struct qp_onnx_row {
    const char *op_name;
    /* Returns the only result, or else gives them all with qp_onnx_give and returns QP_ONNX_GIVEN.
     */
    qp_view (*translate)(qp_onnx_call *c);
    uint32_t traits;
    /* For a function that serves several rows, which reads them as c->row. */
    qp_ir_code code;
    int variant;
    const char *harmless; /* attributes that change no result here, with spaces between them */
};

#define QP_ONNX_GIVEN ((qp_view){ 0 })

void qp_onnx_give(qp_onnx_call *c, qp_view result);

/* Operands. Each function refuses the node if the operand is absent, or not of the kind wanted. */

bool qp_onnx_has(const qp_onnx_call *c, size_t slot);
qp_onnx_value qp_onnx_operand(qp_onnx_call *c, size_t slot); /* this one may be absent */
qp_view qp_onnx_in(qp_onnx_call *c, size_t slot);
qp_views qp_onnx_all_in(qp_onnx_call *c);
qp_view qp_onnx_in_with_rank(qp_onnx_call *c, size_t slot, int least, int most);
qp_ir_value *qp_onnx_constant(qp_onnx_call *c, size_t slot);
double qp_onnx_number(qp_onnx_call *c, size_t slot);

/* Attributes. Each function refuses the node if the attribute has another type. */

/* As AttributeProto numbers its types. The value of each is in the field after that number. */
typedef enum qp_onnx_attribute_type {
    QP_ONNX_FLOAT = 1,
    QP_ONNX_INT,
    QP_ONNX_STRING,
    QP_ONNX_TENSOR,
    QP_ONNX_GRAPH,
    QP_ONNX_FLOATS,
    QP_ONNX_INTS,
    QP_ONNX_STRINGS,
} qp_onnx_attribute_type;

/* NULL if the node has none of that name. */
const qp_onnx_attribute *qp_onnx_find(qp_onnx_call *c, const char *name,
                                      qp_onnx_attribute_type type);

/* For an integer that is data, and no size or axis. */
int64_t qp_onnx_wide_int(qp_onnx_call *c, const char *name, int64_t fallback);

/* Integers, here and below, are held within what an int32_t can negate. */
int64_t qp_onnx_int(qp_onnx_call *c, const char *name, int64_t fallback);
float qp_onnx_float(qp_onnx_call *c, const char *name, float fallback);
qp_str qp_onnx_string(qp_onnx_call *c, const char *name);
int qp_onnx_axis(qp_onnx_call *c, int64_t fallback, int rank);

/* The place of a string among words with spaces between them. The first is the default. */
int qp_onnx_choice(qp_onnx_call *c, const char *name, const char *words);

/* A list of floats or of integers as a constant; NULL if the node has none of that name. */
qp_ir_value *qp_onnx_listed(qp_onnx_call *c, const char *name, qp_onnx_attribute_type type);

/* Lists that older opsets have as an attribute, and newer ones as an operand. */

enum { QP_ONNX_NO_SLOT = -1 };

typedef QP_VEC(int64_t) qp_onnx_integers;

/* Empty if the node has neither. */
qp_onnx_integers qp_onnx_ints(qp_onnx_call *c, const char *name, int slot);

/* With `count` entries, each of which is `fallback` if the node has neither. */
const int64_t *qp_onnx_counted(qp_onnx_call *c, const char *name, int slot, int count,
                               int64_t fallback);

/* The sizes in an operand. */
qp_shape qp_onnx_shape(qp_onnx_call *c, size_t slot);

/* The list "axes", as the sizes of a shape. If it is empty, the first `fallback` axes. Only as
 * bits may it name an axis twice. */
qp_shape qp_onnx_axes(qp_onnx_call *c, int slot, int rank, int fallback);
uint32_t qp_onnx_axis_bits(qp_onnx_call *c, int slot, int rank, int fallback);

/* Refuses the node, with words that follow the attribute's name. */
_Noreturn void qp_onnx_refuse_attribute(qp_onnx_call *c, qp_str name, qp_str problem);

static inline void qp_onnx_require_of(qp_onnx_call *c, const char *attribute, bool holds)
{
    if (!holds)
        qp_onnx_refuse_attribute(c, qp_str_of(attribute),
                                 QP_STR("is missing, or has a value that is not supported"));
}

/* Refuses the node if one of its operands or attributes was not read. */
void qp_onnx_require_all_read(qp_onnx_call *c);

#endif
