/* Complex tensors, which the importer holds as their two parts. */
#ifndef QP_TENSORFLOW_IMPORT_OPS_PROCESSING_SPECTRA_H
#define QP_TENSORFLOW_IMPORT_OPS_PROCESSING_SPECTRA_H

#include "lib/tensorflow/import/operands.h"

/* Translates a node whose row is written for real numbers, if it has complex operands or gives
 * complex results. Returns false for any other node. */
bool qp_translate_on_complex(qp_translator *t);

#endif
