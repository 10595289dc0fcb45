/* The forms that a model comes and goes in. */
#ifndef QP_OPTIONS_CONTAINER_H
#define QP_OPTIONS_CONTAINER_H

typedef enum qp_container {
    QP_CONTAINER_SAME,
    QP_CONTAINER_GRAPHDEF,
    QP_CONTAINER_METAGRAPH,
    QP_CONTAINER_SAVEDMODEL,
    QP_CONTAINER_CHECKPOINT, /* a MetaGraphDef with its variables' values; read only */
} qp_container;

typedef enum qp_encoding { QP_ENCODING_SAME, QP_ENCODING_BINARY, QP_ENCODING_TEXT } qp_encoding;

#endif
