#include "lib/report/members.h"

#include <math.h>

void qp_write_names(qp_json *out, const char *key, qp_strs names)
{
    qp_json_open(out, key, QP_ARRAY);
    QP_EACH (name, names)
        qp_json_text(out, NULL, *name);
    qp_json_close(out);
}

void qp_write_pair(qp_json *out, const char *key, double first, double second)
{
    qp_json_open(out, key, QP_ARRAY);
    qp_json_number(out, NULL, first);
    qp_json_number(out, NULL, second);
    qp_json_close(out);
}

void qp_write_decibels(qp_json *out, const char *key, double snr)
{
    qp_json_number(out, key, floor(snr * 100) / 100);
}

void qp_write_shape(qp_json *out, const char *key, const qp_shape *shape)
{
    if (shape->rank < 0) {
        qp_json_null(out, key);
        return;
    }
    qp_json_open(out, key, QP_ARRAY);
    for (int i = 0; i < shape->rank; i++)
        if (shape->dims[i] < 0)
            qp_json_null(out, NULL);
        else
            qp_json_integer(out, NULL, shape->dims[i]);
    qp_json_close(out);
}

void qp_write_task(qp_json *out, const qp_task_record *task)
{
    if (!task->metric)
        return;
    qp_json_open(out, "task", QP_OBJECT);
    qp_json_word(out, "metric", task->metric);
    qp_json_text(out, "output", task->output);
    qp_json_number(out, "float", task->of_float);
    qp_json_number(out, "file", task->of_file);
    qp_json_close(out);
}

void qp_write_remedy(qp_json *out, const qp_remedy *remedy)
{
    if (remedy->text.size == 0)
        return;
    qp_json_open(out, "remedy", QP_OBJECT);
    qp_json_text(out, "text", remedy->text);
    if (remedy->options[0].name) {
        qp_json_open(out, "options", QP_OBJECT);
        for (size_t i = 0; i < QP_LENGTH(remedy->options) && remedy->options[i].name; i++)
            qp_json_text(out, remedy->options[i].name, remedy->options[i].value);
        qp_json_close(out);
    }
    qp_json_close(out);
}
