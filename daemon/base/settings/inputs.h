/* The files that a rewrite reads. A row of the table makes one a part of a form and a file of a
 * stored job; its flag is a row in config.c. */
#ifndef QD_BASE_SETTINGS_INPUTS_H
#define QD_BASE_SETTINGS_INPUTS_H

#include "lib/qp.h"

/* Stored fingerprints depend on this order, so a new one goes last. */
typedef enum qd_input {
    QD_INPUT_MODEL,
    QD_INPUT_RANGES,
    QD_INPUT_SAMPLES,
    QD_INPUT_VALIDATION,
    QD_INPUT_COUNT,
} qd_input;

typedef struct qd_input_info {
    const char *name;
    const char *stored_as; /* the ending of its file in a store: never changes */
    void (*set)(qp_job *job, const void *data, size_t size);
    /* Gives one file of a folder; NULL if the input cannot be one. */
    void (*add)(qp_job *job, const char *path, const void *data, size_t size);
} qd_input_info;

extern const qd_input_info qd_input_table[QD_INPUT_COUNT];

/* `data` is NULL for a file that was not given. */
typedef struct qd_inputs {
    qp_bytes files[QD_INPUT_COUNT];
} qd_inputs;

/* Samples of either kind make the library take mode=tflite, unless a mode is given. */
bool qd_inputs_have_samples(const qd_inputs *inputs);

/* The job borrows the bytes until it is freed. */
void qd_inputs_give(const qd_inputs *inputs, qp_job *job);

#endif
