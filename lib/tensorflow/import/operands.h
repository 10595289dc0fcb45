/* What the translation of one TensorFlow node works with. */
#ifndef QP_TENSORFLOW_IMPORT_OPERANDS_H
#define QP_TENSORFLOW_IMPORT_OPERANDS_H

#include "lib/ir/compose/constants.h"
#include "lib/ir/compose/parts.h"
#include "lib/ir/compose/signals/fourier.h"
#include "lib/ir/compose/sizes.h"
#include "lib/tensorflow/graph/attr.h"

/* Why a node could not be translated. It fails the job only if an output depends on that node. */
typedef struct qp_import_error {
    const qp_node *node;
    qp_str message;
} qp_import_error;

/* What a TensorFlow tensor is at import. At most one member is set. With none, the tensor is dead:
 * it lies in a branch that is not taken. */
typedef struct qp_operand {
    qp_ir_value *value;
    const qp_complex *parts;
    const struct qp_tensor_list *list;
    struct qp_lookup_table *table;
    qp_ir_value
        *bitcast_from; /* the floats, if it is their Bitcast to int32: the IR has no such op */
    const qp_import_error *error;
} qp_operand;

typedef QP_VEC(qp_operand) qp_operands;
typedef struct qp_translation qp_translation;

typedef struct qp_translator {
    qp_ir *ir;
    const qp_node *node;
    const qp_translation *row;
    qp_operands operands, results;
    bool needs_shapes_only; /* no values are wanted, so weights need not be constants */
    bool omits_quantizers;
    qp_map rows; /* of all families, by the name of the op */
} qp_translator;

/* A row of a family's table, which ends with a row that has no name. */
struct qp_translation {
    const char *op_name;
    /* Returns the only result, or else gives them all with qp_give and returns NULL. */
    qp_ir_value *(*translate)(qp_translator *t);
    /* For a function that serves several rows, which reads them as t->row. */
    qp_ir_code code;
    int variant;
};

/* Each qp_in function reads the node's operand in a slot. It refuses the node if that is missing,
 * or is not of the kind wanted. */
qp_ir_value *qp_in(qp_translator *t, size_t slot);
qp_ir_value *qp_in_constant(qp_translator *t, size_t slot);
int64_t qp_in_integer(qp_translator *t, size_t slot);

/* A constant list of at most QP_MAX_RANK integers, as the dimensions of a shape. */
qp_shape qp_in_list(qp_translator *t, size_t slot);

/* An attribute that lists `count` integers; each is `fallback` if there is none. */
void qp_attr_integers(qp_translator *t, const char *name, int count, int32_t fallback,
                      int32_t *integers);

/* Whether the node's data_format has the channels before the height and width. */
bool qp_is_channels_first(const qp_translator *t);

/* Appends a result of the node. */
void qp_give(qp_translator *t, qp_ir_value *result);

#endif
