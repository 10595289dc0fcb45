/* TensorFlow's front end, and the parts of it that the modes which return a graph also use. */
#ifndef QP_TENSORFLOW_FRONT_END_FRONT_END_H
#define QP_TENSORFLOW_FRONT_END_FRONT_END_H

#include "lib/source/source.h"
#include "lib/tensorflow/codec/model.h"
#include "lib/tensorflow/import/import.h"
#include "lib/tensorflow/rewrite/plan/plan.h"

extern const qp_front_end qp_tensorflow_front_end;

qp_model qp_tensorflow_read_model(qp_source *source);

/* A range may go by an input's key in the signature, and with or without ":0". */
void qp_tensorflow_read_ranges(qp_source *source, const qp_graph *graph);

/* Makes a frozen graph, between the plan's inputs and outputs, the source's model. The caller may
 * set the request's hooks, which may see a copy of the graph, and its remedy. */
qp_import_request *qp_tensorflow_describe(qp_source *source, qp_graph *graph, const qp_plan *plan);

#endif
