/* The members that several parts of a report have. */
#ifndef QP_REPORT_MEMBERS_H
#define QP_REPORT_MEMBERS_H

#include "lib/base/types.h"
#include "lib/formats/json.h"
#include "lib/report/records.h"

/* An array with a line for each item: an object whose members `write` writes. */
#define QP_WRITE_LIST(out, key, item, vec, write)                                                  \
    do {                                                                                           \
        qp_json_open(out, key, QP_TALL_ARRAY);                                                     \
        QP_EACH (item, vec) {                                                                      \
            qp_json_open(out, NULL, QP_OBJECT);                                                    \
            write;                                                                                 \
            qp_json_close(out);                                                                    \
        }                                                                                          \
        qp_json_close(out);                                                                        \
    } while (0)

void qp_write_names(qp_json *out, const char *key, qp_strs names);
void qp_write_pair(qp_json *out, const char *key, double first, double second);

/* Rounded down, so that it passes when it is sent as min_snr. */
void qp_write_decibels(qp_json *out, const char *key, double snr);

/* An unknown rank or dimension is null. */
void qp_write_shape(qp_json *out, const char *key, const qp_shape *shape);

/* The member "task", if there is one. */
void qp_write_task(qp_json *out, const qp_task_record *task);

/* The member "remedy", if there is one. */
void qp_write_remedy(qp_json *out, const qp_remedy *remedy);

#endif
