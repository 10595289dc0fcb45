/* A node's attributes. They stay encoded, and each read scans the node for one. A malformed or
 * absent attribute reads as the fallback. */
#ifndef QP_TENSORFLOW_GRAPH_ATTR_H
#define QP_TENSORFLOW_GRAPH_ATTR_H

#include "lib/tensorflow/graph/node.h"
#include "lib/tensorflow/graph/value.h"

/* Field numbers of NodeDef, of a map's entry, and of AttrValue. An AttrValue's list numbers its
 * fields in the same way. */
enum { QP_NODE_NAME = 1, QP_NODE_OP, QP_NODE_INPUT, QP_NODE_DEVICE, QP_NODE_ATTR };
enum {
    QP_ATTR_LIST = 1,
    QP_ATTR_STRING,
    QP_ATTR_INT,
    QP_ATTR_FLOAT,
    QP_ATTR_BOOL,
    QP_ATTR_TYPE,
    QP_ATTR_SHAPE,
    QP_ATTR_TENSOR,
    QP_ATTR_FUNCTION = 10,
};

/* An attribute that a pass has set. Lists never change, so nodes share them: setting puts a new
 * entry in front, and the first entry of a name counts. */
struct qp_attr {
    const qp_attr *next;
    qp_str name;
    qp_str value;           /* an AttrValue */
    const qp_value *tensor; /* or a tensor, whose data is not copied; with neither, it is deleted */
};

/* The encoded AttrValue; its `data` is NULL if there is none. */
qp_str qp_attr_find(const qp_node *node, const char *name);

/* Takes the next entry of the attribute map in field `number` off an encoded message. */
bool qp_attr_next(qp_str *rest, uint32_t number, qp_str *name, qp_str *value);

int64_t qp_attr_int(const qp_node *node, const char *name, int64_t fallback);
float qp_attr_float(const qp_node *node, const char *name, float fallback);
bool qp_attr_bool(const qp_node *node, const char *name, bool fallback);
qp_dtype qp_attr_type(const qp_node *node, const char *name, qp_dtype fallback);
qp_str qp_attr_string(const qp_node *node, const char *name);
qp_str qp_attr_function(const qp_node *node, const char *name); /* the function's name */
qp_shape qp_attr_shape(const qp_node *node, const char *name);

/* The items of a list of QP_ATTR_INT or QP_ATTR_TYPE. */
qp_repeated qp_attr_list(const qp_node *node, const char *name, uint32_t kind);

/* The type of the values that a node works on, by its attributes; QP_NO_TYPE if they do not say. */
qp_dtype qp_node_type(const qp_node *node);
void qp_node_set_type(qp_ctx *ctx, qp_node *node, qp_dtype dtype);

/* The type of one result. That of an op which states none, such as Mfcc, is taken to be float32. */
qp_dtype qp_tensor_type(qp_tensor tensor);

/* What `_output_shapes` says of a tensor. */
qp_shape qp_recorded_shape(qp_tensor tensor);

/* A Const node's type and shape; and its value, false if it is no Const or a malformed one. */
qp_value qp_constant_describe(const qp_node *node);
bool qp_constant_value(qp_ctx *ctx, const qp_node *node, qp_value *value);

/* A tensor that is, behind any identities, a constant of one number; NaN for any other. */
double qp_constant_number(qp_ctx *ctx, qp_tensor tensor);

/* One of at most QP_MAX_RANK integers, as the dimensions of a shape; of rank -1 for any other. */
qp_shape qp_constant_ints(qp_ctx *ctx, qp_tensor tensor);

/* Names and values are borrowed. */
void qp_attr_set(qp_ctx *ctx, qp_node *node, const char *name, qp_str encoded);
void qp_attr_set_int(qp_ctx *ctx, qp_node *node, const char *name, int64_t value);
void qp_attr_set_float(qp_ctx *ctx, qp_node *node, const char *name, float value);
void qp_attr_set_bool(qp_ctx *ctx, qp_node *node, const char *name, bool value);
void qp_attr_set_type(qp_ctx *ctx, qp_node *node, const char *name, qp_dtype value);
void qp_attr_set_string(qp_ctx *ctx, qp_node *node, const char *name, qp_str value);
void qp_attr_set_shape(qp_ctx *ctx, qp_node *node, const char *name, const qp_shape *value);
void qp_attr_set_list(qp_ctx *ctx, qp_node *node, const char *name, qp_str encoded_items);
void qp_attr_delete(qp_ctx *ctx, qp_node *node, const char *name);

/* For a short value that many nodes have. It is copied, and nodes with equal lists share one. */
void qp_attr_set_shared(qp_ctx *ctx, qp_node *node, const char *name, qp_str encoded);

/* Gives a node this op, and no attributes. */
void qp_node_become(qp_node *node, qp_op op);

/* Turns a node into a Const. It loses its attributes and inputs. */
void qp_node_make_constant(qp_ctx *ctx, qp_node *node, const qp_value *value);

/* Turns a node into an Identity of a tensor. It loses its attributes and inputs. */
void qp_node_make_identity(qp_ctx *ctx, qp_node *node, qp_tensor tensor, qp_dtype dtype);

#endif
