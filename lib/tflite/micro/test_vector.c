#include "lib/tflite/micro/test_vector.h"

#include "lib/execute/integer.h"
#include "lib/execute/program.h"
#include "lib/execute/sequence.h"

/* Codes are spread over their range, floats lie from 0 to 1, and integers are 0, as any index can
 * be. */
static qp_sample_input invent_input(qp_ctx *ctx, const qp_ir_port *port)
{
    const qp_ir_value *value = port->value;
    bool is_quantized = qp_ir_is_quantized(value);
    qp_interval codes = is_quantized ? qp_code_range(value->dtype, value->quantization)
                                     : (qp_interval){ 0, qp_ir_is_real(value) };
    float *reals = qp_new_array(ctx, float, value->count);
    for (size_t i = 0; i < value->count; i++) {
        float share = (float)qp_scattered_index(i, value->count, value->count * 1024) / 1024;
        reals[i] = (codes.low + (share - floorf(share)) * (codes.high - codes.low)) *
                   (is_quantized ? value->quantization.scale : 1);
    }
    qp_array array = { .dtype = QP_FLOAT32,
                       .shape = QP_VECTOR_SHAPE((int64_t)value->count),
                       .data = (const char *)reals };
    return (qp_sample_input){ port->key,
                              value->name,
                              is_quantized ? QP_FLOAT32 : value->dtype,
                              value->shape,
                              .array = qp_clone(ctx, array),
                              .length = 1,
                              .batch = 1 };
}

static const qp_samples *invent_samples(const qp_ir *file)
{
    qp_samples *samples = qp_clone(file->ctx, (qp_samples){ .runs = 1 });
    QP_EACH (port, file->inputs)
        qp_push(file->ctx, &samples->inputs, invent_input(file->ctx, port));
    samples->picks = qp_clone(file->ctx, (qp_pick){ .inputs = samples->inputs.items });
    qp_record_sequence(file, samples);
    return samples;
}

typedef struct recorder {
    const qp_ir *file;
    qp_test_vector vector;
    bool is_first; /* of the sets of kernels; the others only widen the tolerance */
} recorder;

static void record(const recorder *r, qp_ir_ports ports, qp_test_tensor *tensors,
                   const qp_ir_value *value, const void *data)
{
    for (size_t port = 0; port < ports.count; port++)
        for (size_t i = 0; ports.items[port].value == value && i < value->count; i++) {
            qp_test_tensor *t = &tensors[port];
            double element = qp_ir_get(value, data, i) + value->quantization.zero_point;
            if (r->is_first)
                t->elements[i] = element;
            t->tolerance = fmax(t->tolerance, fabs(element - t->elements[i]));
        }
}

static void observe(void *user, const qp_visit *visit, const qp_ir_value *value, void *data)
{
    (void)visit;
    const recorder *r = user;
    if (!value->producer)
        record(r, r->file->inputs, r->vector.inputs, value, data);
    if (value->is_output)
        record(r, r->file->outputs, r->vector.outputs, value, data);
}

static qp_test_tensor *new_tensors(qp_ctx *ctx, qp_ir_ports ports)
{
    qp_test_tensor *tensors = qp_new_array(ctx, qp_test_tensor, ports.count);
    for (size_t i = 0; i < ports.count; i++)
        tensors[i].elements = qp_new_array(ctx, double, ports.items[i].value->count);
    return tensors;
}

/* The sets of kernels show how far rounding carries in this model. Micro's functions, such as the
 * softmax, also differ from quantd's by a step of 8 bits, or by some more of 16. */
static double widen(const qp_ir_value *value, const qp_test_tensor *t)
{
    double largest = 0;
    for (size_t i = 0; i < value->count; i++)
        largest = fmax(largest, fabs(t->elements[i]));
    return 2 * t->tolerance + (qp_ir_is_real(value)         ? largest / 64
                               : !qp_ir_is_quantized(value) ? 0
                               : value->dtype == QP_INT16   ? 64
                                                            : 2);
}

qp_test_vector qp_make_test_vector(const qp_ir *file, const qp_samples *samples)
{
    recorder r = { file,
                   { new_tensors(file->ctx, file->inputs), new_tensors(file->ctx, file->outputs),
                     samples->runs > 0 },
                   true };
    qp_program *program = qp_program_new(file, samples->runs ? samples : invent_samples(file));
    QP_EACH (output, file->outputs)
        if (output->value->data)
            observe(&r, NULL, output->value, output->value->data);
    for (int rounding = QP_ROUNDS_TWICE; rounding < QP_ROUNDING_COUNT; rounding++) {
        qp_program_run(program, &(qp_pass){ 1, observe, &r, .takes_first = true,
                                            .rounding = (qp_rounding)rounding });
        r.is_first = false;
    }
    qp_program_release(program);
    for (size_t i = 0; i < file->outputs.count; i++)
        r.vector.outputs[i].tolerance = widen(file->outputs.items[i].value, &r.vector.outputs[i]);
    return r.vector;
}
