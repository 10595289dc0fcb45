/* The scales on which a model may take a picture's values: the option `pixels`. */
#ifndef QP_FORMATS_PICTURES_PIXELS_H
#define QP_FORMATS_PICTURES_PIXELS_H

typedef enum qp_pixels {
    QP_PIXELS_UNKNOWN = -1,
    QP_PIXELS_0_TO_1,
    QP_PIXELS_MINUS_1_TO_1,
    QP_PIXELS_0_TO_255,
    QP_PIXELS_IMAGENET,
} qp_pixels;

#endif
