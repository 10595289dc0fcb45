/* Subfolders as labels. The folders that hold all the pictures do not count. Those below them are
 * the classes, in the order of their names' bytes, as Keras and torchvision number them. */
#ifndef QP_FORMATS_PICTURES_CLASSES_H
#define QP_FORMATS_PICTURES_CLASSES_H

#include "lib/formats/npy.h"
#include "lib/formats/pictures/pictures.h"

typedef struct qp_classes {
    qp_strs names;  /* none if the pictures lie in one folder */
    qp_array array; /* each picture's index among them */
    qp_str problem; /* why the folders cannot be labels; empty if they can */
} qp_classes;

/* If each folder is among the `known` names, those are the classes: validation pictures may lack
 * some that the samples have. */
qp_classes qp_classes_of(qp_ctx *ctx, qp_pictures pictures, qp_strs known);

#endif
